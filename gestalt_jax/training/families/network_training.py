"""From a config to a supervised network's optimizer, epochs and validation."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import flax.linen as nn
import numpy as np
import optax
from ml_collections import ConfigDict

from gestalt_jax.data import batches
from gestalt_jax.data.examples import Dataset, Example, Examples
from gestalt_jax.evaluation import cohorts, multiclass
from gestalt_jax.evaluation.tasks import TASKS
from gestalt_jax.models.layers import Tree
from gestalt_jax.training import devices, loop, optimizers, steps
from gestalt_jax.training.batcher import DeviceBatcher
from gestalt_jax.training.losses import LOSSES


class Feed(NamedTuple):
    """What the training steps get."""

    training: Examples
    as_trained_on: Callable[[Examples, int], Examples | Sequence[Example]]  # in an epoch
    batcher: DeviceBatcher


def set_up(
    config: ConfigDict,
    dataset: Dataset,
    module: nn.Module,
    variables: Tree,
    batcher: DeviceBatcher,
    is_frozen: Callable[[int], bool],
    feed: Feed,
) -> tuple[loop.Plan, Tree]:
    """What `loop.run_epochs` takes: the plan, and the initial state."""
    task = TASKS[config.task].of(dataset.summary)
    training, validation = feed.training, dataset.splits["validation"]
    optimizer = _optimizer(config, len(batcher.sharding.batches(_order(config, training, 0))))

    @functools.cache
    def compiled_step(frozen: bool) -> Callable:
        step = functools.partial(
            steps.train_step,
            network=module.clone(frozen=True) if frozen else module,
            optimizer=optimizer,
            loss=LOSSES["log_odds" if dataset.also else task.loss_name(config.regression_loss)],
            average_decay=config.average_decay,
        )
        return devices.compile_step(step, config.precision)

    def epoch(index: int) -> loop.Epoch:
        return _epoch(config, feed, compiled_step(is_frozen(index)), index)

    def validate(weights: Tree, epoch: int) -> loop.Validation:
        scores = batcher.scores(weights, validation, task.network_output)
        measured = task.measure(validation.labels, scores, dataset.cohorts("validation"))
        named = {f"validation_{name}": value for name, value in measured.items()}
        return loop.Validation(named, task.selection_score(config.select, measured))

    weights = steps.evaluated_variables
    plan = loop.Plan(config.epochs, epoch, weights, validate, config.patience)
    return plan, steps.create_state(variables, optimizer, config.average_decay > 0)


def _optimizer(config: ConfigDict, steps_per_epoch: int) -> optax.GradientTransformation:
    rate, updates = config.learning_rate, -(-steps_per_epoch // config.accumulate_steps)
    decay_steps, warmup_steps = config.decay_epochs * updates, round(config.warmup_epochs * updates)
    optimizer = optimizers.make_optimizer(
        config.optimizer, rate, decay_steps, warmup_steps, config.clip_norm, config.weight_decay
    )
    if "reference_width" in config and 0 < config.reference_width < config.model.hidden_size:
        share = config.reference_width / config.model.hidden_size
        optimizer = optimizers.scale_layer_updates(optimizer, share)
    if "pretrained_learning_rate" in config:
        share = config.pretrained_learning_rate / rate
        optimizer = optimizers.scale_pretrained_updates(optimizer, share)
    if config.accumulate_steps > 1:
        optimizer = optimizers.accumulating(optimizer, config.accumulate_steps, steps_per_epoch)
    return optimizer


def _order(config: ConfigDict, training: Examples, epoch: int) -> np.ndarray:
    resample = TASKS[config.task].has_classes and config.balance == "resample"
    return batches.epoch_order(training.labels, config.seed, epoch, resample=resample)


def _epoch(config: ConfigDict, feed: Feed, update: Callable, epoch: int) -> loop.Epoch:
    training, shown, batcher = feed.training, feed.as_trained_on(feed.training, epoch), feed.batcher
    groups = batcher.sharding.batches(_order(config, training, epoch))
    weights = training.weights * cohorts.recency(training.cohorts, config.yearly_weight)
    if TASKS[config.task].has_classes and config.balance == "weight":
        weights = multiclass.balanced(training.labels, weights)

    def batch(step: int) -> batches.Batch:
        return batcher.batch(shown, groups[step]) | {
            "label": batcher.sharding.gather(training.labels, groups[step]),
            "weight": batcher.sharding.gather(weights, groups[step]),
        }

    return loop.Epoch(len(groups), batch, update)
