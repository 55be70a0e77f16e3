"""Convolution and max pooling, with PyTorch's symmetric padding."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from gestalt_jax.models.fast import convolution, pooling
from gestalt_jax.models.precision import is_bfloat16

Array = jax.Array


def convolve(images: Array, kernel: Array, stride: int = 1, padding: int | None = None) -> Array:
    """[N, H, W, C] with [k, k, C, F]. `padding` zeros go on every side; by default k // 2."""
    padding = len(kernel) // 2 if padding is None else padding
    usual = functools.partial(plain, stride=stride, padding=padding)
    if not _has_fast_path(usual, images, kernel):
        return usual(images, kernel)
    return convolution.convolve(images, kernel, stride, padding, is_bfloat16())


def convolve_transposed(images: Array, kernel: Array) -> Array:
    """Doubles the height and the width, with a 3×3 kernel."""
    assert kernel.shape[:2] == (3, 3)
    if not _has_fast_path(plain_transposed, images, kernel):
        return plain_transposed(images, kernel)
    return convolution.convolve_transposed(images, kernel, is_bfloat16())


def _has_fast_path(usual: Callable[[Array, Array], Array], images: Array, kernel: Array) -> bool:
    """XLA checks the shapes first, since a mistake in them would end the process in oneDNN."""
    if jax.default_backend() != "cpu":
        return False
    is_usual = jnp.result_type(images) == jnp.result_type(kernel) == jnp.float32
    is_usual &= kernel.shape[0] == kernel.shape[1]
    is_empty = not jax.eval_shape(usual, images, kernel).size or not images.size
    return is_usual and not is_empty


def plain(images: Array, kernel: Array, stride: int, padding: int) -> Array:
    return _general(images, kernel, stride, (padding, padding), spacing=1)


def plain_transposed(images: Array, kernel: Array) -> Array:
    """A convolution of the images with zeros between their pixels."""
    return _general(images, kernel, 1, (1, 2), spacing=2)


def _general(
    images: Array, kernel: Array, stride: int, padding: tuple[int, int], spacing: int
) -> Array:
    dtype = jnp.bfloat16 if is_bfloat16() else images.dtype
    return jax.lax.conv_general_dilated(
        images.astype(dtype),
        kernel.astype(dtype),
        (stride, stride),
        [padding] * 2,
        lhs_dilation=(spacing, spacing),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision="default" if is_bfloat16() else None,
    ).astype(images.dtype)


def max_pool(images: Array) -> Array:
    """ResNet's: 3×3 windows, stride 2, padding 1."""
    return pooling.max_pool(images) if jax.default_backend() == "cpu" else plain_max_pool(images)


def plain_max_pool(images: Array) -> Array:
    return nn.max_pool(images, (3, 3), (2, 2), ((1, 1), (1, 1)))
