"""Trains any neural family on any task."""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from gestalt_jax.data.batching import batches
from gestalt_jax.data.store.examples import Example, Examples
from gestalt_jax.evaluation import cohorts
from gestalt_jax.experiment import outcomes
from gestalt_jax.experiment.datasets import Dataset
from gestalt_jax.experiment.runs import Run
from gestalt_jax.families.network import Batcher, Network, alone, open_network
from gestalt_jax.tasks import TASKS
from gestalt_jax.training import checkpoints, loop, parallel, supervised
from gestalt_jax.training.parallel import Tree

_TYPICAL_PAPERS = 2000


def train(run: Run, dataset: Dataset, network: Network | None = None) -> None:
    config, training = run.config, dataset.splits["train"]
    network = network or open_network(run)
    if parallel.is_writer():
        network.store(run, training)
    parallel.wait_for_all("stored")
    stride = max(1, len(training) // _TYPICAL_PAPERS)
    typical = [training[index] for index in range(0, len(training), stride)]
    batcher = Batcher(network, config.task, typical, config.batch_size)

    steps = len(batcher.sharding.batches(_order(config, training, 0)))
    optimizer = _optimizer(config, steps)

    @functools.cache
    def update(frozen: bool) -> Callable:
        module = network.module(run.task.outputs, parallel.axis_name())
        step = functools.partial(
            supervised.train_step,
            network=module.clone(frozen=True) if frozen else module,
            optimizer=optimizer,
            loss=supervised.LOSSES[run.task.loss_name(config.regression_loss)],
            average_decay=config.average_decay,
        )
        return parallel.compile_step(step, config.get("precision", "float32"))

    def epoch(index: int) -> loop.Epoch:
        return _epoch(config, training, batcher, update(network.is_frozen(index)), index)

    def evaluate(variables: Tree, epoch: int) -> loop.Evaluation:
        validation = dataset.splits["validation"]
        scores = batcher.scores(variables, validation)
        measured = run.task.measure(validation.labels, scores, dataset.cohorts("validation"))
        named = {f"validation_{name}": value for name, value in measured.items()}
        return loop.Evaluation(named, run.task.selection_score(config.select, measured))

    patience = config.get("patience", 0)
    task = loop.Task(config.epochs, epoch, supervised.evaluated_variables, evaluate, patience)
    variables = _initial_variables(run, network, typical)
    state = supervised.create_state(variables, optimizer, config.average_decay > 0)
    progress = loop.train(
        task, state, run.path, seed=config.seed, checkpoint_steps=config.checkpoint_steps
    )
    best = checkpoints.restore_best(run.path)
    predictions = outcomes.predict(dataset, functools.partial(batcher.scores, best))
    if parallel.is_writer():
        network.illustrate(run, dataset, predictions["test"], best)
        outcomes.finish(run, predictions, outcomes.record_training(run, progress))


def _optimizer(config: ConfigDict, steps_per_epoch: int) -> optax.GradientTransformation:
    rate, decay_steps = config.learning_rate, config.decay_epochs * steps_per_epoch
    warmup_steps = round(config.get("warmup_epochs", 0) * steps_per_epoch)
    optimizer = supervised.make_optimizer(
        config.optimizer, rate, decay_steps, warmup_steps, config.get("clip_norm", 0)
    )
    if "pretrained_learning_rate" not in config:
        return optimizer
    return supervised.gentler_on_pretrained(optimizer, config.pretrained_learning_rate / rate)


def _initial_variables(run: Run, network: Network, typical: Sequence[Example]) -> Tree:
    config = run.config
    module = network.module(run.task.outputs, None)
    key, batch = jax.random.key(config.seed), alone(network, typical[0])
    variables = parallel.run_once(module.init, key, batch)
    at_mean = run.task.starts_at_mean or (network.starts_at_mean and not run.task.has_classes)
    if head := variables["params"].get("head"):
        if config.get("start_at_baseline"):
            balanced = run.task.has_classes and config.balance != "none"
            mean = 0.5 if balanced else run.dataset["training_mean"]
            head["kernel"] *= 0
            head["bias"] = head["bias"].at[-1].set(run.task.to_linear(np.array(mean)))
        elif at_mean:
            head["bias"] += run.dataset["training_mean"]
    return network.pretrained(variables, typical)


def _order(config: ConfigDict, training: Examples, epoch: int) -> np.ndarray:
    resample = TASKS[config.task].has_classes and config.balance == "resample"
    return batches.epoch_order(training.labels, config.seed, epoch, resample=resample)


def _epoch(
    config: ConfigDict, training: Examples, batcher: Batcher, update: Callable, epoch: int
) -> loop.Epoch:
    groups = batcher.sharding.batches(_order(config, training, epoch))
    weights = training.weights * cohorts.recency(training.cohorts, config.get("yearly_weight", 1))
    if TASKS[config.task].has_classes and config.balance == "weight":
        classes = training.labels.astype(int)
        weights = weights * weights.sum() / (2 * np.bincount(classes, weights)[classes])

    def batch(step: int) -> batches.Batch:
        return batcher.batch(training, groups[step]) | {
            "label": batcher.sharding.gather(training.labels, groups[step]),
            "weight": batcher.sharding.gather(weights, groups[step]),
        }

    return loop.Epoch(len(groups), batch, update)
