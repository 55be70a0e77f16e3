"""A convolution as a matrix product, since XLA's own does not use a CPU's bfloat16 units.

The usual way (im2col) copies each pixel k × k times. Here a patch is only one row of the window, so
a pixel is copied k times: the product gives that patch's share for each row of the kernel, and the
shares of k patches above one another are added up.
"""

import functools

import jax
import jax.numpy as jnp

from gestalt_jax.models.fast.products import arithmetic

Array = jax.Array
_CACHED_NUMBERS = 700_000  # in the patches of the images that are taken at once


def convolve(images: Array, kernel: Array, stride: int, padding: int) -> Array:
    """[N, H, W, C] with [k, k, C, F], in bfloat16."""
    if stride == 1:
        return _convolve(images, kernel, padding)
    if len(kernel) == 1 and not padding:
        return _convolve(images[:, ::stride, ::stride], kernel, 0)
    # With each block of stride × stride pixels taken as one pixel, the stride becomes 1.
    size = -(-len(kernel) // stride)
    windows = [(side + 2 * padding - len(kernel)) // stride + 1 for side in images.shape[1:3]]
    ends = [
        (count + size - 1) * stride - side - padding
        for count, side in zip(windows, images.shape[1:3], strict=True)
    ]
    images = jax.lax.pad(images, 0.0, [(0, 0, 0), *((padding, end, 0) for end in ends), (0, 0, 0)])
    spare = (0, size * stride - len(kernel))
    kernel = jnp.pad(kernel, (spare, spare, (0, 0), (0, 0))).reshape(
        size, stride, size, -1, kernel.shape[-1]
    )
    count, height, width, channels = images.shape
    blocks = images.reshape(count, height // stride, stride, width // stride, stride * channels)
    blocks = blocks.swapaxes(2, 3).reshape(count, height // stride, width // stride, -1)
    return _convolve(blocks, kernel.swapaxes(1, 2).reshape(size, size, -1, kernel.shape[-1]), 0)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
@functools.partial(jax.jit, static_argnums=2)  # layers of one shape are traced once
def _convolve(images: Array, kernel: Array, padding: int) -> Array:
    (held, times), size = arithmetic(bfloat16=True), len(kernel)
    matrix = held(kernel).transpose(1, 2, 0, 3).reshape(size * images.shape[-1], -1)
    groups = _padded_groups(held(images), size, padding)
    height, width = (side - size + 1 for side in groups.shape[2:4])

    def of_group(few: Array) -> Array:
        patches = jnp.concatenate([few[:, :, x : x + width] for x in range(size)], axis=-1)
        shares = jnp.split(times(patches, matrix), size, axis=-1)
        return functools.reduce(jnp.add, (e[:, y : y + height] for y, e in enumerate(shares)))

    return jax.lax.map(of_group, groups).reshape(len(images), height, width, -1)


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def kernel_gradient(images: Array, d_out: Array, size: int, padding: int, bfloat16: bool) -> Array:
    """Of a convolution with stride 1."""
    (held, times), (*_, width, features) = arithmetic(bfloat16), d_out.shape
    # Transposed before the loop, within which XLA would do it again for each copy.
    groups = _padded_groups(held(images), size, padding).transpose(0, 4, 1, 2, 3)

    def add(total: Array, group: tuple[Array, Array]) -> tuple[Array, None]:
        few, d_few = group[0], held(group[1])
        patches = jnp.concatenate([few[..., x : x + width] for x in range(size)])
        shifted = [jnp.pad(d_few, ((0, 0), (y, size - 1 - y), (0, 0), (0, 0))) for y in range(size)]
        d_shares = jnp.concatenate(shifted, axis=-1).reshape(-1, size * features)
        return total + times(patches.reshape(len(patches), -1), d_shares), None

    zeros = jnp.zeros((size * images.shape[-1], size * features))
    total, _ = jax.lax.scan(add, zeros, (groups, d_out.reshape(len(groups), -1, *d_out.shape[1:])))
    return total.reshape(size, -1, size, features).transpose(2, 0, 1, 3)


def _padded_groups(images: Array, size: int, padding: int) -> Array:
    """[groups, images, H', W', C]: as many at once as divide the batch and fit in the cache."""
    most = max(_CACHED_NUMBERS // (size * images[0].size), 1)
    group = max(count for count in range(1, min(most, len(images)) + 1) if len(images) % count == 0)
    edges = [(0, 0, 0), (padding, padding, 0), (padding, padding, 0), (0, 0, 0)]
    padded = jax.lax.pad(images, jnp.zeros((), images.dtype), edges)
    return padded.reshape(-1, group, *padded.shape[1:])


# The three below are each other's gradients, so that a gradient penalty can differentiate twice.
def _images_gradient(d_out: Array, kernel: Array, padding: int) -> Array:
    return _convolve(d_out, kernel[::-1, ::-1].swapaxes(2, 3), len(kernel) - 1 - padding)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _kernel_gradient(images: Array, d_out: Array, size: int, padding: int) -> Array:
    return kernel_gradient(images, d_out, size, padding, True)


_convolve.defvjp(
    lambda images, kernel, padding: (_convolve(images, kernel, padding), (images, kernel)),
    lambda padding, saved, d_out: (
        _images_gradient(d_out, saved[1], padding),
        _kernel_gradient(saved[0], d_out, len(saved[1]), padding),
    ),
)
_kernel_gradient.defvjp(
    lambda images, d_out, *sizes: (_kernel_gradient(images, d_out, *sizes), (images, d_out)),
    lambda _, padding, saved, d_kernel: (
        _images_gradient(saved[1], d_kernel, padding),
        _convolve(saved[0], d_kernel, padding),
    ),
)
