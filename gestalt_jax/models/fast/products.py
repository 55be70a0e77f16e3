"""Matrix products of bfloat16 operands with a float32 result, which is what bfloat16 units do.

XLA uses a CPU's units only for such a product. It does all other work on bfloat16 in float32, so
arrays that are only moved are held as 16-bit integers, here called bits.
"""

import jax
import jax.numpy as jnp

from gestalt_jax.models.fast import onednn

Array = jax.Array
Flags = tuple[bool, bool]
_MOST_ROWS_FOR_XLA = 256  # oneDNN is a third faster on more, but slower to start


def to_bits(array: Array) -> Array:
    if array.dtype == jnp.uint16:
        return array
    return jax.lax.bitcast_convert_type(array.astype(jnp.bfloat16), jnp.uint16)


def from_bits(array: Array) -> Array:
    """Floats stay as they are."""
    return jax.lax.bitcast_convert_type(array, jnp.bfloat16) if array.dtype == jnp.uint16 else array


def product(left: Array, right: Array, transposed: Flags = (False, False)) -> Array:
    """Of matrices in floats or bits, as float32 and with no gradient. Stacks need oneDNN."""
    is_large = len(left) > _MOST_ROWS_FOR_XLA and left.size and right.size
    if (is_large or left.ndim > 2) and onednn.has_bfloat16():
        return onednn.matmul(_rounded(left), _rounded(right), transposed)
    if transposed == (False, True) and len(left) < len(right):  # so transpose the smaller
        return columns(product(right, columns(left)))
    operands = [
        _rounded(columns(to_bits(each)) if is_transposed else in_memory(each))
        for each, is_transposed in zip((left, right), transposed, strict=True)
    ]
    return in_memory(jnp.matmul(*operands, precision="default", preferred_element_type=jnp.float32))


def _rounded(array: Array) -> Array:
    return from_bits(array).astype(jnp.bfloat16)


def in_memory(array: Array) -> Array:
    """Makes XLA lay the array out row by row on a CPU.

    It would otherwise fold a transposition into a product, which then runs at half the speed, or in
    bfloat16 not at all.
    """
    if jax.default_backend() != "cpu":
        return array
    return jax.lax.optimization_barrier(array.ravel()).reshape(array.shape)


def columns(rows: Array) -> Array:
    """[..., K] as [K, all else]."""
    return in_memory(rows.reshape(-1, rows.shape[-1]).T)


def matmul(rows: Array, matrix: Array) -> Array:
    """[..., K] times [K, N], with a gradient. JAX's own would multiply in float32."""
    out = differentiable(rows.reshape(-1, rows.shape[-1]), matrix, (False, False))
    return out.reshape(*rows.shape[:-1], matrix.shape[-1])


def _gradient(transposed: Flags, saved: tuple[Array, Array], d_out: Array) -> tuple[Array, Array]:
    (left, right), (of_left, of_right) = saved, transposed
    d_left = (right, d_out, (of_right, True)) if of_left else (d_out, right, (False, not of_right))
    d_right = (d_out, left, (True, of_left)) if of_right else (left, d_out, (not of_left, False))
    return differentiable(*d_left), differentiable(*d_right)


differentiable = jax.custom_vjp(product, nondiff_argnums=(2,))
differentiable.defvjp(lambda *given: (differentiable(*given), given[:2]), _gradient)
