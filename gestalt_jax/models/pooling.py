"""ResNet's max pooling: 3×3 windows, stride 2, padding 1."""

import flax.linen as nn
import jax

from gestalt_jax.models.fast import pooling

Array = jax.Array


def max_pool(images: Array) -> Array:
    return pooling.max_pool(images) if jax.default_backend() == "cpu" else plain(images)


def plain(images: Array) -> Array:
    return nn.max_pool(images, (3, 3), (2, 2), ((1, 1), (1, 1)))
