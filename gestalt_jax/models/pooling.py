"""ResNet's max pooling: 3×3 windows, stride 2, padding 1."""

import flax.linen as nn
import jax
import jax.numpy as jnp

Array = jax.Array


def max_pool(images: Array) -> Array:
    return _by_selections(images) if jax.default_backend() == "cpu" else plain(images)


def plain(images: Array) -> Array:
    return nn.max_pool(images, (3, 3), (2, 2), ((1, 1), (1, 1)))


def _by_selections(images: Array) -> Array:
    """The same as `plain`, with a gradient that is far faster on a CPU than a maximum's."""
    return _along(_along(images, 2), 1)  # in this order a tie goes to the first, as in `plain`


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
