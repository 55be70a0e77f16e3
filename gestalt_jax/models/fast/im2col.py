"""Convolutions as matrix products (im2col). Images are [N, H, W, C], and kernels [k, k, C, F]."""

import functools
import itertools

import jax
import jax.numpy as jnp

from gestalt_jax.models.fast.products import arithmetic, columns, in_memory, product, to_bits

Array = jax.Array
_CACHED_NUMBERS = 700_000  # in the patches of the images that are taken at once
_COLOURS = 3  # with no more channels, patches are copied in runs too short to be fast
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


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
@functools.partial(jax.jit, static_argnums=2)  # layers of one shape are traced once
def convolve(images: Array, kernel: Array, padding: int) -> Array:
    """With stride 1, in bfloat16, since XLA's own convolution uses no bfloat16 units.

    The usual way copies each pixel k × k times. Here a patch is only one row of the window, so a
    pixel is copied k times: the product gives that patch's share for each row of the kernel, and
    the shares of k patches above one another are added up.
    """
    size = len(kernel)
    matrix = to_bits(kernel).transpose(1, 2, 0, 3).reshape(size * images.shape[-1], -1)
    groups = _padded_groups(to_bits(images), size, kernel.shape[-1], padding)
    width = groups.shape[3] - size + 1

    def of_group(few: Array) -> Array:
        patches = jnp.concatenate([few[:, :, x : x + width] for x in range(size)], axis=-1)
        shares = jnp.split(product(patches, matrix), size, axis=-1)
        # Rows of padding have no share, so they are added only now.
        rows = ((padding - y, padding + y - size + 1) for y in range(size))
        moved = (padded(share, edges, (0, 0)) for share, edges in zip(shares, rows, strict=True))
        return functools.reduce(jnp.add, moved)

    out = jax.lax.map(of_group, groups)
    return out.reshape(-1, *out.shape[2:])


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def kernel_gradient(images: Array, d_out: Array, size: int, padding: int, bfloat16: bool) -> Array:
    (held, times), (*_, width, features) = arithmetic(bfloat16), d_out.shape
    # Transposed before the loop, within which XLA would do it again for each copy.
    groups = _padded_groups(held(images), size, features, padding).transpose(0, 4, 1, 2, 3)

    def add(total: Array, group: tuple[Array, Array]) -> tuple[Array, None]:
        few, d_few = group[0], held(group[1])
        patches = jnp.concatenate([few[..., x : x + width] for x in range(size)])
        rows = ((y - padding, size - 1 - y - padding) for y in range(size))
        d_shares = jnp.concatenate([padded(d_few, edges, (0, 0)) for edges in rows], axis=-1)
        flat = patches.reshape(len(patches), -1), d_shares.reshape(-1, size * features)
        return total + times(*flat), None

    zeros = jnp.zeros((size * images.shape[-1], size * features))
    total, _ = jax.lax.scan(add, zeros, (groups, d_out.reshape(len(groups), -1, *d_out.shape[1:])))
    return total.reshape(size, -1, size, features).transpose(2, 0, 1, 3)


def _padded_groups(images: Array, size: int, features: int, padding: int) -> Array:
    """[groups, images, H, W', C]: as many at once as divide the batch and fit in the cache.

    Each group reads the whole kernel, so a large kernel makes larger groups.
    """
    numbers = _CACHED_NUMBERS + 2 * size**2 * images.shape[-1] * features
    most = min(max(numbers // (size * images[0].size), 1), len(images))
    group = max(count for count in range(1, most + 1) if len(images) % count == 0)
    wider = padded(images, (0, 0), (padding, padding))
    return wider.reshape(-1, group, *wider.shape[1:])


# The three below are each other's gradients, so that a gradient penalty can differentiate twice.
def _images_gradient(d_out: Array, kernel: Array, padding: int) -> Array:
    return convolve(d_out, kernel[::-1, ::-1].swapaxes(2, 3), len(kernel) - 1 - padding)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _kernel_gradient(images: Array, d_out: Array, size: int, padding: int) -> Array:
    return kernel_gradient(images, d_out, size, padding, True)


convolve.defvjp(
    lambda images, kernel, padding: (convolve(images, kernel, padding), (images, kernel)),
    lambda padding, saved, d_out: (
        _images_gradient(d_out, saved[1], padding),
        _kernel_gradient(saved[0], d_out, len(saved[1]), padding),
    ),
)
_kernel_gradient.defvjp(
    lambda images, d_out, *sizes: (_kernel_gradient(images, d_out, *sizes), (images, d_out)),
    lambda _, padding, saved, d_kernel: (
        _images_gradient(saved[1], d_kernel, padding),
        convolve(saved[0], d_kernel, padding),
    ),
)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4))
def convolve_strided(
    images: Array, kernel: Array, stride: int, padding: int, bfloat16: bool
) -> Array:
    """As a product of whole patches, which with a stride overlap little."""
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


convolve_strided.defvjp(_forward, _backward)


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
