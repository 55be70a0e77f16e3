"""`jax.lax.scan` for a step that multiplies by one large kernel, with a faster gradient.

JAX would add to the kernel's gradient at every step, and so read and write all of it each time.
Here each step's rows are kept, and the gradient is one large product after the scan. JAX still
differentiates the step itself, so nothing here needs to change when the step does.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from gestalt_jax.models.fast import products

Array = jax.Array
Tree = Any
Product = Callable[[Array], Array]
Step = Callable[[Product, Tree, Tree], tuple[Tree, Tree]]


def scan(step: Step, kernel: Array, initial: Tree, inputs: Tree, *, reverse: bool) -> Tree:
    """The stacked outputs of `step(times_kernel, state, input)`, which returns (state, output).

    The step calls `times_kernel(rows)` once, and gets `rows @ kernel` for rows [lanes, K].
    """
    steps, lanes = len(jax.tree.leaves(inputs)[0]), len(jax.tree.leaves(initial)[0])

    def run(kernel: Array, probes: Array, initial: Tree, inputs: Tree) -> tuple[Tree, Array]:
        """The outputs, and the rows that were multiplied."""
        product = functools.partial(_product, kernel, products.columns(kernel))  # transposed once

        def probed_step(state: Tree, now: tuple[Tree, Array]) -> tuple[Tree, tuple[Tree, Array]]:
            multiplied = []

            def times_kernel(rows: Array) -> Array:
                multiplied.append(rows)
                return _add_tangent(product(rows), now[1])

            state, output = step(times_kernel, state, now[0])
            (rows,) = multiplied
            return state, (output, rows)

        return jax.lax.scan(probed_step, initial, (inputs, probes), reverse=reverse)[1]

    probes = jnp.zeros((steps, lanes, kernel.shape[1]), kernel.dtype)
    # The step's other weights become arguments, so that they get their gradients too.
    converted, weights = jax.closure_convert(run, kernel, probes, initial, inputs)
    return _outputs(converted, kernel, probes, initial, inputs, *weights)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _outputs(run: Callable[..., Tree], kernel: Array, *others: Tree) -> Tree:
    return run(kernel, *others)[0]


@_outputs.defjvp
def _outputs_jvp(run: Callable[..., Tree], primals: Tree, tangents: Tree) -> Tree:
    """A change of the kernel adds `rows @ d_kernel` to each step's product, through its probe."""
    (kernel, *others), (d_kernel, _, *d_others) = primals, tangents
    outputs, linear, rows = jax.linearize(functools.partial(run, kernel), *others, has_aux=True)
    _, d_products = jax.jvp(functools.partial(_all_products, rows), (kernel,), (d_kernel,))
    return outputs, linear(d_products, *d_others)


def _all_products(rows: Array, kernel: Array) -> Array:
    """`rows @ kernel`, in the form whose gradient needs no transposition within a product."""
    return jnp.einsum("kn,kf->nf", products.columns(rows), kernel).reshape(*rows.shape[:-1], -1)


@jax.custom_jvp
def _product(kernel: Array, transposed: Array, rows: Array) -> Array:
    """Only a second derivative reaches the kernel through this."""
    return rows @ kernel


@functools.partial(_product.defjvp, symbolic_zeros=True)
def _product_jvp(primals: Tree, tangents: Tree) -> tuple[Array, Array]:
    (_, transposed, rows), (d_kernel, _, d_rows) = primals, tangents
    terms = [] if isinstance(d_rows, SymbolicZero) else [jnp.inner(d_rows, transposed)]
    terms += [] if isinstance(d_kernel, SymbolicZero) else [rows @ d_kernel]
    return _product(*primals), functools.reduce(jnp.add, terms)


@jax.custom_jvp
def _add_tangent(value: Array, probe: Array) -> Array:
    """`value + probe` for a probe of zeros, which then need not be read."""
    return value


_add_tangent.defjvp(lambda primals, tangents: (_add_tangent(*primals), jnp.add(*tangents)))
