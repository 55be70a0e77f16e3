"""Trains any network that predicts acceptance or citations."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from ml_collections import ConfigDict

from gestalt_jax.data import batches
from gestalt_jax.data.examples import Example, Examples
from gestalt_jax.evaluation import metrics
from gestalt_jax.pipelines import galleries, outcomes, words
from gestalt_jax.pipelines.datasets import Dataset
from gestalt_jax.pipelines.networks import OUTPUTS, Batcher, Model, Network, alone, open_network
from gestalt_jax.runs import Run
from gestalt_jax.training import checkpoints, loop, parallel, supervised
from gestalt_jax.training.parallel import Tree

_TYPICAL_PAPERS = 2000


def train(run: Run, dataset: Dataset) -> None:
    config, training = run.config, dataset.splits["train"]
    if parallel.is_writer() and "vocabulary_size" in config.data:
        words.write_vocabulary(config, training, run.path)
    parallel.wait_for_all("vocabulary")
    network = open_network(run)
    stride = max(1, len(training) // _TYPICAL_PAPERS)
    typical = [training[index] for index in range(0, len(training), stride)]
    batcher = Batcher(network, config.task, typical, config.batch_size)

    steps = len(batcher.sharding.batches(_order(config, training, 0)))
    optimizer = supervised.make_optimizer(
        config.optimizer, config.learning_rate, config.decay_epochs * steps
    )
    loss = "cross_entropy" if config.task == "accept" else config.regression_loss
    step = functools.partial(
        supervised.train_step,
        network=network.module(OUTPUTS[config.task], parallel.axis_name()),
        optimizer=optimizer,
        loss=supervised.LOSSES[loss],
        average_decay=config.average_decay,
    )
    update = parallel.compile_step(step)

    def evaluate(variables: Tree, epoch: int) -> loop.Evaluation:
        validation = dataset.splits["validation"]
        scores = batcher.scores(variables, validation)
        measured = metrics.measure(config.task, validation.labels, scores)
        named = {f"validation_{name}": value for name, value in measured.items()}
        return loop.Evaluation(named, metrics.merit(config.task, config.select, measured))

    task = loop.Task(
        epochs=config.epochs,
        epoch=functools.partial(_epoch, config, training, batcher, update),
        weights=supervised.evaluated_variables,
        evaluate=evaluate,
    )
    variables = _initial_variables(config, network, training[0])
    state = supervised.create_state(variables, optimizer, config.average_decay > 0)
    progress = loop.train(
        task, state, run.path, seed=config.seed, checkpoint_steps=config.checkpoint_steps
    )
    best = checkpoints.restore_best(run.path)
    predictions = outcomes.predict(dataset, functools.partial(batcher.scores, best))
    if parallel.is_writer():
        if config.model.name == "resnet18":
            galleries.contact_sheets(run, dataset)
            galleries.example_pdf(run, dataset)
            galleries.activation_maps(run, dataset, predictions["test"], Model(run, best).evidence)
        outcomes.finish(run, predictions, outcomes.record_training(run, progress))


def _initial_variables(config: ConfigDict, network: Network, example: Example) -> Tree:
    module = network.module(OUTPUTS[config.task], None)
    variables = jax.jit(module.init)(jax.random.key(config.seed), alone(network, example))
    return network.pretrained(variables)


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
