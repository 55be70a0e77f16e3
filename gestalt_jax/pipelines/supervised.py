"""Trains any network that predicts acceptance or citations, and predicts with it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from gestalt_jax.data import batches
from gestalt_jax.data.examples import Example, Examples
from gestalt_jax.evaluation import metrics
from gestalt_jax.pipelines import outcomes, words
from gestalt_jax.pipelines.datasets import Dataset
from gestalt_jax.pipelines.networks import Network
from gestalt_jax.runs import Run
from gestalt_jax.training import checkpoints, loop, parallel, supervised
from gestalt_jax.training.parallel import Tree

OUTPUTS = {"accept": 2, "citations": 1}
_TYPICAL_PAPERS = 2000


def open_network(run: Run) -> Network:
    return words.Words(run.config.model.name, run.config, run.path)


def sharding(batch_size: int) -> batches.Sharding:
    return batches.Sharding(batch_size, jax.device_count(), parallel.local_devices())


class Batcher:
    """Makes batches for a network on all devices, and scores with them."""

    def __init__(self, network: Network, task: str, typical: Sequence[Example], size: int) -> None:
        self.sharding = sharding(size)
        self.collate = network.collator(typical, self.sharding.per_device)
        step = functools.partial(
            supervised.predict_step, network=network.module(OUTPUTS[task], None)
        )
        self._score = parallel.compile_forward(lambda *inputs: step(*inputs)["score"])

    def batch(self, examples: Examples | Sequence[Example], indices: np.ndarray) -> batches.Batch:
        shards = [[examples[index] for index in shard] for shard in self.sharding.split(indices)]
        return self.collate(shards, self.sharding.local)

    def scores(self, variables: Tree, examples: Examples | Sequence[Example]) -> np.ndarray:
        groups = self.sharding.batches(np.arange(len(examples)))
        scored = [self._score(variables, self.batch(examples, group)) for group in groups]
        real = [
            parallel.from_all_hosts(padded).ravel()[: len(group)]
            for padded, group in zip(scored, groups, strict=True)
        ]
        return np.concatenate(real, dtype=np.float64)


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
        weights=lambda state: state["variables"],
        evaluate=evaluate,
    )
    state = supervised.create_state(_initial_variables(config, network, training[0]), optimizer)
    progress = loop.train(
        task, state, run.path, seed=config.seed, checkpoint_steps=config.checkpoint_steps
    )
    best = checkpoints.restore_best(run.path)
    predictions = outcomes.predict(dataset, functools.partial(batcher.scores, best))
    if parallel.is_writer():
        outcomes.finish(run, predictions, outcomes.record_training(run, progress))


def _initial_variables(config: ConfigDict, network: Network, example: Example) -> Tree:
    module = network.module(OUTPUTS[config.task], None)
    variables = jax.jit(module.init)(jax.random.key(config.seed), alone(network, example))
    return network.pretrained(variables)


def alone(network: Network, example: Example) -> dict[str, Any]:
    """A batch of one paper, without the device axis."""
    batch = network.collator([example], 1)([[example]], slice(None))
    return {name: array[0] for name, array in batch.items()}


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
