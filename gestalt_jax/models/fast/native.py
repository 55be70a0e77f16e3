"""A scan that XLA compiles to one machine-code loop on a CPU.

XLA would otherwise launch each of a step's dozen operations apart, which costs more than they do
when the arrays are small. The attribute that asks for this is not public, and such a loop can call
no library, so it can hold neither XLA's matrix product nor its sums.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core

from gestalt_jax.models.fast import onednn
from gestalt_jax.models.fast.products import to_bits

Array = jax.Array
Tree = Any
_TERMS = 4  # rows of a matrix that are added in one pass over a product
_NEED_NO_LIBRARY = {
    *("abs", "add", "add_any", "div", "max", "min", "mul", "neg", "sign", "sub", "square"),
    *("exp", "integer_pow", "log", "log1p", "logistic", "rsqrt", "sqrt", "tanh"),
    *("and", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "select_n"),
    *("broadcast_in_dim", "concatenate", "pad", "reshape", "slice", "split", "squeeze"),
    *("convert_element_type", "custom_jvp_call", "jit", "one_minus_square", "stop_gradient"),
}


def is_available() -> bool:
    """It was tested on the same machines and versions of jaxlib as oneDNN."""
    return jax.default_backend() == "cpu" and onednn.is_available()


def can_hold(function: Callable[..., Tree], *arguments: Tree) -> bool:
    return _NEED_NO_LIBRARY.issuperset(_operations(jax.make_jaxpr(function)(*arguments).jaxpr))


def _operations(program: core.Jaxpr) -> Iterator[str]:
    for equation in program.eqns:
        yield equation.primitive.name
        for inner in core.jaxprs_in_params(equation.params):
            yield from _operations(inner)


def scan(step: Callable[[Tree, Tree], Tree], initial: Tree, inputs: Tree, reverse: bool) -> Tree:
    """The stacked outputs. The state is of floats, and no array may be empty."""

    def run(initial: Tree) -> Tree:
        return jax.lax.scan(step, initial, inputs, reverse=reverse)[1]

    program, shapes = jax.make_jaxpr(run, return_shape=True)(initial)

    @jax.jit
    def loop(arrays: list[Array], state: list[Array]) -> list[Array]:
        # XLA ends the process if an argument is unused, so each is checked for a leading NaN.
        is_nan = jnp.isnan(sum(jnp.float32(each.ravel()[0]) for each in (*arrays, *state)))
        state = [jnp.where(is_nan, jnp.nan, each) for each in state]
        return jax.core.eval_jaxpr(program.jaxpr, arrays, *state)

    @jax.jit
    def marked(*given: list[Array]) -> list[Array]:
        given = jax.lax.optimization_barrier(given)  # XLA would fold a constant, and not use it
        return set_xla_metadata(loop(*given), xla_cpu_small_call=True, inlineable=False)

    outputs = marked(program.consts, jax.tree.leaves(initial))
    return jax.tree.unflatten(jax.tree.structure(shapes), outputs)


def multiplier(matrix: Array, bfloat16: bool) -> Callable[[Array, Array], Array]:
    """From (rows, is_needed) to `rows @ matrix`, or else to zeros, which take no time.

    The product is a sum of outer products. Its time goes on reading the matrix, so in bfloat16 two
    rows are read as one.
    """
    depth = 2 if bfloat16 else 1
    padding = (0, -len(matrix) % (depth * _TERMS))
    matrix = jnp.pad(matrix, (padding, (0, 0)))
    if bfloat16:
        bits = jnp.uint32(to_bits(matrix))
        matrix = bits[::2] << 16 | bits[1::2]
    at = functools.partial(jax.lax.dynamic_index_in_dim, allow_negative_indices=False)

    def product(rows: Array, is_needed: Array) -> Array:
        rows = jnp.pad(rows, ((0, 0), padding))

        def add(number: Array, total: Array) -> Array:
            for index in (number * _TERMS + term for term in range(_TERMS)):
                row = at(matrix, index)
                for part, own in enumerate((row >> 16 << 16, row << 16) if bfloat16 else [row]):
                    total += at(rows, depth * index + part, 1) * own.view(jnp.float32)
            return total

        zeros = jnp.zeros((len(rows), matrix.shape[1]), jnp.float32)
        return jax.lax.fori_loop(0, len(matrix) // _TERMS * is_needed, add, zeros)

    return product
