"""What supervised training and scoring need to know about a kind of network."""

from collections.abc import Sequence
from typing import Any, Protocol

import flax.linen as nn
import numpy as np

from gestalt_jax.data.batches import Collate
from gestalt_jax.data.examples import Example
from gestalt_jax.training.parallel import Tree


class Network(Protocol):
    def module(self, outputs: int, axis: str | None) -> nn.Module:
        """With `outputs` logits, sharing any batch statistics along the device `axis`."""

    def collator(self, typical: Sequence[Example], size: int) -> Collate:
        """Batches `size` papers on each device, in shapes that suit the `typical` ones."""

    def pretrained(self, variables: Tree) -> Tree:
        """Fresh variables with the pretrained ones put in."""

    def evidence(
        self, example: Example, batch: dict[str, np.ndarray], outputs: Tree, variables: Tree
    ) -> dict[str, Any]:
        """What the network attended to, from a batch of this paper alone."""
