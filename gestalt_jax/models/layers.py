"""Pooling over packed segments, and the head that every predictor ends in."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from gestalt_jax.models.precision import for_dense

Array = jax.Array
Outputs = dict[str, Array]


def across_devices(values: Any, axis: str | None) -> Any:
    """The sum along the device axis, which is None on a single device."""
    return jax.lax.psum(values, axis) if axis else values


def dense(features: int, name: str, *, use_bias: bool = True) -> nn.Dense:
    xavier = nn.initializers.xavier_uniform()
    return nn.Dense(features, use_bias, kernel_init=xavier, dot_general=for_dense, name=name)


def head(features: Array, outputs: int) -> Outputs:
    """The `features` and their `logits`. With 0 outputs, as inside the joint model, no logits."""
    if not outputs:
        return {"features": features}
    return {"features": features, "logits": dense(outputs, "head")(features)}


def segment_mean(values: Array, segments: Array, count: int) -> Array:
    """[..., D] to [count, D]. An empty segment gives zeros."""
    totals = jax.ops.segment_sum(values.reshape(segments.size, -1), segments.ravel(), count)
    sizes = jax.ops.segment_sum(jnp.ones(segments.size), segments.ravel(), count)
    return totals / jnp.maximum(sizes, 1)[:, None]


def segment_softmax(scores: Array, segments: Array, count: int) -> Array:
    """A softmax within each segment of flat `scores`. Padding, segment `count`, gets 0."""
    peak = jax.ops.segment_max(jax.lax.stop_gradient(scores), segments, count + 1)
    weights = jnp.exp(scores - peak[segments])
    weights /= jax.ops.segment_sum(weights, segments, count + 1)[segments]
    return jnp.where(segments < count, weights, 0)


class Attention(nn.Module):
    """Yang et al. (2016): u = tanh(Wh + b), α = softmax(uᵀc), and the sum of αh."""

    @nn.compact
    def __call__(self, states: Array, segments: Array, count: int) -> tuple[Array, Array]:
        """The pooled [count, D], and the weights in the shape of `segments`."""
        states = states.reshape(segments.size, -1)
        keys = jnp.tanh(dense(states.shape[-1], "projection")(states))
        scores = dense(1, "context", use_bias=False)(keys)[:, 0]
        weights = segment_softmax(scores, segments.ravel(), count)
        pooled = jax.ops.segment_sum(weights[:, None] * states, segments.ravel(), count)
        return pooled, weights.reshape(segments.shape)
