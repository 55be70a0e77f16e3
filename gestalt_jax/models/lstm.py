"""A bidirectional LSTM over packed sequences. Gates are in PyTorch's order: i, f, g, o.

Several sequences lie end to end in each lane (see `data/packing.py`), so the state is
reset wherever a new one starts. D is the input size, and H the hidden size of one direction.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from gestalt_jax.models.fast import recurrence
from gestalt_jax.models.precision import is_bfloat16

Array = jax.Array
Pair = tuple[Array, Array]


class BiLSTM(nn.Module):
    hidden_size: int

    @nn.compact
    def __call__(self, inputs: Array, segments: Array, count: int | None = None) -> Array:
        """[steps, lanes, D] to [steps, lanes, 2H]. `segments` [steps, lanes] numbers sequences.

        Segment `count` is padding, whose states mean nothing. A native loop saves time on it.
        """
        same = (segments[1:] == segments[:-1]).astype(inputs.dtype)
        needed = None if count is None else (segments != count).any(axis=1)
        width, xavier = 4 * self.hidden_size, nn.initializers.xavier_normal()
        states = []
        for name, reverse in (("forward", False), ("backward", True)):
            input_kernel = self.param(f"{name}_input", xavier, (inputs.shape[-1], width))
            state_kernel = self.param(f"{name}_state", xavier, (self.hidden_size, width))
            # Two bias vectors, as in PyTorch: the paper's parameter counts include both, and under
            # Adam their sum learns twice as fast as a single bias would.
            bias = self.param(f"{name}_biases", nn.initializers.zeros, (2, width)).sum(axis=0)
            carries = jnp.pad(same, ((0, 1) if reverse else (1, 0), (0, 0)))[..., None]
            kernel = jnp.concatenate([input_kernel, state_kernel])
            states.append(unroll(inputs, carries, kernel, bias, reverse, needed))
        return jnp.concatenate(states, axis=-1)


def cell(gates: Array, memory: Array) -> Pair:
    """From pre-activations [lanes, 4H] and the last cell state [lanes, H] to the new h and c."""
    i, f, g, o = jnp.split(gates, 4, axis=-1)
    c = nn.sigmoid(f) * memory + nn.sigmoid(i) * jnp.tanh(g)
    return nn.sigmoid(o) * jnp.tanh(c), c


def unroll(
    inputs: Array,
    carries: Array,
    kernel: Array,
    bias: Array,
    reverse: bool,
    needed: Array | None = None,
) -> Array:
    """One direction's hidden states [steps, lanes, H].

    `carries` [steps, lanes, 1] is 0 where the state is reset, and 1 elsewhere. `kernel` is
    [D + H, 4H], and `bias` [4H]. `needed` [steps] is False where every lane is padding.
    """

    def step(gates_of: recurrence.Linear, previous: Pair, carry: Array) -> Pair:
        """`gates_of(h)` is `[x, h] @ kernel + bias`, where x is this step's input."""
        h, c = previous
        return cell(gates_of(h * carry), c * carry)

    needed = jnp.ones(len(inputs), bool) if needed is None else needed
    layer = recurrence.Layer(inputs, kernel, bias, needed)
    zeros = jnp.zeros((inputs.shape[1], len(bias) // 4), inputs.dtype)
    hidden, _ = recurrence.scan(step, layer, (zeros, zeros), carries, reverse, is_bfloat16())
    return hidden
