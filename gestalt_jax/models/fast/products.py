"""Matrix products of bfloat16 operands with a float32 result, which is what bfloat16 units do.

XLA uses a CPU's units only for such a product. It does all other work on bfloat16 in float32, so
arrays that are only moved are held as 16-bit integers, here called bits.
"""

import jax
import jax.numpy as jnp

Array = jax.Array


def to_bits(array: Array) -> Array:
    if array.dtype == jnp.uint16:
        return array
    return jax.lax.bitcast_convert_type(array.astype(jnp.bfloat16), jnp.uint16)


def from_bits(array: Array) -> Array:
    """Floats stay as they are."""
    return jax.lax.bitcast_convert_type(array, jnp.bfloat16) if array.dtype == jnp.uint16 else array


def product(rows: Array, matrix: Array) -> Array:
    """[..., K] times [K, N], each in floats or in bits, as float32. It has no gradient."""
    flat = rows.reshape(-1, rows.shape[-1])
    operands = [from_bits(in_memory(each)).astype(jnp.bfloat16) for each in (flat, matrix)]
    out = jnp.matmul(*operands, precision="default", preferred_element_type=jnp.float32)
    return in_memory(out).reshape(*rows.shape[:-1], -1)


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


@jax.custom_vjp  # JAX's own gradient would multiply in float32
def matmul(rows: Array, matrix: Array) -> Array:
    return product(rows, matrix)


def _gradient(saved: tuple[Array, Array], d_out: Array) -> tuple[Array, Array]:
    rows, matrix = saved
    return matmul(d_out, matrix.T), matmul(columns(rows), d_out.reshape(-1, d_out.shape[-1]))


matmul.defvjp(lambda *operands: (matmul(*operands), operands), _gradient)
