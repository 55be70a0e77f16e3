"""A bidirectional LSTM over packed sequences. Gates are in PyTorch's order: i, f, g, o."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from gestalt_jax.models.precision import product

Array = jax.Array


class BiLSTM(nn.Module):
    hidden_size: int

    @nn.compact
    def __call__(self, inputs: Array, segments: Array) -> Array:
        """[steps, lanes, D] to [steps, lanes, 2H]. The state restarts where `segments` changes."""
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
            states.append(lstm(inputs, carries, kernel, bias, reverse))
        return jnp.concatenate(states, axis=-1)


def cell(gates: Array, memory: Array) -> tuple[Array, Array]:
    """The new state and memory, from the gates' activations [lanes, 4H]."""
    write, forget, candidate, read = jnp.split(gates, 4, axis=-1)
    memory = _sigmoid(forget) * memory + _sigmoid(write) * jnp.tanh(candidate)
    return _sigmoid(read) * jnp.tanh(memory), memory


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5  # XLA's tanh is faster than its exp and divide


def unroll(
    inputs: Array, carries: Array, kernel: Array, bias: Array, reverse: bool
) -> tuple[Array, tuple[Array, ...]]:
    """The states of one direction, and what the gradient needs. `carries` is 0 at a restart."""

    def step(previous: tuple[Array, Array], now: tuple[Array, Array]) -> tuple[Any, Any]:
        features, carry = now
        seen = jnp.concatenate([features, previous[0] * carry], axis=-1)
        gates, memory = product(seen, kernel) + bias, previous[1] * carry
        current = cell(gates, memory)
        return current, (current[0], seen, gates, memory)

    zeros = jnp.zeros((inputs.shape[1], len(bias) // 4), inputs.dtype)
    _, (states, *history) = jax.lax.scan(step, (zeros, zeros), (inputs, carries), reverse=reverse)
    return states, (carries, kernel, *history)


@functools.partial(jax.custom_vjp, nondiff_argnums=(4,))
def lstm(inputs: Array, carries: Array, kernel: Array, bias: Array, reverse: bool) -> Array:
    """`unroll`, with the weights' gradient as one large product instead of one for each step."""
    return unroll(inputs, carries, kernel, bias, reverse)[0]


def _gradient(reverse: bool, saved: tuple[Array, ...], d_states: Array) -> tuple:
    carries, kernel, seen, gates, memories = saved
    input_size = len(kernel) - d_states.shape[-1]
    state_kernel = kernel[input_size:].T

    def step(d_next: tuple[Array, Array], now: tuple[Array, ...]) -> tuple[Any, Array]:
        gate, memory, carry, d_state = now
        d_gate, d_memory = jax.vjp(cell, gate, memory)[1]((d_next[0] + d_state, d_next[1]))
        return (product(d_gate, state_kernel) * carry, d_memory * carry), d_gate

    zeros = jnp.zeros_like(d_states[0])
    history = (gates, memories, carries, d_states)
    _, d_gates = jax.lax.scan(step, (zeros, zeros), history, reverse=not reverse)
    flat = d_gates.reshape(-1, d_gates.shape[-1])
    # Transposing first lets XLA use its faster product.
    d_kernel = product(jax.lax.optimization_barrier(seen.reshape(len(flat), -1).T), flat)
    return product(d_gates, kernel[:input_size].T), None, d_kernel, flat.sum(axis=0)


lstm.defvjp(unroll, _gradient)
