"""Chooses the fastest convolution for a layer on a CPU.

In float32 with stride 1, wide layers use Winograd's algorithm, and narrow ones pack several output
pixels into one. The weights' gradient is always written out, since XLA's own is many times slower
inside a loop.
"""

import functools

import jax
import jax.numpy as jnp

from gestalt_jax.models.fast import im2col, winograd
from gestalt_jax.models.fast.im2col import xla_convolution

Array = jax.Array
_WINOGRAD_CHANNELS = 64  # the fewer there are, the more of its time goes on the transforms
_FEW_CHANNELS = 16  # with no more on either side, XLA falls back on a slow routine


def convolve(images: Array, kernel: Array, stride: int, padding: int, bfloat16: bool) -> Array:
    if stride > 1:
        return im2col.convolve_strided(images, kernel, stride, padding, bfloat16)
    return (im2col.convolve if bfloat16 else _in_float32)(images, kernel, padding)


def _suits_winograd(kernel: Array) -> bool:
    return len(kernel) == 3 and min(kernel.shape[2:]) >= _WINOGRAD_CHANNELS


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _in_float32(images: Array, kernel: Array, padding: int) -> Array:
    if _suits_winograd(kernel):
        return winograd.convolve(images, kernel, padding)
    if kernel.shape[2] >= 8 and max(kernel.shape[2:]) <= _FEW_CHANNELS:
        return _pixel_packed(images, kernel, padding)
    return xla_convolution(images, kernel, (1, 1), [(padding, padding)] * 2)


def _pixel_packed(images: Array, kernel: Array, padding: int) -> Array:
    """Treats a few neighbouring output pixels as one pixel with all their channels."""
    features, width = kernel.shape[-1], images.shape[2] + 2 * padding - len(kernel) + 1
    count = 2 * _FEW_CHANNELS // features
    shifted = [jnp.pad(kernel, ((0, 0), (i, count - 1 - i), (0, 0), (0, 0))) for i in range(count)]
    edges = [(padding, padding), (padding, padding + -width % count)]
    out = xla_convolution(images, jnp.concatenate(shifted, axis=-1), (1, count), edges)
    return out.reshape(*out.shape[:2], -1, features)[:, :, :width]


def _forward(images: Array, kernel: Array, padding: int) -> tuple:
    return _in_float32(images, kernel, padding), (images, kernel)


def _backward(padding: int, saved: tuple[Array, Array], d_out: Array) -> tuple:
    images, kernel = saved
    flipped, opposite = kernel[::-1, ::-1], len(kernel) - 1 - padding
    if _suits_winograd(kernel):
        d_images = winograd.convolve(d_out, flipped, opposite, backwards=True)
        return d_images, winograd.kernel_gradient(images, d_out, padding)
    d_images = _in_float32(d_out, flipped.swapaxes(2, 3), opposite)
    return d_images, im2col.kernel_gradient(images, d_out, len(kernel), padding, False)


_in_float32.defvjp(_forward, _backward)
