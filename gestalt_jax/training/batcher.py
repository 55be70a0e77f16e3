"""Batches for a network on all devices, and its scores for a whole split."""

import functools
from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import numpy as np

from gestalt_jax.data.batches import Batch, Collate, Sharding
from gestalt_jax.data.examples import Example, Examples
from gestalt_jax.errors import UserError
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
        """One of `supervised.predict_step`'s outputs, float64 [papers, ...], in their order."""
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
