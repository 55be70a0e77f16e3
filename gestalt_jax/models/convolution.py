"""Convolution and max pooling, with PyTorch's symmetric padding."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from gestalt_jax.models.fast import convolution
from gestalt_jax.models.precision import is_bfloat16

Array = jax.Array


def convolve(images: Array, kernel: Array, stride: int = 1, padding: int | None = None) -> Array:
    """[N, H, W, C] with [k, k, C, F]. `padding` zeros go on every side; by default k // 2."""
    padding = len(kernel) // 2 if padding is None else padding
    if jax.default_backend() != "cpu":
        return plain(images, kernel, stride, padding)
    return convolution.convolve(images, kernel, stride, padding, is_bfloat16())


def plain(images: Array, kernel: Array, stride: int, padding: int) -> Array:
    dtype = jnp.bfloat16 if is_bfloat16() else images.dtype
    return jax.lax.conv_general_dilated(
        images.astype(dtype),
        kernel.astype(dtype),
        (stride, stride),
        [(padding, padding)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision="default" if is_bfloat16() else None,
    ).astype(images.dtype)


def max_pool(images: Array) -> Array:
    """ResNet's: 3×3 windows, stride 2, padding 1."""
    return _by_selections(images) if jax.default_backend() == "cpu" else plain_max_pool(images)


def plain_max_pool(images: Array) -> Array:
    return nn.max_pool(images, (3, 3), (2, 2), ((1, 1), (1, 1)))


def _by_selections(images: Array) -> Array:
    """The same result, with a gradient that is far faster on a CPU than a maximum's."""
    return _along(
        _along(images, 2), 1
    )  # in this order a tie goes to the first, as in `plain_max_pool`


def _along(images: Array, axis: int) -> Array:
    def pad(array: Array, before: int, after: int) -> Array:
        edges = [(before, after, 0) if each == axis else (0, 0, 0) for each in range(array.ndim)]
        return jax.lax.pad(array, -jnp.inf, edges)

    shape = images.shape
    pairs = pad(images, 0, shape[axis] % 2).reshape(*shape[:axis], -1, 2, *shape[axis + 1 :])
    middle, last = jnp.unstack(pairs, axis=axis + 1)
    first = pad(last, 1, -1)
    larger = jnp.where(first >= middle, first, middle)
    return jnp.where(larger >= last, larger, last)
