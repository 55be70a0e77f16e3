"""The classifier of Deep Paper Gestalt: a ResNet on a grid of a paper's pages."""

import functools
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from gestalt_jax import files
from gestalt_jax.data import batches
from gestalt_jax.data.examples import Dataset, Example, Examples
from gestalt_jax.data.page_grids import GridPreprocessor
from gestalt_jax.errors import UserError
from gestalt_jax.models import resnet
from gestalt_jax.models.layers import Tree
from gestalt_jax.pretrained.imagenet import imagenet_weights
from gestalt_jax.reading.pdf.pages import COLUMNS, ROWS
from gestalt_jax.training import results
from gestalt_jax.training.families.network import Network, NetworkPredictor
from gestalt_jax.training.run_folder import Run

_FILE = "resnet.json"


class Pages(Network):
    title = "How it looks"

    @property
    def depth(self) -> int:
        """A run records it, so that scoring does not need the ImageNet weights."""
        if not self.folder or not (self.folder / _FILE).exists():
            return self.config.model.depth or 18
        with files.intact(self.folder / _FILE):
            return int(files.read_json(self.folder / _FILE)["depth"])

    def _imagenet_weights(self) -> dict[str, np.ndarray] | None:
        model = self.config.model
        return imagenet_weights(model.weights, model.width, model.depth)

    def check(self) -> None:
        super().check()
        self._imagenet_weights()
        preprocessor = self.preprocessor()
        if self.config.model.by_page and (
            preprocessor.width % COLUMNS or preprocessor.height % ROWS
        ):
            raise UserError(
                f"model.by_page cuts a grid into {ROWS} rows of {COLUMNS} pages, "
                f"and {preprocessor.width}×{preprocessor.height} pixels cannot be cut so"
            )

    def preprocessor(self, *, keep_short: bool = False, bodies: bool = True) -> GridPreprocessor:
        data, min_pages = self.config.data, 0 if keep_short else self.config.data.min_pages
        height = data.height or data.size
        return GridPreprocessor(data.size, height, data.renderer, data.mask, min_pages)

    def store(self, run: Run, training: Examples) -> None:
        tensors = self._imagenet_weights()
        depth = self.depth if tensors is None else resnet.depth_of(tensors)
        files.write_json(run.path / _FILE, {"depth": depth})

    def module(self, outputs: int, axis: str | None) -> nn.Module:
        model = self.config.model
        return resnet.ResNet(
            outputs, model.width, axis, model.frozen_stages, model.by_page, depth=self.depth
        )

    def collator(self, typical: Sequence[Example], size: int) -> batches.Collate:
        return functools.partial(batches.collate_grids, size)

    def pretrained(self, variables: Tree, typical: Sequence[Example]) -> Tree:
        tensors = self._imagenet_weights()
        try:
            variables = variables if tensors is None else resnet.from_torch(tensors, variables)
        except (KeyError, ValueError) as error:
            raise UserError(
                f"{self.config.model.weights} is not a ResNet-{self.depth}: {error}"
            ) from None
        if not self.config.model.fresh_statistics:
            return variables
        return {**variables, "batch_stats": self._statistics(variables, typical)}

    def _statistics(self, variables: Tree, typical: Sequence[Example]) -> Tree:
        """BatchNorm's statistics on one batch of training grids.

        ImageNet's are so far from those of pages that a running average needs dozens of steps to
        forget them, and on a small corpus that is several epochs.
        """
        few = typical[:: max(1, len(typical) // self.config.batch_size)][: self.config.batch_size]
        batch = {"sheet": np.stack([each["sheet"] for each in few]), "mask": np.ones(len(few))}
        module = self.module(0, None).clone(momentum=1.0)
        apply = functools.partial(module.apply, train=True, mutable=["batch_stats"])
        return jax.jit(apply)(variables, batch)[1]["batch_stats"]

    def evidence(
        self, example: Example, batch: dict[str, np.ndarray], outputs: Tree, variables: Tree
    ) -> dict[str, Any]:
        (maps,) = resnet.activation_maps(outputs["feature_map"], variables)
        return self.map_evidence(maps, outputs)

    def map_evidence(self, maps: np.ndarray, outputs: Tree) -> dict[str, Any]:
        """Of a user's classes, the predicted one is explained. `maps` is [h, w, outputs]."""
        target = int(outputs["logits"][0].argmax()) if self.config.task == "classes" else None
        return {"activation_map": resnet.class_activation_map(maps, target), "class_maps": maps}

    def illustrate(
        self, run: Run, dataset: Dataset, predictions: results.HeldOut, weights: Tree
    ) -> None:
        draw_galleries(self, run, dataset, predictions, weights)


def draw_galleries(
    network: Network, run: Run, dataset: Dataset, predictions: results.HeldOut, weights: Tree
) -> None:
    from gestalt_jax.training.families import galleries  # scoring does not need Matplotlib

    test = predictions["test"].calibrated(run.fit_scaling(predictions["validation"]))
    galleries.contact_sheets(run, dataset)
    galleries.example_pdf(run, dataset)
    explain = NetworkPredictor(run, weights, network).explainer(list(dataset.splits["test"]))
    galleries.activation_maps(run, dataset, test, explain)
    galleries.average_activation_maps(run, dataset, explain)
