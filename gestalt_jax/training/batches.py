"""A network's batches on all devices: those of each epoch, and those that score a split."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import numpy as np

from gestalt_jax.data.batches import Batch, Collate, Sharding, epoch_order
from gestalt_jax.data.examples import Example, Examples
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import cohorts, metrics
from gestalt_jax.models.layers import Tree
from gestalt_jax.training import devices, steps


def device_sharding(batch_size: int) -> Sharding:
    return Sharding(batch_size, jax.device_count(), devices.local_devices())


def _compiled_output(module: nn.Module, name: str, precision: str) -> Callable[[Tree, Batch], Tree]:
    def forward(variables: Tree, batch: Tree) -> Tree:
        outputs = steps.predict_step(variables, batch, network=module, precision=precision)
        if name not in outputs:
            raise UserError(
                f"the module gives no '{name}'; return them in a dict with its 'logits'"
            )
        return outputs[name]

    return devices.compile_forward(forward)


class DeviceBatcher:
    def __init__(self, module: nn.Module, collate: Collate, sharding: Sharding) -> None:
        self.collate, self.sharding = collate, sharding
        self._forward = functools.cache(functools.partial(_compiled_output, module))

    def batch(self, examples: Examples | Sequence[Example], indices: np.ndarray) -> Batch:
        """Each array is [this host's devices, papers per device, ...]."""
        return self.sharding.collate(self.collate, examples, indices)

    def scores(
        self,
        variables: Tree,
        examples: Examples | Sequence[Example],
        output: str = "score",
        precision: str = "float32",
    ) -> np.ndarray:
        """One of `steps.predict_step`'s outputs, float64 [papers, ...], in their order."""
        groups = self.sharding.batches(np.arange(len(examples)))
        scored = [
            self._forward(output, precision)(variables, self.batch(examples, group))
            for group in groups
        ]
        without_padding = [
            np.concatenate(devices.from_all_hosts(padded))[: len(group)]
            for padded, group in zip(scored, groups, strict=True)
        ]
        return np.concatenate(without_padding, dtype=np.float64)


@dataclasses.dataclass(frozen=True)
class Sampling:
    """The config's keys of these names, which say how much each paper counts in an epoch."""

    seed: int
    balance: str  # of the classes: "resample", "weight" or "none"
    yearly_weight: float  # a paper's weight falls by this factor for each year of its cohort's age


@dataclasses.dataclass(frozen=True)
class TrainingBatches:
    """A batch depends only on its epoch and its step, so a resumed run repeats it."""

    papers: Examples
    augmented: Callable[[int], Examples | Sequence[Example]]  # the papers as an epoch shows them
    batcher: DeviceBatcher
    sampling: Sampling

    @functools.cached_property
    def steps_per_epoch(self) -> int:
        return len(self._groups(0))

    def batches(self, epoch: int) -> Callable[[int], Batch]:
        """The function from a step of this epoch to its batch, with `label` and `weight`."""
        shown, groups, labels = self.augmented(epoch), self._groups(epoch), self.papers.labels
        recency = cohorts.recency(self.papers.cohorts, self.sampling.yearly_weight)
        weights = self.papers.weights * recency
        if self.sampling.balance == "weight":
            weights = metrics.balanced(labels, weights)

        def batch(step: int) -> Batch:
            return self.batcher.batch(shown, groups[step]) | {
                "label": self.batcher.sharding.gather(labels, groups[step]),
                "weight": self.batcher.sharding.gather(weights, groups[step]),
            }

        return batch

    def _groups(self, epoch: int) -> list[np.ndarray]:
        seed, resample = self.sampling.seed, self.sampling.balance == "resample"
        order = epoch_order(self.papers.labels, seed, epoch, resample=resample)
        return self.batcher.sharding.batches(order)
