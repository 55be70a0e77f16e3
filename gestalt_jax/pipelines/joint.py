"""A text network and the page network as one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import numpy as np

from gestalt_jax.data import batches
from gestalt_jax.data.examples import Example
from gestalt_jax.models import joint
from gestalt_jax.pipelines import sheets
from gestalt_jax.training.parallel import Tree

if TYPE_CHECKING:
    from gestalt_jax.pipelines.networks import Network


class Joint:
    def __init__(self, text: "Network", image: "Network") -> None:
        self.text, self.image = text, image

    def module(self, outputs: int, axis: str | None) -> nn.Module:
        return joint.Joint(self.text.module(0, axis), self.image.module(0, axis), outputs)

    def collator(self, typical: Sequence[Example], size: int) -> batches.Collate:
        text, image = (half.collator(typical, size) for half in (self.text, self.image))
        return lambda shards, local: text(shards, local) | image(shards, local)

    def pretrained(self, variables: Tree, typical: Sequence[Example]) -> Tree:
        variables = {kind: dict(halves) for kind, halves in variables.items()}
        for name, half in (("text", self.text), ("pretrained_image", self.image)):
            own = {kind: halves[name] for kind, halves in variables.items() if name in halves}
            for kind, loaded in half.pretrained(own, typical).items():
                variables[kind][name] = loaded
        return variables

    def evidence(
        self, example: Example, batch: dict[str, np.ndarray], outputs: Tree, variables: Tree
    ) -> dict[str, Any]:
        (feature_map,), (features,) = outputs["feature_map"], outputs["features"]
        maps = feature_map @ joint.image_head(features, variables, feature_map.shape[-1])
        found = self.text.evidence(example, batch, outputs, variables)
        return found | {"activation_map": sheets.pull(maps)}

    def unknown_share(self, example: Example) -> float:
        return self.text.unknown_share(example)
