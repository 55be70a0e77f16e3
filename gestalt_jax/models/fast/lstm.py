"""`models.lstm.unroll`, with backpropagation through time written out.

The kernel's gradient is then one large product, and not one for each step. The forward pass keeps
the gates' slopes, so that the backward pass has little to read and no tanh to compute.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gestalt_jax.models.fast import products

Array = jax.Array


@functools.partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def lstm(
    inputs: Array, carries: Array, kernel: Array, bias: Array, reverse: bool, bfloat16: bool
) -> Array:
    return _forward(inputs, carries, kernel, bias, reverse, bfloat16)[0]


def _forward(
    inputs: Array, carries: Array, kernel: Array, bias: Array, reverse: bool, bfloat16: bool
) -> tuple[Array, tuple[Array, ...]]:
    (held, times), size = products.arithmetic(bfloat16), len(bias) // 4
    # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so that one pass activates all four gates.
    scale, kernel = np.repeat(np.array([0.5, 0.5, 1, 0.5], "f4"), size), held(kernel)

    def step(previous: tuple[Array, Array], now: tuple[Array, Array]) -> tuple[Any, Any]:
        x, carry = now
        x_and_h, memory = jnp.hstack([x, held(previous[0] * carry)]), previous[1] * carry
        gates = scale * jnp.tanh(scale * (times(x_and_h, kernel) + bias)) + (1 - scale)
        i, f, g, o = jnp.split(gates, 4, axis=-1)
        c = f * memory + i * g
        squashed = jnp.tanh(c)
        # What each gate's gradient is a multiple of, then h's effect on c, and f.
        slopes = (g * i * (1 - i), memory * f * (1 - f), i * (1 - g**2), squashed * o * (1 - o))
        kept = (*map(held, (*slopes, o * (1 - squashed**2))), f * carry)  # f's errors would add up
        return (o * squashed, c), (o * squashed, x_and_h, *kept)

    zeros = jnp.zeros((inputs.shape[1], size), inputs.dtype)
    _, (states, *history) = jax.lax.scan(
        step, (zeros, zeros), (held(inputs), carries), reverse=reverse
    )
    return states, (carries, kernel, *history)


def _backward(reverse: bool, bfloat16: bool, saved: tuple[Array, ...], d_states: Array) -> tuple:
    (held, times), (carries, kernel, x_and_h, *history) = products.arithmetic(bfloat16), saved
    input_size = len(kernel) - d_states.shape[-1]
    input_kernel, state_kernel = map(products.columns, jnp.split(kernel, [input_size]))

    def step(d_next: tuple[Array, ...], now: tuple[Array, ...]) -> tuple[Any, Array]:
        i, f, g, o, through_h, remembered, carry, d_state = map(products.from_bits, now)
        d_h = d_next[0] + d_state
        d_c = d_next[1] + d_h * through_h
        d_gates = jnp.hstack(list(map(held, (d_c * i, d_c * f, d_c * g, d_h * o))))
        return (times(d_gates, state_kernel) * carry, d_c * remembered), d_gates

    zeros = jnp.zeros_like(d_states[0])
    steps = (*history, carries, d_states)
    _, d_gates = jax.lax.scan(step, (zeros, zeros), steps, reverse=not reverse)
    flat = d_gates.reshape(-1, d_gates.shape[-1])
    d_bias = times(held(jnp.ones((1, len(flat)), d_states.dtype)), flat)[0]
    return times(d_gates, input_kernel), None, times(products.columns(x_and_h), flat), d_bias


lstm.defvjp(_forward, _backward)
