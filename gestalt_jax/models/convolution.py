"""Convolution with PyTorch's symmetric padding."""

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
