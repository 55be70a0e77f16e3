"""A family whose model is a Flax module: what it must give, and how it trains and scores."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from ml_collections import ConfigDict

from gestalt_jax.data.batches import Collate
from gestalt_jax.data.examples import Dataset, Example, Examples, Pooled
from gestalt_jax.errors import Unreadable
from gestalt_jax.evaluation import calibration
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.models.layers import Tree
from gestalt_jax.paper import Paper
from gestalt_jax.training import checkpoints, devices, results, run_folder, steps
from gestalt_jax.training.batcher import DeviceBatcher, device_sharding
from gestalt_jax.training.families import base, linear
from gestalt_jax.training.run_folder import Run

_TYPICAL_PAPERS = 2000  # a sample of the training papers, which decides the batches' shapes


class Network(base.Family):
    """A subclass must give `preprocessor`, `module` and `collator`."""

    # Whether a regression's output starts at the mean label. The papers' networks start at zero.
    starts_at_mean = False

    @abc.abstractmethod
    def module(self, outputs: int, axis: str | None) -> nn.Module:
        """The module with `outputs` logits. It shares batch statistics along the device `axis`."""

    @abc.abstractmethod
    def collator(self, typical: Sequence[Example], size: int) -> Collate:
        """Makes batches of `size` papers for each device, in shapes that suit `typical` papers."""

    def store(self, run: Run, training: Examples) -> None:
        """Before training, writes what the run needs besides weights, such as a vocabulary."""

    def pretrained(self, variables: Tree, typical: Sequence[Example]) -> Tree:
        """Puts pretrained weights, and statistics of the training papers, into new variables."""
        return variables

    def as_trained_on(self, training: Examples, epoch: int) -> Examples | Sequence[Example]:
        """The examples as this epoch shows them, if it augments them."""
        return training

    def is_frozen(self, epoch: int) -> bool:
        """Whether this epoch trains `module.clone(frozen=True)`."""
        return False

    def illustrate(self, run: Run, dataset: Dataset, test: Predictions, weights: Tree) -> None:
        """After training, adds this family's own pictures to the run."""

    def evidence(
        self, example: Example, batch: dict[str, np.ndarray], outputs: Tree, variables: Tree
    ) -> dict[str, Any]:
        """See `Predictor.evidence`. The batch and the module's outputs hold this paper alone."""
        return {}

    def unknown_share(self, example: Example) -> float:
        """The share of the paper's words that the network has no embedding for."""
        return 0.0

    def train(self, run: Run, dataset: Dataset) -> None:
        # Scoring does not need the loop, nor Grain and TensorBoard with it.
        from gestalt_jax.training import loop
        from gestalt_jax.training.families import network_training

        config, training = run.config, training_split(run.config, dataset)
        if devices.is_writer():
            self.store(run, training)
        devices.wait_for_all("stored")
        stride = max(1, len(training) // _TYPICAL_PAPERS)
        typical = [training[index] for index in range(0, len(training), stride)]
        batcher = self.batcher(run.task.outputs, typical, config.batch_size)
        module = self.module(run.task.outputs, devices.axis_name())
        variables = self._initial_variables(run, typical)
        shown, own_batcher = self.as_trained_on(training, 0), batcher
        if shown is not training:  # so its batches have other shapes
            few = [shown[index] for index in range(0, len(training), stride)]
            own_batcher = self.batcher(run.task.outputs, few, config.batch_size)
        feed = network_training.Feed(training, self.as_trained_on, own_batcher)
        plan, state = network_training.set_up(
            config, dataset, module, variables, batcher, self.is_frozen, feed
        )
        progress = loop.run_epochs(
            plan, state, run.path, seed=config.seed, checkpoint_steps=config.checkpoint_steps
        )
        best = checkpoints.restore_best(run.path)
        score = functools.partial(batcher.scores, best, output=run.task.network_output)
        predictions = results.predict(dataset, score)
        also = results.predict(dataset.also, score, predictions) if dataset.also else None
        if devices.is_writer():
            scaling = run_folder.fit_scaling(config, run.dataset, predictions["validation"])
            self.illustrate(run, dataset, predictions["test"].calibrated(scaling), best)
            results.finish(run, predictions, results.record_training(run, progress), also)

    def load(self, run: Run) -> "NetworkPredictor":
        return NetworkPredictor(run, checkpoints.restore_best(run.path), self)

    def batcher(self, outputs: int, typical: Sequence[Example], size: int) -> DeviceBatcher:
        """For batches of `size` papers over all devices."""
        sharding = device_sharding(size)
        collate = self.collator(typical, sharding.per_device)
        return DeviceBatcher(self.module(outputs, None), collate, sharding)

    def _initial_variables(self, run: Run, typical: Sequence[Example]) -> Tree:
        config, task = run.config, run.task
        key, batch = jax.random.key(config.seed), single_paper_batch(self, typical[0])
        variables = devices.run_once(self.module(task.outputs, None).init, key, batch)
        if head := variables["params"].get("head"):
            if config.start_at_baseline:
                balanced = task.has_classes and config.balance != "none"
                mean = np.atleast_1d(0.5 if balanced else run.dataset["training_mean"])
                head["kernel"] *= 0
                if not (balanced and task.classes):
                    head["bias"] = head["bias"].at[-len(mean) :].set(task.to_linear(mean))
            elif task.starts_at_mean or (self.starts_at_mean and not task.has_classes):
                head["bias"] += run.dataset["training_mean"]
        return self.pretrained(variables, typical)


def single_paper_batch(
    network: Network, example: Example, collate: Collate | None = None
) -> dict[str, np.ndarray]:
    return one_device_batch(network, [example], collate)


def one_device_batch(
    network: Network, examples: Sequence[Example], collate: Collate | None = None
) -> dict[str, np.ndarray]:
    """Without the device axis. By default its shape fits the papers."""
    batch = (collate or network.collator(examples, len(examples)))([examples], slice(None))
    return {name: array[0] for name, array in batch.items()}


class NetworkPredictor(base.Predictor):
    precision = "float32"  # of its scores and vectors

    def __init__(self, run: Run, variables: Tree, network: Network) -> None:
        super().__init__(run, network.scoring_preprocessor(run))
        self.network, self.variables = network, jax.device_put(variables)
        self.task, self.module = run.task, network.module(run.task.outputs, None)
        self._predict = jax.jit(functools.partial(steps.predict_step, network=self.module))
        self._batcher: DeviceBatcher | None = None

    def scores(self, examples: Sequence[Example]) -> np.ndarray:
        return self._output(self.task.network_output, examples)

    def vectors(self, examples: Sequence[Example]) -> np.ndarray:
        return self._output("features", examples).astype(np.float32)

    def _output(self, name: str, examples: Sequence[Example]) -> np.ndarray:
        size = min(self.config.batch_size, len(examples))
        if self._batcher is None or self._batcher.sharding.batch_size < size:
            self._batcher = self.network.batcher(self.task.outputs, examples, size)
        return self._batcher.scores(self.variables, examples, name, self.precision)

    def unknown_share(self, example: Example) -> float:
        return self.network.unknown_share(example)

    def evidence(self, paper: Paper, example: Example) -> dict[str, Any]:
        found = self.explain(example)
        found.pop("class_maps", None)
        if "activation_map" in found:
            from gestalt_jax.training.families import (
                preprocessors,  # text networks need no PDF renderer
            )

            (sharp,) = preprocessors.display_preprocessor(self.config)([paper])
            found["sheet"] = (example if isinstance(sharp, Unreadable) else sharp)["sheet"]
        return found

    def explain(self, example: Example, collate: Collate | None = None) -> dict[str, Any]:
        """The attention or the class activation map of one paper."""
        batch = single_paper_batch(self.network, example, collate)
        outputs, variables = jax.device_get((self._predict(self.variables, batch), self.variables))
        return self.network.evidence(example, batch, outputs, variables)

    def explainer(self, typical: Sequence[Example]) -> Callable[[Example], dict[str, Any]]:
        """`explain` for many papers. They share a few shapes, since each must be compiled."""
        return functools.partial(self.explain, collate=self.network.collator(typical, 1))


def training_split(config: ConfigDict, dataset: Dataset) -> Examples:
    """Its labels are log odds: those of the base rate, plus each paper's standing."""
    decided = dataset.splits["train"]
    if not dataset.also:
        return decided
    papers = Pooled([decided, dataset.also.splits["train"].without(set(decided.ids), "")])
    standings = linear.standings(config, dataset, ["train"])
    base = calibration.log_odds(decided.labels.mean())
    papers.labels = base + np.array([each.standing for each in standings])
    papers.weights = np.where([e.is_also_only for e in standings], config.also_only_weight, 1.0)
    return papers
