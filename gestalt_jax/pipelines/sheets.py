"""ResNet-18 with its sheets, ImageNet weights and pictures."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np
import safetensors.numpy
from ml_collections import ConfigDict

from gestalt_jax import files
from gestalt_jax.data import batches, download
from gestalt_jax.data.examples import Example
from gestalt_jax.errors import UserError
from gestalt_jax.models import resnet
from gestalt_jax.training.parallel import Tree


def imagenet_weights(config: ConfigDict) -> dict[str, np.ndarray] | None:
    """The tensors that `model.weights` names: a hub repository, a safetensors file, or none."""
    source = config.model.weights
    if source.lower() == "none":
        return None
    if config.model.width != 64:
        raise UserError("ImageNet weights need model.width=64; or set model.weights=none")
    path = Path(source).expanduser()
    if download.is_hub_name(source):
        remedy = "set --config.model.weights to a safetensors file or to none"
        path = download.from_hub(source, ["model.safetensors"], remedy)
    path = files.existing(path / "model.safetensors" if path.is_dir() else path, "the weights file")
    try:
        tensors = safetensors.numpy.load_file(path)
    except safetensors.SafetensorError:
        raise UserError(f"{path} is not a safetensors file") from None
    blocks = {name[:8] for name in tensors if name.startswith("layer")}
    if blocks != {f"layer{stage}.{block}" for stage in "1234" for block in "01"}:
        raise UserError(f"{source} does not hold a ResNet-18 with torchvision's layer names")
    return tensors


def pull(maps: np.ndarray) -> np.ndarray:
    """One map from those of each output. For acceptance, that of "good" less that of "bad"."""
    return maps[..., 1] - maps[..., 0] if maps.shape[-1] == 2 else maps[..., 0] - maps.mean()


class Sheets:
    def __init__(self, config: ConfigDict) -> None:
        self.config = config

    def module(self, outputs: int, axis: str | None) -> nn.Module:
        return resnet.ResNet18(outputs, self.config.model.width, axis)

    def collator(self, typical: Sequence[Example], size: int) -> batches.Collate:
        return functools.partial(batches.collate_sheets, size)

    def pretrained(self, variables: Tree, typical: Sequence[Example]) -> Tree:
        tensors = imagenet_weights(self.config)
        try:
            return variables if tensors is None else resnet.from_torch(tensors, variables)
        except (KeyError, ValueError) as error:
            raise UserError(f"{self.config.model.weights} is not a ResNet-18: {error}") from None

    def evidence(
        self, example: Example, batch: dict[str, np.ndarray], outputs: Tree, variables: Tree
    ) -> dict[str, Any]:
        (maps,) = resnet.activation_maps(outputs["feature_map"], variables)
        return {"activation_map": pull(maps)}

    def unknown_share(self, example: Example) -> float:
        return 0.0
