"""The supervised networks' optimizers, put together from Optax's parts."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax

from gestalt_jax.models.layers import Array, Tree


def make_optimizer(
    name: str,
    rate: float,
    decay_steps: int,
    warmup_steps: int = 0,
    clip_norm: float = 0.0,
    weight_decay: float = 0.0,
) -> optax.GradientTransformation:
    """Adam, AdamW, or SGD with momentum 0.9. Each setting after `rate` is off at 0.

    The rate rises linearly over `warmup_steps`, and falls tenfold every `decay_steps`.
    The gradient's global norm is clipped to `clip_norm`. As in PyTorch, AdamW decays the weights
    themselves, and the others add the decay to the gradient.
    """
    decayed = optax.exponential_decay(rate, decay_steps, 0.1, staircase=True)

    def schedule(step: Any) -> Any:
        return decayed(step) * jnp.minimum((step + 1) / max(warmup_steps, 1), 1)

    if name == "adamw":
        optimizer = optax.adamw(schedule, weight_decay=weight_decay, mask=_is_decayed)
    else:
        optimizer = optax.adam(schedule) if name == "adam" else optax.sgd(schedule, momentum=0.9)
        if weight_decay:
            optimizer = optax.chain(optax.add_decayed_weights(weight_decay, _is_decayed), optimizer)
    if clip_norm:
        optimizer = optax.chain(optax.clip_by_global_norm(clip_norm), optimizer)
    return _sparing_frozen(optimizer) if weight_decay else optimizer


def scale_pretrained_updates(
    optimizer: optax.GradientTransformation, share: float
) -> optax.GradientTransformation:
    """Modules whose names start with `pretrained` learn at this share of the rate."""

    def is_pretrained(path: tuple[Any, ...], _: Array) -> bool:
        return any(step.key.startswith("pretrained") for step in path)

    mask = functools.partial(jax.tree.map_with_path, is_pretrained)
    return optax.chain(optimizer, optax.masked(optax.scale(share), mask))


def scale_layer_updates(
    optimizer: optax.GradientTransformation, share: float
) -> optax.GradientTransformation:
    """Everything but the word embeddings learns at this share of the rate.

    Adam moves each weight by about the rate, and at first all in step, so a unit's input moves in
    proportion to the layer's width. An embedding is looked up, and sums nothing.
    """
    mask = functools.partial(jax.tree.map_with_path, lambda path, _: path[-1].key != "embedding")
    return optax.chain(optimizer, optax.masked(optax.scale(share), mask))


def accumulating(
    optimizer: optax.GradientTransformation, batches: int, steps_per_epoch: int
) -> optax.GradientTransformation:
    """Updates with the mean gradient of so many batches, and of those left at an epoch's end."""
    updates = -(-steps_per_epoch // batches)

    def length(update: Any) -> Array:
        return jnp.minimum(batches, steps_per_epoch - update % updates * batches)

    return optax.MultiSteps(optimizer, length).gradient_transformation()


def _is_decayed(params: Tree) -> Tree:
    """Not biases, nor the scales of norms. An LSTM's two bias vectors are stored as a matrix."""
    return jax.tree.map_with_path(
        lambda path, leaf: leaf.ndim > 1 and "bias" not in path[-1].key, params
    )


def _sparing_frozen(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """Leaves alone an array that has no gradient, which weight decay would otherwise shrink."""

    def update(grads: Tree, state: Tree, params: Tree = None) -> tuple[Tree, Tree]:
        updates, state = optimizer.update(grads, state, params)
        return jax.tree.map(lambda each, grad: each * grad.any(), updates, grads), state

    return optax.GradientTransformation(optimizer.init, update)
