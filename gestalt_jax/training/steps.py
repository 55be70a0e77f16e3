"""Steps for networks that predict a class (with a logit for each) or a number (with one output)."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from gestalt_jax.models.layers import Tree, sum_across_devices
from gestalt_jax.models.precision import matmul_precision
from gestalt_jax.training import devices
from gestalt_jax.training.losses import Loss

Array = jax.Array


def create_state(
    variables: Tree, optimizer: optax.GradientTransformation, averaged: bool = False
) -> Tree:
    state = {"variables": variables, "optimizer": optimizer.init(variables["params"])}
    return state | (
        {"average": jax.tree.map(jnp.copy, variables), "steps": jnp.zeros(())} if averaged else {}
    )


def evaluated_variables(state: Tree) -> Tree:
    return state.get("average", state["variables"])


def train_step(
    state: Tree,
    batch: dict[str, Array],
    key: Array,
    *,
    network: nn.Module,
    optimizer: optax.GradientTransformation,
    loss: Loss,
    axis: str | None,
    average_decay: float = 0.0,
) -> tuple[Tree, dict[str, Any]]:
    """One update on the weighted mean loss.

    Beside the network's input, `batch` has `label` and `weight` [papers], which is 0 for padding.
    """
    variables = state["variables"]

    def per_paper_loss(params: Tree) -> tuple[Array, Tree]:
        outputs, statistics = network.apply(
            {**variables, "params": params},
            batch,
            train=True,
            rngs={"dropout": devices.device_key(key, axis)},
            mutable=["batch_stats"],
        )
        return loss(outputs["logits"], batch["label"]), statistics

    params, optimizer_state, value, statistics = gradient_step(
        per_paper_loss, variables["params"], state["optimizer"], optimizer, batch["weight"], axis
    )
    variables = {**variables, **statistics, "params": params}
    state = {**state, "variables": variables, "optimizer": optimizer_state}
    if average_decay:
        average = exponential_moving_average(
            state["average"], variables, state["steps"], average_decay
        )
        averaged = {"average": average, "steps": state["steps"] + 1}
        if isinstance(optimizer_state, optax.MultiStepsState):
            before = {name: state[name] for name in averaged}
            averaged = optax.tree.where(optimizer_state.mini_step == 0, averaged, before)
        state |= averaged
    return state, {"loss": value}


def predict_step(
    variables: Tree, batch: dict[str, Array], *, network: nn.Module, precision: str = "float32"
) -> Tree:
    """The network's named outputs, the classes' `probabilities`, and `score`.

    That is the probability of acceptance, or the predicted number.
    """
    with matmul_precision(precision):  # by default not that of training, so that all devices agree
        outputs: Any = network.apply(variables, batch)
    logits = outputs["logits"]
    probabilities = jax.nn.softmax(logits)
    score = probabilities[:, 1] if logits.shape[-1] == 2 else logits[:, 0]
    return {**outputs, "probabilities": probabilities, "score": score}


def gradient_step(
    loss: Callable[[Tree], tuple[Array, Tree]],
    params: Tree,
    optimizer_state: Tree,
    optimizer: optax.GradientTransformation,
    weights: Array,
    axis: str | None,
) -> tuple[Tree, Tree, tuple[Array, Array], Tree]:
    """One update on the mean, over all devices, of the losses [N] times their `weights` [N].

    Padding has weight 0. Returns the new parameters and optimizer state, the loss as
    (sum, weight), and whatever else `loss` returned.
    """

    def weighted_sum(params: Tree) -> tuple[Array, Tree]:
        losses, extra = loss(params)
        return (weights * losses).sum(), extra

    (value, extra), grads = jax.value_and_grad(weighted_sum, has_aux=True)(params)
    value, weight, grads = sum_across_devices((value, weights.sum(), grads), axis)
    grads = jax.tree.map(lambda grad: grad / weight, grads)
    updates, optimizer_state = optimizer.update(grads, optimizer_state, params)
    return optax.apply_updates(params, updates), optimizer_state, (value, weight), extra


def exponential_moving_average(average: Tree, latest: Tree, steps: Array, decay: float) -> Tree:
    """An exponential moving average of the weights.

    It follows them more closely at first. Otherwise a short training would end with an average
    that is mostly the initial weights.
    """
    return optax.incremental_update(latest, average, jnp.maximum(1 - decay, 9 / (10 + steps)))


def normalise_pixels(pixels: Array) -> Array:
    """Scales pixels from 0 to 255 into the range from -1 to 1."""
    return pixels / 127.5 - 1
