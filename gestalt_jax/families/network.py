"""What the neural families share: their interface, their batches, and scoring with them."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import jax
import numpy as np

from gestalt_jax import families
from gestalt_jax.data.batching.batches import Batch, Collate, Sharding
from gestalt_jax.data.store.examples import Example, Examples
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.experiment.runs import Run
from gestalt_jax.families import base
from gestalt_jax.tasks import TASKS
from gestalt_jax.training import checkpoints, parallel, supervised
from gestalt_jax.training.parallel import Tree

if TYPE_CHECKING:
    from gestalt_jax.experiment.datasets import Dataset


class Network(base.Family):
    """A family whose model is a Flax module. It must give `reader`, `module` and `collator`."""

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

    def is_frozen(self, epoch: int) -> bool:
        """Whether this epoch trains `module.clone(frozen=True)`."""
        return False

    def illustrate(self, run: Run, dataset: "Dataset", test: Predictions, weights: Tree) -> None:
        """After training, adds this family's own pictures to the run."""

    def evidence(
        self, example: Example, batch: dict[str, np.ndarray], outputs: Tree, variables: Tree
    ) -> dict[str, Any]:
        """See `Predictor.evidence`. The batch and the module's outputs hold this paper alone."""
        return {}

    def unknown_share(self, example: Example) -> float:
        """The share of the paper's words that the network has no embedding for."""
        return 0.0

    def train(self, run: Run, dataset: "Dataset") -> None:
        from gestalt_jax.families import network_training  # scoring does not need the loop

        network_training.train(run, dataset, self)

    def load(self, run: Run) -> base.Predictor:
        return base.Trained.of(self, run, Model(run, checkpoints.restore_best(run.path), self))


def open_network(run: Run) -> Network:
    return families.create(run.config, run.path)


def sharding(batch_size: int) -> Sharding:
    return Sharding(batch_size, jax.device_count(), parallel.local_devices())


def alone(
    network: Network, example: Example, collate: Collate | None = None
) -> dict[str, np.ndarray]:
    """A batch of one paper, without the device axis. By default its shape fits the paper."""
    batch = (collate or network.collator([example], 1))([[example]], slice(None))
    return {name: array[0] for name, array in batch.items()}


class Batcher:
    """Makes batches for a network on all devices, and scores with them."""

    def __init__(self, network: Network, task: str, typical: Sequence[Example], size: int) -> None:
        self.sharding = sharding(size)
        self.collate = network.collator(typical, self.sharding.per_device)
        module = network.module(TASKS[task].outputs, None)
        self._score = parallel.compile_forward(
            lambda *inputs: supervised.predict_step(*inputs, network=module)["score"]
        )

    def batch(self, examples: Examples | Sequence[Example], indices: np.ndarray) -> Batch:
        return self.sharding.collate(self.collate, examples, indices)

    def scores(self, variables: Tree, examples: Examples | Sequence[Example]) -> np.ndarray:
        groups = self.sharding.batches(np.arange(len(examples)))
        scored = [self._score(variables, self.batch(examples, group)) for group in groups]
        without_padding = [
            parallel.from_all_hosts(padded).ravel()[: len(group)]
            for padded, group in zip(scored, groups, strict=True)
        ]
        return np.concatenate(without_padding, dtype=np.float64)


class Model:
    """A network with trained weights."""

    def __init__(self, run: Run, variables: Tree, network: Network | None = None) -> None:
        self.config, self.network = run.config, network or open_network(run)
        self.variables = jax.device_put(variables)
        module = self.network.module(run.task.outputs, None)
        self._predict = jax.jit(functools.partial(supervised.predict_step, network=module))
        self._batcher: Batcher | None = None

    def scores(self, examples: Sequence[Example]) -> np.ndarray:
        size = min(self.config.batch_size, len(examples))
        if self._batcher is None or self._batcher.sharding.batch_size < size:
            self._batcher = Batcher(self.network, self.config.task, examples, size)
        return self._batcher.scores(self.variables, examples)

    def unknown_share(self, example: Example) -> float:
        return self.network.unknown_share(example)

    def explainer(self, typical: Sequence[Example]) -> Callable[[Example], dict[str, Any]]:
        """`evidence` for many papers. They share a few shapes, since each must be compiled."""
        return functools.partial(self.evidence, collate=self.network.collator(typical, 1))

    def evidence(self, example: Example, collate: Collate | None = None) -> dict[str, Any]:
        batch = alone(self.network, example, collate)
        outputs, variables = jax.device_get((self._predict(self.variables, batch), self.variables))
        return self.network.evidence(example, batch, outputs, variables)
