"""From `model.name` to its family, and from a finished run to its predictor."""

import functools
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ml_collections import ConfigDict

from gestalt_jax.errors import UserError
from gestalt_jax.training import settings

if TYPE_CHECKING:
    from gestalt_jax.training.families.base import Predictor
    from gestalt_jax.training.run_folder import Run

# Each class is imported when it is used, since most need JAX.
FAMILIES = {
    "tfidf": "gestalt_jax.training.families.ngram:TfidfBaseline",
    "ngram": "gestalt_jax.training.families.ngram:Ngram",
    "whole": "gestalt_jax.training.families.whole:Whole",
    "awe": "gestalt_jax.training.families.words:Words",
    "bilstm": "gestalt_jax.training.families.words:Words",
    "han": "gestalt_jax.training.families.words:Words",
    "resnet18": "gestalt_jax.training.families.pages:Pages",
    "encoder": "gestalt_jax.training.families.encoder:Encoder",
    "joint": "gestalt_jax.training.families.joint:Joint",
    "structure": "gestalt_jax.training.families.structure:Structure",
    "custom": "gestalt_jax.training.families.custom:Custom",
}
# These families draw pages, and score nothing.
GANS = {
    "progan": "gestalt_jax.training.families.progan:ProgressiveGan",
    "cyclegan": "gestalt_jax.training.families.cyclegan:CycleGan",
}


def create(config: ConfigDict, folder: Path | None = None, name: str | None = None) -> Any:
    """The family of this `name`, by default `config.model.name`, for a run in `folder`."""
    name = name or config.model.name
    if name == "blend":
        raise UserError("a blend is made from finished runs, with 'gestalt blend'")
    family = pkgutil.resolve_name((FAMILIES | GANS)[name])(config, folder, name)
    if config.task == "classes" and family.learns_one_number:
        from gestalt_jax.training.families.ensembles import OneAgainstRest

        return OneAgainstRest(family)
    return family


def open_predictor(run: "Run", precision: str = "") -> "Predictor":
    """A `precision` takes the place of float32 in a network, and of the run's in frozen layers."""
    from gestalt_jax.training.families import probe
    from gestalt_jax.training.families.ensembles import BlendPredictor, FoldedPredictor

    if precision not in ("", *settings.PRECISIONS):
        raise UserError(f"the precision must be one of {', '.join(settings.PRECISIONS)}")
    name, config = run.config.model.name, run.config
    open_member = functools.partial(open_predictor, precision=precision)
    if name == "blend":
        return BlendPredictor(run, open_member)
    if name not in FAMILIES:
        raise UserError(f"{run.path} is a {name} run, which cannot score papers")
    if settings.is_folded(run.config):
        return FoldedPredictor(run, open_member)
    if precision and "frozen_precision" in config:
        config = settings.with_values(config, {"frozen_precision": precision})
    family = create(config, run.path)
    if family.uses_devices:
        from gestalt_jax.training import devices  # it imports JAX

        devices.require_named_platform()
    probe.check(run, predictor := family.load(run))
    if precision:
        predictor.precision = precision
    return predictor


def title(run: "Run") -> str:
    """The run's heading in a report."""
    is_blend = run.config.model.name == "blend"
    return "Several models together" if is_blend else create(run.config, run.path).title
