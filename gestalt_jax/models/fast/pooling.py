"""ResNet's max pooling on a CPU, where XLA's own is slow.

It keeps which of its nine pixels each window took, so the gradient is one pass over the images.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np

Array = jax.Array


def max_pool(images: Array) -> Array:
    return _pooled(images.shape[1:3], images)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _pooled(sides: tuple[int, int], images: Array) -> Array:
    return _largest(sides, images)[0]


def _largest(sides: tuple[int, int], images: Array) -> tuple[Array, Array]:
    """Each window's largest pixel, and its index."""
    padded = jnp.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=-jnp.inf)
    corners = itertools.product(range(3), repeat=2)
    out, *others = (padded[:, y : y + sides[0] : 2, x : x + sides[1] : 2] for y, x in corners)
    taken = jnp.zeros(out.shape, jnp.uint8)
    for index, pixel in enumerate(others, 1):  # the first wins a tie
        taken, out = jnp.where(pixel > out, index, taken), jnp.maximum(pixel, out)
    # XLA would pool again for each later use of the result, but it repeats no division.
    return out / jnp.clip(out, 1, 1), taken


def _backward(sides: tuple[int, int], taken: Array, d_out: Array) -> tuple[Array]:
    """A block of 2×2 pixels lies in its own window, and partly in those below and to the right."""
    count, height, width, channels = d_out.shape
    edges, total = [(0, 0), (0, 1), (0, 1), (0, 0)], jnp.zeros((), d_out.dtype)
    taken, d_out = jax.lax.optimization_barrier((jnp.pad(taken, edges), jnp.pad(d_out, edges)))
    for down, right in itertools.product(range(2), repeat=2):
        y, x = np.ix_(np.arange(1, 3) - 2 * down, np.arange(1, 3) - 2 * right)  # in that window
        index = np.where((y >= 0) & (x >= 0), 3 * y + x, 9).astype(np.uint8)[:, None, :, None]
        window = np.s_[:, down : down + height, None, right : right + width, None]
        total += jnp.where(taken[window] == index, d_out[window], 0)
    return (total.reshape(count, 2 * height, 2 * width, channels)[:, : sides[0], : sides[1]],)


_pooled.defvjp(lambda *given: jax.lax.optimization_barrier(_largest(*given)), _backward)
