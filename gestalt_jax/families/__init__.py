"""The kinds of model. Each family says how it reads, trains, is stored, scores and explains.

To add one, write a file with a subclass of `base.Family` or `network.Network`, and list it here.
"""

import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ml_collections import ConfigDict

from gestalt_jax.errors import UserError

if TYPE_CHECKING:
    from gestalt_jax.experiment.runs import Run
    from gestalt_jax.families.base import Predictor

# From `model.name` to its class. The classes are imported on use, since most need JAX.
FAMILIES = {
    "tfidf": "gestalt_jax.families.tfidf:Tfidf",
    "ngram": "gestalt_jax.families.ngram:Ngram",
    "awe": "gestalt_jax.families.words:Words",
    "bilstm": "gestalt_jax.families.words:Words",
    "han": "gestalt_jax.families.words:Words",
    "resnet18": "gestalt_jax.families.pages:Pages",
    "encoder": "gestalt_jax.families.encoder:Encoder",
    "joint": "gestalt_jax.families.joint:Joint",
    "structure": "gestalt_jax.families.structure:Structure",
    "custom": "gestalt_jax.families.custom:Custom",
    "blend": "gestalt_jax.families.blend:Blend",
}
# These are read for and trained in the same way, but they draw pages and score nothing.
GANS = {
    "progan": "gestalt_jax.generative.progan:ProgressiveGan",
    "cyclegan": "gestalt_jax.generative.cyclegan:CycleGan",
}


def create(config: ConfigDict, folder: Path | None = None, name: str | None = None) -> Any:
    """The family or GAN of this `name`, by default `config.model.name`, for a run in `folder`."""
    name = name or config.model.name
    return pkgutil.resolve_name((FAMILIES | GANS)[name])(config, folder, name)


def open_predictor(run: "Run") -> "Predictor":
    if run.config.model.name not in FAMILIES:
        raise UserError(f"{run.path} is a {run.config.model.name} run, which cannot score papers")
    if run.config.get("folds"):
        from gestalt_jax.families.folded import Folded  # which opens each fold with this function

        return Folded(run)
    return create(run.config, run.path).load(run)
