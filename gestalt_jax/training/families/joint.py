"""Shen et al.'s Joint model: a text network and the page network, trained as one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np
from ml_collections import ConfigDict

from gestalt_jax.data import batches
from gestalt_jax.data.examples import Both, Dataset, Example, Examples, Preprocessor
from gestalt_jax.models import joint
from gestalt_jax.models.layers import Tree
from gestalt_jax.training import results
from gestalt_jax.training.families import pages
from gestalt_jax.training.families.encoder import Encoder
from gestalt_jax.training.families.network import Network
from gestalt_jax.training.families.words import Words
from gestalt_jax.training.run_folder import Run


class Joint(Network):
    title = "How it reads and looks"
    starts_at_mean = True

    def __init__(self, config: ConfigDict, folder: Path | None = None, name: str = "") -> None:
        super().__init__(config, folder, name)
        text_family = Encoder if config.model.text == "encoder" else Words
        self.text: Network = text_family(config, folder, config.model.text)
        self.image: Network = pages.Pages(config, folder)

    def check(self) -> None:
        super().check()
        self.text.check()
        self.image.check()

    def preprocessor(self, *, keep_short: bool = False, bodies: bool = True) -> Preprocessor:
        return Both(
            self.text.preprocessor(bodies=bodies), self.image.preprocessor(keep_short=keep_short)
        )

    def store(self, run: Run, training: Examples) -> None:
        self.text.store(run, training)
        self.image.store(run, training)

    def augmented(self, training: Examples, epoch: int) -> Examples | Sequence[Example]:
        return self.text.augmented(training, epoch)

    def module(self, outputs: int, axis: str | None) -> nn.Module:
        model = self.config.model
        return joint.JointNetwork(
            self.text.module(0, axis),
            self.image.module(0, axis),
            outputs,
            normalise=model.normalise,
            dropout=model.fusion_dropout,
        )

    def collator(self, typical: Sequence[Example], size: int) -> batches.Collate:
        return batches.together(*(half.collator(typical, size) for half in (self.text, self.image)))

    def pretrained(self, variables: Tree, typical: Sequence[Example]) -> Tree:
        variables = {kind: dict(halves) for kind, halves in variables.items()}
        for name, half in (("text", self.text), ("pretrained_image", self.image)):
            own = {kind: halves[name] for kind, halves in variables.items() if name in halves}
            for kind, loaded in half.pretrained(own, typical).items():
                variables[kind][name] = loaded
        return variables

    def is_frozen(self, epoch: int) -> bool:
        return epoch < self.config.frozen_epochs

    def illustrate(
        self, run: Run, dataset: Dataset, predictions: results.HeldOut, weights: Tree
    ) -> None:
        pages.draw_galleries(self, run, dataset, predictions, weights)

    def evidence(
        self, example: Example, batch: dict[str, np.ndarray], outputs: Tree, variables: Tree
    ) -> dict[str, Any]:
        (feature_map,), (features,) = outputs["feature_map"], outputs["features"]
        maps = feature_map @ joint.image_head(features, variables, feature_map.shape[-1])
        found = self.text.evidence(example, batch, outputs, variables)
        return found | pages.Pages(self.config).map_evidence(maps, outputs)

    def unknown_share(self, example: Example) -> float:
        return self.text.unknown_share(example)
