"""A convolution in float32 on a CPU.

Wide layers are handed to XLA as Winograd's matrix products, and narrow ones pack several output
pixels into one. The weights' gradient is written out, since XLA's own is many times slower inside a
loop.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from gestalt_jax.models.fast import patches

Array = jax.Array
_WINOGRAD_CHANNELS = 128  # with fewer, a whole step was not reliably faster
_CACHED_NUMBERS = 2_000_000  # a batch with more no longer fits in the CPU's cache
_FEW_CHANNELS = 16  # with no more on either side, XLA falls back on a slow routine
_by_xla = functools.partial(
    jax.lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC")
)


def _direct(images: Array, kernel: Array, stride: int, padding: int) -> Array:
    return _by_xla(images, kernel, (stride, stride), [(padding, padding)] * 2)


def _suits_winograd(kernel: Array, stride: int) -> bool:
    return (len(kernel), stride) == (3, 1) and min(kernel.shape[2:]) >= _WINOGRAD_CHANNELS


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def convolve(images: Array, kernel: Array, stride: int, padding: int) -> Array:
    if _suits_winograd(kernel, stride):
        return _winograd(images, kernel, padding)
    if stride == 1 and kernel.shape[2] >= 8 and max(kernel.shape[2:]) <= _FEW_CHANNELS:
        return _pixel_packed(images, kernel, padding)
    return _direct(images, kernel, stride, padding)


def _pixel_packed(images: Array, kernel: Array, padding: int) -> Array:
    """Treats a few neighbouring output pixels as one pixel with all their channels."""
    features, width = kernel.shape[-1], images.shape[2] + 2 * padding - len(kernel) + 1
    count = 2 * _FEW_CHANNELS // features
    shifted = [jnp.pad(kernel, ((0, 0), (i, count - 1 - i), (0, 0), (0, 0))) for i in range(count)]
    edges = [(padding, padding), (padding, padding + -width % count)]
    out = _by_xla(images, jnp.concatenate(shifted, axis=-1), (1, count), edges)
    return out.reshape(*out.shape[:2], -1, features)[:, :, :width]


def _forward(images: Array, kernel: Array, stride: int, padding: int) -> tuple:
    return convolve(images, kernel, stride, padding), (images, kernel)


def _backward(stride: int, padding: int, saved: tuple[Array, Array], d_out: Array) -> tuple:
    images, kernel = saved
    size, opposite = len(kernel), len(kernel) - 1 - padding
    if _suits_winograd(kernel, stride):
        d_images = _winograd(d_out, kernel[::-1, ::-1], opposite, backwards=True)
        return d_images, _winograd_kernel_gradient(images, d_out, padding)
    if stride == 1:
        d_images = convolve(d_out, kernel[::-1, ::-1].swapaxes(2, 3), 1, opposite)
    else:
        (d_images,) = jax.vjp(lambda x: _direct(x, kernel, stride, padding), images)[1](d_out)
    if stride == 1 and images.shape[-1] >= 8:
        return d_images, patches.kernel_gradient(images, d_out, size, padding, False)
    return d_images, _kernel_gradient(images, d_out, size, stride, padding)


convolve.defvjp(_forward, _backward)


def _kernel_gradient(images: Array, d_out: Array, size: int, stride: int, padding: int) -> Array:
    """Of large images it takes two at a time, whose transposition then fits in the CPU's cache."""
    gradient = functools.partial(_swapped_convolution, size=size, stride=stride, padding=padding)
    if images.size < _CACHED_NUMBERS or len(images) % 2 or d_out.shape[-1] <= _FEW_CHANNELS:
        return gradient(images, d_out)
    pairs = [array.reshape(-1, 2, *array.shape[1:]) for array in (images, d_out)]
    return jax.lax.map(lambda pair: gradient(*pair), pairs).sum(axis=0)


def _swapped_convolution(
    images: Array, d_out: Array, size: int, stride: int, padding: int
) -> Array:
    """A convolution of the images with `d_out`, in which the batch and the channels swap roles."""
    spans = ((windows - 1) * stride + size for windows in d_out.shape[1:3])
    edges = [
        (padding, span - side - padding)
        for span, side in zip(spans, images.shape[1:3], strict=True)
    ]
    # The barrier keeps XLA from folding the transpositions back into the convolution's layout.
    x, d_y = jax.lax.optimization_barrier((images.swapaxes(0, 3), d_out.transpose(1, 2, 0, 3)))
    return _by_xla(x, d_y, (1, 1), edges, rhs_dilation=(stride, stride)).transpose(1, 2, 0, 3)


def _rows(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])


def _taps(padded: Array, size: int, stride: int, count: Sequence[int]) -> list[list[Array]]:
    """For each place in a window, its pixel in all `count` windows."""
    height, width = ((windows - 1) * stride + 1 for windows in count)
    return [
        [padded[:, y : y + height : stride, x : x + width : stride] for x in range(size)]
        for y in range(size)
    ]


# Winograd's F(2×2, 3×3), after Lavin and Gray (2016): 16 products for a 2×2 tile instead of 36.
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
    tiles = ((height + 1) // 2, (width + 1) // 2)
    return _transform(_INPUT, _taps(jnp.pad(images, edges), 4, 2, tiles))


@functools.partial(jax.jit, static_argnums=(2, 3))  # layers of one shape are traced once
def _winograd(images: Array, kernel: Array, padding: int, backwards: bool = False) -> Array:
    tiles = _input_tiles(images, padding)
    weights = _transform(_KERNEL, [list(row) for row in kernel])
    if backwards:  # the matmul absorbs this transpose, which before the transform would copy
        weights = [[matrix.T for matrix in row] for row in weights]
    products = [[tiles[y][x] @ weights[y][x] for x in range(4)] for y in range(4)]
    out = jnp.stack([jnp.stack(row, axis=3) for row in _transform(_OUTPUT, products)], axis=2)
    height, width = (side + 2 * padding - 2 for side in images.shape[1:3])
    return out.reshape(len(out), 2 * out.shape[1], -1, out.shape[-1])[:, :height, :width]


@functools.partial(jax.jit, static_argnums=2)
def _winograd_kernel_gradient(images: Array, d_out: Array, padding: int) -> Array:
    tiles = _input_tiles(images, padding)
    d_out = jnp.pad(d_out, ((0, 0), (0, d_out.shape[1] % 2), (0, d_out.shape[2] % 2), (0, 0)))
    d_tiles = _transform(_transposed(_OUTPUT), _taps(d_out, 2, 2, tiles[0][0].shape[1:3]))
    products = [[_rows(tiles[y][x]).T @ _rows(d_tiles[y][x]) for x in range(4)] for y in range(4)]
    return jnp.array(_transform(_transposed(_KERNEL), products))
