"""What the fast convolutions share. Images are [N, H, W, C], and kernels [k, k, C, F]."""

import functools

import jax
import jax.numpy as jnp

Array = jax.Array
xla_convolution = functools.partial(
    jax.lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC")
)


def padded(images: Array, rows: tuple[int, int], columns: tuple[int, int]) -> Array:
    """With so many zeros before and after. A negative number crops."""
    edges = [(0, 0, 0), (*rows, 0), (*columns, 0), (0, 0, 0)]
    return jax.lax.pad(images, jnp.zeros((), images.dtype), edges)


def taps(images: Array, size: int, stride: int) -> list[list[Array]]:
    """For each row and column of a window, its pixel in all the windows."""
    height, width = ((side - size) // stride * stride + 1 for side in images.shape[1:3])
    return [
        [images[:, y : y + height : stride, x : x + width : stride] for x in range(size)]
        for y in range(size)
    ]
