"""Winograd's F(2×2, 3×3), after Lavin and Gray (2016): 16 products for a 2×2 tile, and not 36."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from gestalt_jax.models.fast.im2col import taps

Array = jax.Array
_INPUT = ((1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, 1, 0, -1))
_KERNEL = ((1, 0, 0), (0.5, 0.5, 0.5), (0.5, -0.5, 0.5), (0, 0, 1))
_OUTPUT = ((1, 1, 1, 0), (0, 1, -1, -1))


def _transform(matrix: Sequence[Sequence[float]], grid: Sequence[Sequence[Array]]) -> list:
    """M X Mᵀ for a small grid X of arrays, written out so that XLA fuses it."""

    def mix(vector: Sequence[Array]) -> list:
        scaled = (
            [x if m == 1 else m * x for m, x in zip(row, vector, strict=True) if m]
            for row in matrix
        )
        return [functools.reduce(jnp.add, terms) for terms in scaled]

    return list(zip(*map(mix, zip(*map(mix, grid), strict=True)), strict=True))


def _transposed(matrix: Sequence[Sequence[float]]) -> list:
    return list(zip(*matrix, strict=True))


def _input_tiles(images: Array, padding: int) -> list:
    height, width = (side + 2 * padding - 2 for side in images.shape[1:3])
    edges = ((0, 0), (padding, padding + height % 2), (padding, padding + width % 2), (0, 0))
    return _transform(_INPUT, taps(jnp.pad(images, edges), 4, 2))


@functools.partial(jax.jit, static_argnums=(2, 3))  # layers of one shape are traced once
def convolve(images: Array, kernel: Array, padding: int, backwards: bool = False) -> Array:
    tiles = _input_tiles(images, padding)
    weights = _transform(_KERNEL, [list(row) for row in kernel])
    if backwards:  # the matmul absorbs this transpose, which before the transform would copy
        weights = [[matrix.T for matrix in row] for row in weights]
    products = [[tiles[y][x] @ weights[y][x] for x in range(4)] for y in range(4)]
    out = jnp.stack([jnp.stack(row, axis=3) for row in _transform(_OUTPUT, products)], axis=2)
    height, width = (side + 2 * padding - 2 for side in images.shape[1:3])
    return out.reshape(len(out), 2 * out.shape[1], -1, out.shape[-1])[:, :height, :width]


@functools.partial(jax.jit, static_argnums=2)
def kernel_gradient(images: Array, d_out: Array, padding: int) -> Array:
    tiles = _input_tiles(images, padding)
    d_out = jnp.pad(d_out, ((0, 0), (0, d_out.shape[1] % 2), (0, d_out.shape[2] % 2), (0, 0)))
    d_tiles = _transform(_transposed(_OUTPUT), taps(d_out, 2, 2))
    products = [[_rows(tiles[y][x]).T @ _rows(d_tiles[y][x]) for x in range(4)] for y in range(4)]
    return jnp.array(_transform(_transposed(_KERNEL), products))


def _rows(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])
