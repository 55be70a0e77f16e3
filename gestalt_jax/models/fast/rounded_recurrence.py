"""`recurrence.scan` in bfloat16, which also keeps each step's product and its gradient in that.

Moving those to memory and back costs a CPU as much as multiplying does. XLA is quick with them only
as integers, which JAX cannot differentiate, so the backward loop is written out. JAX still
differentiates the step itself.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from gestalt_jax.models.fast import products, recurrence
from gestalt_jax.models.fast.products import columns, from_bits, to_bits

Array = jax.Array
Tree = Any
# From (product, state, input, *weights) to ((state, output), the rows that are multiplied).
Opened = Callable[..., Tree]


def scan(
    step: recurrence.Step, kernel: Array, initial: Tree, inputs: Tree, *, reverse: bool
) -> Tree:
    def opened(product: Array, state: Tree, now: Tree) -> Tree:
        multiplied = []

        def times_kernel(rows: Array) -> Array:
            multiplied.append(rows)
            return product

        result = step(times_kernel, state, now)
        (rows,) = multiplied
        return result, rows

    first = jax.tree.map(lambda each: each[0], inputs)
    # The step's other weights become arguments, so that they get their gradients too.
    converted, weights = jax.closure_convert(opened, _zeros(kernel, initial), initial, first)
    return _outputs(converted, reverse, (kernel, initial, inputs, weights))


def _zeros(kernel: Array, state: Tree) -> Array:
    return jnp.zeros((len(jax.tree.leaves(state)[0]), kernel.shape[1]))


def _run(step: Opened, reverse: bool, times: Callable[[Array], Array], given: Tree) -> Tree:
    """The outputs, and what the backward loop needs of each step."""
    kernel, initial, inputs, weights = given

    def advance(before: Tree, now: Tree) -> Tree:
        _, rows = step(_zeros(kernel, before), before, now, *weights)  # XLA drops the rest of it
        (after, output), _ = step(product := times(rows), before, now, *weights)
        return after, (output, (before, to_bits(rows), to_bits(product)))

    return jax.lax.scan(advance, initial, inputs, reverse=reverse)[1]


def _forward(step: Opened, reverse: bool, given: Tree) -> Tree:
    return _run(step, reverse, functools.partial(products.product, matrix=to_bits(given[0])), given)


def _backward(step: Opened, reverse: bool, given: Tree, kept: Tree, d_outputs: Tree) -> Tree:
    (kernel, initial, inputs, weights), (states, rows, results) = given, kept
    transposed = columns(to_bits(kernel))

    def retreat(d_after: Tree, each: Tree) -> Tree:
        (d_state, d_weights), (product, state, now, d_output) = d_after, each
        (_, rows), pull_back = jax.vjp(step, jnp.float32(from_bits(product)), state, now, *weights)
        d_product = to_bits(pull_back(((d_state, d_output), jnp.zeros_like(rows)))[0])
        d_rows = products.product(d_product, transposed)
        _, d_state, d_now, *own = pull_back(((d_state, d_output), d_rows))
        return (d_state, jax.tree.map(jnp.add, d_weights, own)), (d_now, d_product)

    zeros = jax.tree.map(jnp.zeros_like, (initial, list(weights)))
    (d_initial, d_weights), (d_inputs, d_products) = jax.lax.scan(
        retreat, zeros, (results, states, inputs, d_outputs), reverse=not reverse
    )
    d_kernel = products.product(columns(rows), d_products.reshape(-1, kernel.shape[1]))
    return d_kernel, d_initial, d_inputs, d_weights


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _outputs(step: Opened, reverse: bool, given: Tree) -> Tree:
    return _forward(step, reverse, given)[0]


def _plain(step: Opened, reverse: bool, given: Tree) -> Tree:
    return _run(step, reverse, lambda rows: rows @ given[0], given)


def _plain_backward(step: Opened, reverse: bool, given: Tree, _: Tree, d_outputs: Tree) -> Tree:
    return jax.vjp(lambda given: _plain(step, reverse, given)[0], given)[1](d_outputs)[0]


def _with_derivative_of(plain: Callable[..., Tree], fast: Callable[..., Tree]) -> Any:
    """For a second derivative, which would otherwise miss all that goes through the integers."""
    function = jax.custom_jvp(fast, nondiff_argnums=(0, 1))

    @function.defjvp
    def _(step: Opened, reverse: bool, primals: Tree, tangents: Tree) -> Tree:
        _, derivative = jax.jvp(functools.partial(plain, step, reverse), primals, tangents)
        return function(step, reverse, *primals), derivative

    return function


def _keeping(step: Opened, reverse: bool, given: Tree) -> Tree:
    outputs, kept = _with_derivative_of(_plain, _forward)(step, reverse, given)
    return outputs, (given, kept)


_outputs.defvjp(
    _keeping,
    lambda step, reverse, saved, d_outputs: (
        _with_derivative_of(_plain_backward, _backward)(step, reverse, *saved, d_outputs),
    ),
)
