"""A ResNet's ImageNet weights, from the hub or a file."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from gestalt_jax import files
from gestalt_jax.data import download
from gestalt_jax.errors import UserError
from gestalt_jax.models import resnet


def imagenet_weights(source: str, width: int, depth: int) -> dict[str, np.ndarray] | None:
    """The tensors that `model.weights` names: a hub repository, a safetensors file, or none."""
    if source.lower() == "none":
        return None
    if width != 64:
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
    if not (found := resnet.depth_of(tensors)):
        raise UserError(
            f"{source} does not hold a ResNet-18, -34 or -50 with torchvision's layer names"
        )
    if depth not in (0, found):
        raise UserError(
            f"{source} is a ResNet-{found}, and model.depth is {depth}; name other "
            f"model.weights, such as timm/resnet{depth}.tv_in1k, or none"
        )
    return tensors
