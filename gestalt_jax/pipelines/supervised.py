"""Trains any network that predicts acceptance or citations."""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from gestalt_jax.config import parts
from gestalt_jax.data import batches
from gestalt_jax.data.examples import Example, Examples
from gestalt_jax.evaluation import metrics
from gestalt_jax.pipelines import berts, galleries, outcomes, words
from gestalt_jax.pipelines.datasets import Dataset
from gestalt_jax.pipelines.networks import OUTPUTS, Batcher, Model, Network, alone, open_network
from gestalt_jax.runs import Run
from gestalt_jax.training import checkpoints, loop, parallel, supervised
from gestalt_jax.training.parallel import Tree

_TYPICAL_PAPERS = 2000


def train(run: Run, dataset: Dataset) -> None:
    config, training = run.config, dataset.splits["train"]
    if parallel.is_writer():
        _store_text_model(run, training)
    parallel.wait_for_all("text model")
    network = open_network(run)
    stride = max(1, len(training) // _TYPICAL_PAPERS)
    typical = [training[index] for index in range(0, len(training), stride)]
    batcher = Batcher(network, config.task, typical, config.batch_size)

    steps = len(batcher.sharding.batches(_order(config, training, 0)))
    optimizer = _optimizer(config, steps)
    loss = "cross_entropy" if config.task == "accept" else config.regression_loss

    @functools.cache
    def update(frozen: bool) -> Callable:
        module = network.module(OUTPUTS[config.task], parallel.axis_name())
        step = functools.partial(
            supervised.train_step,
            network=module.clone(frozen=True) if frozen else module,
            optimizer=optimizer,
            loss=supervised.LOSSES[loss],
            average_decay=config.average_decay,
        )
        return parallel.compile_step(step)

    def epoch(index: int) -> loop.Epoch:
        frozen = config.model.name == "joint" and index < config.frozen_epochs
        return _epoch(config, training, batcher, update(frozen), index)

    def evaluate(variables: Tree, epoch: int) -> loop.Evaluation:
        validation = dataset.splits["validation"]
        scores = batcher.scores(variables, validation)
        measured = metrics.measure(config.task, validation.labels, scores)
        named = {f"validation_{name}": value for name, value in measured.items()}
        return loop.Evaluation(named, metrics.merit(config.task, config.select, measured))

    task = loop.Task(config.epochs, epoch, supervised.evaluated_variables, evaluate)
    variables = _initial_variables(run, network, typical)
    state = supervised.create_state(variables, optimizer, config.average_decay > 0)
    progress = loop.train(
        task, state, run.path, seed=config.seed, checkpoint_steps=config.checkpoint_steps
    )
    best = checkpoints.restore_best(run.path)
    predictions = outcomes.predict(dataset, functools.partial(batcher.scores, best))
    if parallel.is_writer():
        if "resnet18" in parts(config):
            galleries.contact_sheets(run, dataset)
            galleries.example_pdf(run, dataset)
            galleries.activation_maps(run, dataset, predictions["test"], Model(run, best).evidence)
        outcomes.finish(run, predictions, outcomes.record_training(run, progress))


def _store_text_model(run: Run, training: Examples) -> None:
    if "encoder" in parts(run.config):
        berts.for_config(run.config, run.path).save(run.path)
    elif words.is_used(run.config):
        words.write_vocabulary(run.config, training, run.path)


def _optimizer(config: ConfigDict, steps_per_epoch: int) -> optax.GradientTransformation:
    rate, decay_steps = config.learning_rate, config.decay_epochs * steps_per_epoch
    optimizer = supervised.make_optimizer(config.optimizer, rate, decay_steps)
    if "pretrained_learning_rate" not in config:
        return optimizer
    return supervised.gentler_on_pretrained(optimizer, config.pretrained_learning_rate / rate)


def _initial_variables(run: Run, network: Network, typical: Sequence[Example]) -> Tree:
    config = run.config
    module = network.module(OUTPUTS[config.task], None)
    key, batch = jax.random.key(config.seed), alone(network, typical[0])
    variables = parallel.run_once(module.init, key, batch)
    # The papers' networks start with zero biases. Ours need not spend steps on finding the mean.
    if config.task == "citations" and config.model.name in ("encoder", "joint"):
        variables["params"]["head"]["bias"] += run.dataset["training_mean"]
    return network.pretrained(variables, typical)


def _order(config: ConfigDict, training: Examples, epoch: int) -> np.ndarray:
    resample = config.task == "accept" and config.balance == "resample"
    return batches.epoch_order(training.labels, config.seed, epoch, resample=resample)


def _epoch(
    config: ConfigDict, training: Examples, batcher: Batcher, update: Callable, epoch: int
) -> loop.Epoch:
    groups = batcher.sharding.batches(_order(config, training, epoch))
    weights = np.ones(len(training))
    if config.task == "accept" and config.balance == "weight":
        classes = training.labels.astype(int)
        weights = len(classes) / (2 * np.bincount(classes)[classes])

    def batch(step: int) -> batches.Batch:
        return batcher.batch(training, groups[step]) | {
            "label": batcher.sharding.gather(training.labels, groups[step]),
            "weight": batcher.sharding.gather(weights, groups[step]),
        }

    return loop.Epoch(len(groups), batch, update)
