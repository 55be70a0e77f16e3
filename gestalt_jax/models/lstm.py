"""A bidirectional LSTM over packed sequences. Gates are in PyTorch's order: i, f, g, o.

Several sequences lie end to end in each lane (see `data/packing.py`), so the state is
reset wherever a new one starts. D is the input size, and H the hidden size of one direction.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from gestalt_jax.models.fast import recurrence, rounded_recurrence
from gestalt_jax.models.precision import is_bfloat16

Array = jax.Array
Pair = tuple[Array, Array]


class BiLSTM(nn.Module):
    hidden_size: int

    @nn.compact
    def __call__(self, inputs: Array, segments: Array) -> Array:
        """[steps, lanes, D] to [steps, lanes, 2H]. `segments` [steps, lanes] numbers sequences."""
        same = (segments[1:] == segments[:-1]).astype(inputs.dtype)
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
            states.append(unroll(inputs, carries, kernel, bias, reverse))
        return jnp.concatenate(states, axis=-1)


def cell(gates: Array, memory: Array) -> Pair:
    """From pre-activations [lanes, 4H] and the last cell state [lanes, H] to the new h and c."""
    i, f, g, o = jnp.split(gates, 4, axis=-1)
    c = nn.sigmoid(f) * memory + nn.sigmoid(i) * jnp.tanh(g)
    return nn.sigmoid(o) * jnp.tanh(c), c


def unroll(inputs: Array, carries: Array, kernel: Array, bias: Array, reverse: bool) -> Array:
    """One direction's hidden states [steps, lanes, H].

    `carries` [steps, lanes, 1] is 0 where the state is reset, and 1 elsewhere. `kernel` is
    [D + H, 4H], and `bias` [4H].
    """
    lean_cell = jax.checkpoint(cell, prevent_cse=False)  # recomputing it is faster than storing it

    def step(times_kernel: recurrence.Product, previous: Pair, now: Pair) -> tuple[Pair, Array]:
        (h, c), (x, carry) = previous, now
        h, c = lean_cell(times_kernel(jnp.hstack([x, h * carry])) + bias, c * carry)
        return (h, c), h

    zeros = jnp.zeros((inputs.shape[1], len(bias) // 4), inputs.dtype)
    scan = rounded_recurrence.scan if is_bfloat16() else recurrence.scan
    return scan(step, kernel, (zeros, zeros), (inputs, carries), reverse=reverse)
