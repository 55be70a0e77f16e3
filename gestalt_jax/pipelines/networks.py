"""A run's network, and prediction with it."""

import functools
from collections.abc import Sequence
from typing import Any, Protocol

import flax.linen as nn
import jax
import numpy as np

from gestalt_jax.config import parts
from gestalt_jax.data.batches import Batch, Collate, Sharding
from gestalt_jax.data.examples import Example, Examples
from gestalt_jax.pipelines.encoder import Encoder
from gestalt_jax.pipelines.joint import Joint
from gestalt_jax.pipelines.sheets import Sheets
from gestalt_jax.pipelines.words import Words
from gestalt_jax.runs import Run
from gestalt_jax.training import parallel, supervised
from gestalt_jax.training.parallel import Tree

OUTPUTS = {"accept": 2, "citations": 1}


class Network(Protocol):
    """What training and scoring need to know about a kind of network."""

    def module(self, outputs: int, axis: str | None) -> nn.Module:
        """With `outputs` logits, sharing any batch statistics along the device `axis`."""

    def collator(self, typical: Sequence[Example], size: int) -> Collate:
        """Batches `size` papers on each device, in shapes that suit the `typical` ones."""

    def pretrained(self, variables: Tree, typical: Sequence[Example]) -> Tree:
        """Fresh variables with the pretrained ones put in, and any set by the training papers."""

    def evidence(
        self, example: Example, batch: dict[str, np.ndarray], outputs: Tree, variables: Tree
    ) -> dict[str, Any]:
        """What the network attended to, from a batch of this paper alone."""

    def unknown_share(self, example: Example) -> float:
        """The share of the paper's words that the network has no embedding for."""


def open_network(run: Run) -> Network:
    def part(name: str) -> Network:
        if name == "resnet18":
            return Sheets(run.config)
        return Encoder(run) if name == "encoder" else Words(name, run.config, run.path)

    networks = list(map(part, parts(run.config)))
    return Joint(*networks) if len(networks) > 1 else networks[0]


def sharding(batch_size: int) -> Sharding:
    return Sharding(batch_size, jax.device_count(), parallel.local_devices())


def alone(network: Network, example: Example) -> dict[str, np.ndarray]:
    """A batch of one paper, without the device axis."""
    batch = network.collator([example], 1)([[example]], slice(None))
    return {name: array[0] for name, array in batch.items()}


class Batcher:
    """Makes batches for a network on all devices, and scores with them."""

    def __init__(self, network: Network, task: str, typical: Sequence[Example], size: int) -> None:
        self.sharding = sharding(size)
        self.collate = network.collator(typical, self.sharding.per_device)
        module = network.module(OUTPUTS[task], None)
        self._score = parallel.compile_forward(
            lambda *inputs: supervised.predict_step(*inputs, network=module)["score"]
        )

    def batch(self, examples: Examples | Sequence[Example], indices: np.ndarray) -> Batch:
        return self.sharding.collate(self.collate, examples, indices)

    def scores(self, variables: Tree, examples: Examples | Sequence[Example]) -> np.ndarray:
        groups = self.sharding.batches(np.arange(len(examples)))
        scored = [self._score(variables, self.batch(examples, group)) for group in groups]
        real = [
            parallel.from_all_hosts(padded).ravel()[: len(group)]
            for padded, group in zip(scored, groups, strict=True)
        ]
        return np.concatenate(real, dtype=np.float64)


class Model:
    """A trained network."""

    def __init__(self, run: Run, variables: Tree) -> None:
        self.config, self.network = run.config, open_network(run)
        self.variables = jax.device_put(variables)
        module = self.network.module(OUTPUTS[self.config.task], None)
        self._predict = jax.jit(functools.partial(supervised.predict_step, network=module))
        self._batcher: Batcher | None = None

    def scores(self, examples: Sequence[Example]) -> np.ndarray:
        size = min(self.config.batch_size, len(examples))
        if self._batcher is None or self._batcher.sharding.batch_size < size:
            self._batcher = Batcher(self.network, self.config.task, examples, size)
        return self._batcher.scores(self.variables, examples)

    def unknown_share(self, example: Example) -> float:
        return self.network.unknown_share(example)

    def evidence(self, example: Example) -> dict[str, Any]:
        batch = alone(self.network, example)
        outputs, variables = jax.device_get((self._predict(self.variables, batch), self.variables))
        return self.network.evidence(example, batch, outputs, variables)
