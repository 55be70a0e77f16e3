"""A strided convolution as a product of whole patches (im2col), which then overlap little."""

import functools
import itertools

import jax
import jax.numpy as jnp

from gestalt_jax.models.fast.products import arithmetic, columns, in_memory
from gestalt_jax.models.fast.windows import padded, taps, xla_convolution

Array = jax.Array
_COLOURS = 3  # with no more channels, patches are copied in runs too short to be fast


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4))
def convolve(images: Array, kernel: Array, stride: int, padding: int, bfloat16: bool) -> Array:
    return _forward(images, kernel, stride, padding, bfloat16)[0]


def _forward(images: Array, kernel: Array, stride: int, padding: int, bfloat16: bool) -> tuple:
    if images.shape[-1] <= _COLOURS:
        with jax.default_matmul_precision(None):
            out = xla_convolution(images, kernel, (stride, stride), [(padding, padding)] * 2)
        return out, (images, kernel, None)
    held, times = arithmetic(bfloat16)
    patches = _patches(in_memory(held(images)), len(kernel), stride, padding)
    return times(patches, kernel.reshape(-1, kernel.shape[-1])), (images, kernel, patches)


def _backward(stride: int, padding: int, bfloat16: bool, saved: tuple, d_out: Array) -> tuple:
    (held, times), (images, kernel, patches) = arithmetic(bfloat16), saved
    d_patches = times(d_out, columns(held(kernel)))
    (d_images,) = jax.vjp(lambda x: _patches(x, len(kernel), stride, padding), images)[1](d_patches)
    if patches is None:
        d_kernel = _gradient_by_planes(images, d_out, len(kernel), stride, padding, bfloat16)
    else:
        d_kernel = times(columns(held(d_out)), patches.reshape(-1, patches.shape[-1])).T
    return d_images, d_kernel.reshape(kernel.shape)


convolve.defvjp(_forward, _backward)


def _patches(images: Array, size: int, stride: int, padding: int) -> Array:
    grid = taps(padded(images, (padding, padding), (padding, padding)), size, stride)
    return jnp.concatenate([tap for row in grid for tap in row], axis=-1)


def _gradient_by_planes(
    images: Array, d_out: Array, size: int, stride: int, padding: int, bfloat16: bool
) -> Array:
    """The kernel's gradient [k × k × C, F], an image at a time.

    Each channel is split into stride × stride planes, in which a tap's pixels are neighbours.
    """
    (held, times), (_, height, width, features) = arithmetic(bfloat16), d_out.shape
    edges = ((padding, padding + -(side + 2 * padding) % stride) for side in images.shape[1:3])
    whole = padded(held(images), *edges)
    count, rows, _, channels = whole.shape
    blocks = whole.reshape(count, rows // stride, stride, -1, stride, channels)

    def add(total: Array, image: tuple[Array, Array]) -> tuple[Array, None]:
        planes, d_image = image
        cut = [
            planes[y % stride, x % stride, :, y // stride :, x // stride :][:, :height, :width]
            for y, x in itertools.product(range(size), repeat=2)
        ]
        patches = jnp.concatenate(cut).reshape(len(total), -1)
        return total + times(patches, d_image.reshape(-1, features)), None

    zeros = jnp.zeros((size * size * channels, features))
    return jax.lax.scan(add, zeros, (blocks.transpose(0, 2, 4, 5, 1, 3), d_out))[0]
