"""A convolution and its gradients on a CPU, each written as one forward convolution.

That is the only kind that oneDNN is asked for, and XLA's own gradients are many times slower inside
a loop. Images are [N, H, W, C], and kernels [k, k, C, F].
"""

import dataclasses
import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from gestalt_jax.models.fast import onednn
from gestalt_jax.models.fast.products import from_bits, in_memory, to_bits

Array = jax.Array
Pair = tuple[int, int]
_OF_GRADIENT = "IHWO"  # the layout in which `d_out` serves as a kernel
_LEAST_CHANNELS = 16  # that keep the vector units busy


@dataclasses.dataclass(frozen=True)
class _Layer:
    sides: tuple[int, ...]  # of its input
    size: int
    stride: int
    padding: int
    bfloat16: bool


def convolve(images: Array, kernel: Array, stride: int, padding: int, bfloat16: bool) -> Array:
    if padding >= len(kernel):
        images, padding = _padded(images, [(padding, padding)] * 2), 0
    if len(kernel) == 1:
        images, stride = images[:, ::stride, ::stride], 1
    layer = _Layer(images.shape[1:3], len(kernel), stride, padding, bfloat16)
    return _output(layer, images, kernel)


def convolve_transposed(images: Array, kernel: Array, bfloat16: bool) -> Array:
    layer = _Layer((2 * images.shape[1], 2 * images.shape[2]), 3, 2, 1, bfloat16)
    return _images_gradient(layer, images, kernel[::-1, ::-1].swapaxes(2, 3))


# The three below are each other's gradients, so that a gradient penalty can differentiate twice.
@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
@functools.partial(jax.jit, static_argnums=0)  # layers of one shape are traced once
def _output(layer: _Layer, images: Array, kernel: Array) -> Array:
    edges = [(layer.padding, layer.padding)] * 2
    return _convolve(_held(layer, images), _held(layer, kernel), "HWIO", layer.stride, edges)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
@functools.partial(jax.jit, static_argnums=0)
def _images_gradient(layer: _Layer, d_out: Array, kernel: Array) -> Array:
    """A transposed convolution, which gives each block of stride × stride pixels as channels."""
    stride, (*_, channels, features) = layer.stride, kernel.shape
    if (layer.size, stride, layer.padding) == (3, 2, 1) and channels >= _LEAST_CHANNELS:
        return _window(_by_parity(_held(layer, d_out), _held(layer, kernel)), 0, layer.sides)
    taps = math.ceil(layer.size / stride)
    extra = (0, taps * stride - layer.size)
    kernel = jnp.pad(_held(layer, kernel), (extra, extra, (0, 0), (0, 0)))
    by_block = kernel.reshape(taps, stride, taps, stride, channels, features)[::-1, :, ::-1]
    by_block = by_block.swapaxes(1, 2).reshape(taps, taps, -1, features)
    skipped, cropped = divmod(layer.padding, stride)
    blocks = (math.ceil((side + layer.padding) / stride) for side in layer.sides)
    after = (min(n - side, taps - 1) for n, side in zip(blocks, d_out.shape[1:3], strict=True))
    edges = [(taps - 1 - skipped, each) for each in after]
    out = _convolve(_held(layer, d_out), by_block, "HWOI", 1, edges)
    count, rows, across, _ = out.shape
    out = out.reshape(count, rows, across, stride, stride, channels).swapaxes(2, 3)
    return _window(out.reshape(count, rows * stride, -1, channels), -cropped, layer.sides)


def _by_parity(d_out: Array, kernel: Array) -> Array:
    """With a stride of 2, even pixels meet one of three taps, and odd ones the other two."""

    def part(y: int, x: int) -> Array:
        taps = (slice(1, 2), slice(None, None, -2))
        return _convolve(d_out, kernel[taps[y], taps[x]], "HWOI", 1, [(0, y), (0, x)])

    def interleaved(even: Array, odd: Array, axis: int) -> Array:
        is_odd = jnp.array([False, True]).reshape(2, *[1] * (3 - axis))
        even, odd = (jnp.expand_dims(each, axis + 1) for each in (even, odd))
        return jax.lax.collapse(jnp.where(is_odd, odd, even), axis, axis + 2)

    even, odd = (interleaved(part(y, 0), part(y, 1), axis=2) for y in range(2))
    return interleaved(even, odd, axis=1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
@functools.partial(jax.jit, static_argnums=0)
def _kernel_gradient(layer: _Layer, images: Array, d_out: Array) -> Array:
    """The images convolved with `d_out`, in which the batch takes the place of the channels.

    A row's pixels and channels make one axis, so that the output is k × C wide.
    """
    size, stride, padding, channels = layer.size, layer.stride, layer.padding, images.shape[-1]
    if stride == 1 and d_out.shape[-1] < min(channels, _LEAST_CHANNELS):  # so they change places
        opposite = dataclasses.replace(layer, sides=d_out.shape[1:3], padding=size - 1 - padding)
        return _kernel_gradient(opposite, d_out, images)[::-1, ::-1].swapaxes(2, 3)
    images, d_out = _held(layer, images), _held(layer, d_out)
    if len(images) < _LEAST_CHANNELS:
        (images, d_out), padding = _strips(layer, images, d_out), 0
    sides = images.shape[1:3]
    beyond = [
        _reach(layer, n) - padding - own for n, own in zip(d_out.shape[1:3], sides, strict=True)
    ]
    images = from_bits(_padded(images, [(0, min(each, 0)) for each in beyond]))
    below, right = (max(each, 0) for each in beyond)
    return _convolve(
        images.transpose(1, 2, 3, 0).reshape(1, images.shape[1], -1, len(images)),
        d_out,
        _OF_GRADIENT,
        stride=1,
        padding=[(padding, below), (padding * channels, right * channels)],
        dilation=(stride, stride * channels),
    ).reshape(size, size, channels, -1)


def _strips(layer: _Layer, images: Array, d_out: Array) -> tuple[Array, Array]:
    """A small batch as a larger one of padded strips, which has the same gradient."""
    count, height, width, _ = d_out.shape
    rows = math.ceil(height / math.ceil(_LEAST_CHANNELS / count))
    starts = range(0, height, rows)
    whole = _window(
        images, layer.padding, (_reach(layer, len(starts) * rows), _reach(layer, width))
    )
    strips = jnp.stack([whole[:, y * layer.stride :][:, : _reach(layer, rows)] for y in starts], 1)
    d_strips = _window(d_out, 0, (len(starts) * rows, width))
    return strips.reshape(-1, *strips.shape[2:]), d_strips.reshape(-1, rows, *d_out.shape[2:])


def _reach(layer: _Layer, outputs: int) -> int:
    """How many pixels so many outputs in a row see."""
    return (outputs - 1) * layer.stride + layer.size


_output.defvjp(
    lambda layer, *given: (_output(layer, *given), given),
    lambda layer, given, d_out: (
        _images_gradient(layer, d_out, given[1]),
        _kernel_gradient(layer, given[0], d_out),
    ),
)
_images_gradient.defvjp(
    lambda layer, *given: (_images_gradient(layer, *given), given),
    lambda layer, given, images: (
        _output(layer, images, given[1]),
        _kernel_gradient(layer, images, given[0]),
    ),
)
_kernel_gradient.defvjp(
    lambda layer, *given: (_kernel_gradient(layer, *given), given),
    lambda layer, given, kernel: (
        _images_gradient(layer, given[1], kernel),
        _output(layer, given[0], kernel),
    ),
)


def _held(layer: _Layer, array: Array) -> Array:
    return to_bits(array) if layer.bfloat16 else array


def _convolve(
    images: Array,
    kernel: Array,
    layout: str,
    stride: int,
    padding: Sequence[Pair],
    dilation: Pair = (1, 1),
) -> Array:
    """Of floats or of bits, as floats. Images are rounded as their operands were, as on a GPU."""
    images, kernel = from_bits(images), from_bits(kernel)
    rounded = jnp.float32 if layout == _OF_GRADIENT else images.dtype
    if not (has_units := onednn.has_bfloat16()):
        images, kernel = jnp.float32(images), jnp.float32(kernel)
    if onednn.is_available():
        dtype = rounded if has_units else jnp.float32
        out = onednn.convolve(images, kernel, layout, stride, padding, dilation, dtype)
    else:
        out = jax.lax.conv_general_dilated(
            images,
            in_memory(jnp.einsum(f"{layout}->HWIO", kernel)),
            (stride, stride),
            padding,
            rhs_dilation=dilation,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision="default",
        )
    return jax.lax.reduce_precision(out, 8, 7) if out.dtype != rounded else jnp.float32(out)


def _window(images: Array, before: int, sides: tuple[int, ...]) -> Array:
    """Padded or cropped to these sides, with so many zeros above and to the left."""
    after = (wanted - side - before for wanted, side in zip(sides, images.shape[1:3], strict=True))
    return _padded(images, [(before, each) for each in after])


def _padded(images: Array, edges: Sequence[Pair]) -> Array:
    config = [(*each, 0) for each in ((0, 0), *edges, (0, 0))]
    return jax.lax.pad(images, jnp.zeros((), images.dtype), config)
