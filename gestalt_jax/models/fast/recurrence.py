"""`jax.lax.scan` for a recurrent layer, with a faster gradient.

JAX would add to the kernel's gradient at every step, and so read and write all of it each time.
Here the layer is differentiated implicitly. Its gates and states s at all steps satisfy
s = advance(s, given), so a change of what is given changes them by the solution of

    ds - (∂advance/∂s) ds = (∂advance/∂given) d_given

The right side is a few large products over all steps. The equation is solved by one loop, and its
transpose, for a gradient, by one that runs the other way. JAX still differentiates the step itself,
so nothing here needs to change when the step does.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from gestalt_jax.models.fast import native, products

Array = jax.Array
Tree = Any
Linear = Callable[[Array], Array]
# Beyond these lanes or multiplications in a step, XLA's product is faster than a native loop's.
_FEW_LANES, _LITTLE_WORK = 8, 2**21


class Layer(NamedTuple):
    """A step's gates are `[inputs[step], rows] @ kernel + bias`."""

    inputs: Array  # [steps, lanes, D]
    kernel: Array  # [D + H, gates]
    bias: Array
    is_needed: Array  # [steps]. Where it is not, as in padding, the rows count as zeros.

    @property
    def input_kernel(self) -> Array:
        return self.kernel[: self.inputs.shape[-1]]

    @property
    def state_kernel(self) -> Array:
        return self.kernel[self.inputs.shape[-1] :]

    def no_gates(self) -> Array:
        dtype = jnp.result_type(self.inputs, self.kernel, self.bias)
        return jnp.zeros((self.inputs.shape[1], len(self.bias)), dtype)


class _Given(NamedTuple):
    layer: Layer
    initial: Tree
    extras: Tree
    weights: list[Array]  # any others that the step uses


@dataclasses.dataclass(frozen=True)
class _Loop:
    step: Callable[..., Tree]  # from (gates, state, extra, *weights) to (next state, rows)
    reverse: bool
    is_native: bool
    bfloat16: bool

    def scan(self, step: Any, initial: Tree, inputs: Tree, *, back: bool = False) -> Tree:
        if self.is_native:
            return native.scan(step, initial, inputs, self.reverse != back)
        return jax.lax.scan(step, initial, inputs, reverse=self.reverse != back)[1]

    def times(self, matrix: Array) -> Callable[[Array, Array], Array]:
        if self.is_native:
            return native.multiplier(matrix, self.bfloat16)
        matrix, product = self.held(matrix), products.product if self.bfloat16 else jnp.matmul
        return lambda rows, _: product(rows, matrix)

    def held(self, array: Array) -> Array:
        """In bfloat16 if it may be, since storing the gates costs as much as multiplying does."""
        return products.to_bits(array) if self.bfloat16 and not self.is_native else array


def scan(
    step: Callable[[Linear, Tree, Tree], Tree],
    layer: Layer,
    initial: Tree,
    extras: Tree,
    reverse: bool,
    bfloat16: bool,
) -> Tree:
    """The stacked states from `step(gates_of, state, extra)`, which calls `gates_of(rows)` once."""

    def opened(gates: Array, state: Tree, extra: Tree) -> Tree:
        calls: list[Array] = []

        def gates_of(rows: Array) -> Array:
            calls.append(rows)
            return gates

        after = step(gates_of, state, extra)
        (rows,) = calls
        return after, rows

    lanes = layer.inputs.shape[1]
    first = (no_gates := layer.no_gates(), initial, jax.tree.map(lambda x: x[0], extras))

    def both_ways(gates: Array, state: Tree, extra: Tree) -> Tree:
        result, pull_back = jax.vjp(lambda gates, state: opened(gates, state, extra), gates, state)
        return pull_back(result)

    work = lanes * layer.state_kernel.size
    is_native = lanes <= _FEW_LANES and 0 < work <= _LITTLE_WORK and native.is_available()
    is_usual = no_gates.dtype == layer.kernel.dtype == jnp.float32 and layer.inputs.size > 0
    is_native = is_native and is_usual and native.can_hold(both_ways, *first)
    converted, weights = jax.closure_convert(opened, *first)
    leaves, tree = jax.tree.flatten(_Given(layer, initial, extras, weights))
    return _solution(_Loop(converted, reverse, is_native, bfloat16 and is_usual), tree, leaves)[1]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _solution(loop: _Loop, tree: Any, leaves: list[Array]) -> Tree:
    """The gates and the states."""
    layer, initial, extras, weights = tree.unflatten(leaves)
    (inputs, kernel, bias, is_needed), no_gates = layer, layer.no_gates()
    if loop.is_native:  # its product is slow, so the inputs' part is made for all steps at once
        inputs, kernel = _all_steps(loop, inputs, layer.input_kernel) + bias, layer.state_kernel
    times_kernel = loop.times(kernel)

    def advance(before: Tree, now: Tree) -> Tree:
        x, is_needed, extra = now
        _, rows = loop.step(no_gates, before, extra, *weights)  # XLA drops the rest of this
        if loop.is_native:
            gates = x + times_kernel(rows, is_needed)
        else:
            gates = times_kernel(jnp.hstack([x, rows * is_needed]), is_needed) + bias
        after, _ = loop.step(gates, before, extra, *weights)
        return after, (loop.held(gates), after)

    gates, states = loop.scan(advance, initial, (inputs, is_needed, extras))
    return _floats(gates), states


@functools.partial(_solution.defjvp, symbolic_zeros=True)
def _solution_jvp(loop: _Loop, tree: Any, primals: Tree, tangents: Tree) -> Tree:
    (leaves,), (d_leaves,) = primals, tangents
    given, solution = tree.unflatten(leaves), _solution(loop, tree, leaves)
    d_changed = {n: d for n, d in enumerate(d_leaves) if not isinstance(d, SymbolicZero)}

    def of_changed(changed: dict[int, Array]) -> Tree:
        given = tree.unflatten([changed.get(n, leaf) for n, leaf in enumerate(leaves)])
        return _advance(loop, given, solution, functools.partial(_all_steps, loop))

    def left_side(ds: Tree) -> Tree:
        """It only defines the equation, for a second derivative."""
        _, moved = jax.jvp(lambda s: _advance(loop, given, s, jnp.matmul), (solution,), (ds,))
        return jax.tree.map(jnp.subtract, ds, moved)

    _, right_side = jax.jvp(of_changed, ({n: leaves[n] for n in d_changed},), (d_changed,))
    # JAX transposes the solution only if all of the right side depends on the tangents.
    anchor = min(d_changed.values(), key=jnp.size).sum()
    right_side = jax.tree.map(lambda each: jnp.where(False, anchor, each), right_side)
    solvers = (
        functools.partial(solve, loop, given, solution) for solve in (_solve, _solve_transposed)
    )
    return solution, jax.lax.custom_linear_solve(left_side, right_side, *solvers)


def _advance(loop: _Loop, given: _Given, solution: Tree, matmul: Callable[..., Array]) -> Tree:
    """Takes every step at once, each from the solution's state before it."""
    layer, (gates, states) = given.layer, solution
    each = jax.vmap(lambda *now: loop.step(*now, *given.weights))
    after, rows = each(gates, _before(loop, given.initial, states), given.extras)
    # The bias is the kernel of an input of ones, so that its gradient needs no pass of its own.
    inputs = jnp.pad(layer.inputs, ((0, 0), (0, 0), (0, 1)), constant_values=1)
    gates = matmul(inputs, jnp.vstack([layer.input_kernel, layer.bias]))
    return gates + matmul(rows * layer.is_needed[:, None, None], layer.state_kernel), after


def _solve(loop: _Loop, given: _Given, solution: Tree, _: Any, right_side: Tree) -> Tree:
    kernel = given.layer.state_kernel

    def push(d_before: Tree, each: Tree) -> Tree:
        (own_gates, own_state), is_needed, now = each
        _, linear = jax.linearize(*_at(loop, given, *now))
        d_gates = own_gates + (linear(own_gates, d_before)[1] * is_needed) @ kernel
        d_after = jax.tree.map(jnp.add, own_state, linear(d_gates, d_before)[0])
        return d_after, (d_gates, d_after)

    zeros = jax.tree.map(jnp.zeros_like, given.initial)
    steps = _steps(loop, given, solution, right_side)
    return jax.lax.scan(push, zeros, steps, reverse=loop.reverse)[1]


def _solve_transposed(loop: _Loop, given: _Given, solution: Tree, _: Any, right_side: Tree) -> Tree:
    times_transposed = loop.times(products.columns(given.layer.state_kernel))

    def pull(d_later: Tree, each: Tree) -> Tree:
        (own_gates, own_state), is_needed, now = each
        (_, rows), pull_back = jax.vjp(*_at(loop, given, *now))
        d_after = jax.tree.map(jnp.add, own_state, d_later)
        d_gates = loop.held(own_gates + pull_back((d_after, jnp.zeros_like(rows)))[0])
        _, d_before = pull_back((d_after, times_transposed(d_gates, is_needed) * is_needed))
        return d_before, (d_gates, d_after)

    zeros = jax.tree.map(jnp.zeros_like, given.initial)
    steps = _steps(loop, given, solution, right_side)
    d_gates, d_states = loop.scan(pull, zeros, steps, back=True)
    return _floats(d_gates), d_states


def _steps(loop: _Loop, given: _Given, solution: Tree, right_side: Tree) -> Tree:
    gates, states = solution
    before = _before(loop, given.initial, states)
    return right_side, given.layer.is_needed, (loop.held(gates), before, given.extras)


def _at(loop: _Loop, given: _Given, gates: Array, before: Tree, extra: Tree) -> Tree:
    """One step as a function of its gates and state, and then their values."""
    return lambda *both: loop.step(*both, extra, *given.weights), _floats(gates), before


def _before(loop: _Loop, initial: Tree, states: Tree) -> Tree:
    def shifted(first: Array, all: Array) -> Array:
        return jnp.concatenate([all[1:], first[None]] if loop.reverse else [first[None], all[:-1]])

    return jax.tree.map(shifted, initial, states)


def _all_steps(loop: _Loop, rows: Array, kernel: Array) -> Array:
    if loop.bfloat16:
        return products.matmul(rows, kernel)
    # In this form the gradient needs no transposition within a product, which is slow.
    return jnp.einsum("kn,kf->nf", products.columns(products.in_memory(rows)), kernel).reshape(
        *rows.shape[:-1], -1
    )


def _floats(array: Array) -> Array:
    return jnp.float32(products.from_bits(array)) if array.dtype == jnp.uint16 else array
