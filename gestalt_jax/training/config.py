"""Finds a config file, applies overrides to it and checks the result."""

import inspect
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from absl import flags
from ml_collections import ConfigDict

from gestalt_jax.errors import UserError
from gestalt_jax.training import migration
from gestalt_jax.training.config_checks import check_keys, hint
from gestalt_jax.training.families.registry import FAMILIES, GANS
from gestalt_jax.training.settings import PRECISIONS, PUBLISHED, flatten
from gestalt_jax.user_imports import import_file

_CHOICES: dict[str, tuple[Any, ...]] = {
    "also": ("", "rating"),
    "balance": ("none", "resample", "weight"),
    "regression_loss": ("mae", "mse"),
    "optimizer": ("adam", "adamw", "sgd"),
    "precision": PRECISIONS,
    "frozen_precision": PRECISIONS,
    "penalty": ("two_sided", "one_sided"),
    "model.text": ("awe", "bilstm", "han", "encoder"),
    "model.upsampling": ("transposed", "resize"),
    "model.depth": (0, 18, 34, 50),
    "data.tags": (0, 2, 3),
    "data.cutoff": ("characters", "sentences"),
    "data.renderer": ("pdfium", "poppler"),
    "data.mask": ("margins", "banner", "none"),
    "data.options.text": ("full", "first_paragraph"),
    "data.options.pdfs": ("none", "layout", "banner"),
}
_MAY_BE_ZERO = {
    *("seed", "tags", "min_pages", "window", "height", "folds", "shapes", "characters"),
    *(
        "identity_weight",
        "weight_decay",
        "depth",
        "encoder_dropout",
        "resamples",
        "reference_scale",
        "sampled_sentences",
        "reference_width",
    ),
    *("dropout", "fusion_dropout", "embedding_scale", "unfrozen_layers", "frozen_stages"),
    *("average_decay", "clip_norm", "decay_epochs", "frozen_epochs", "warmup_epochs", "patience"),
}
_PARSERS: dict[type, Any] = {
    bool: flags.BooleanParser(),
    int: flags.IntegerParser(),
    float: flags.FloatParser(),
}


def load_config(spec: str, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """The locked config that `spec` names, such as `han_st:accept` or `my/config.py`."""
    name, _, variant = spec.partition(":")
    path = _find(name)
    if not (get_config := getattr(import_file(path), "get_config", None)):
        raise UserError(f"{path} has no get_config function")
    if variant and not inspect.signature(get_config).parameters:
        raise UserError(f"{path} has no variants; leave out ':{variant}'")
    config = get_config(variant) if variant else get_config()
    with config.unlocked():
        config.name, config.variant = path.stem, variant.removesuffix(PUBLISHED)
    return overridden(config, overrides or {})


def overridden(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """A checked copy with these values."""
    config = migration.upgraded(config)
    for key, value in overrides.items():
        _override(config, key, value)
    config = migration.upgraded(config)
    _check(flatten(config))
    return config


def resolve(config: ConfigDict | str) -> ConfigDict:
    """Loads a config that is given by name, and checks one that a program may have changed."""
    config = overridden(config, {}) if isinstance(config, ConfigDict) else load_config(str(config))
    check_keys(config, _shipped_keys)
    return config


def _shipped() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # A wheel has the configs inside the package, and a checkout has them beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def _shipped_keys(name: str) -> set[str]:
    return set(flatten(load_config(f"{name}:accept")))


def _find(name: str) -> Path:
    shipped, path = _shipped(), Path(name).expanduser()
    if path.suffix == ".py" and path.is_file():
        return path.resolve()
    if path.stem in shipped and path.parent in (Path(), Path("configs")):
        return shipped[path.stem]
    raise UserError(f"no config '{name}'; give a .py file or one of {', '.join(shipped)}")


def _override(config: ConfigDict, key: str, value: Any) -> None:
    known = flatten(config)
    if key not in known:
        raise UserError(f"unknown config key '{key}'; {hint(key, set(known))}")
    kind = type(known[key])
    try:
        value = _PARSERS[kind].parse(value) if kind in _PARSERS else str(value)
    except (TypeError, ValueError):
        raise UserError(f"config key '{key}' takes {kind.__name__} values, not '{value}'") from None
    config.update_from_flattened_dict({key: value})


def _check(values: dict[str, Any]) -> None:
    from gestalt_jax.evaluation.tasks import TASKS  # it imports NumPy

    choices = {"task": tuple(TASKS), "model.name": (*FAMILIES, "blend", *GANS), **_CHOICES}
    if values["task"] in TASKS:
        choices["select"] = ("auto", *TASKS[values["task"]].metrics)
    own_builder = not isinstance(values["data.builder"], str)
    for key, value in values.items():
        if own_builder and key.startswith("data.options."):
            continue
        if key in choices and value not in choices[key]:
            allowed = ", ".join(map(str, choices[key]))
            raise UserError(f"config key '{key}' must be one of {allowed}, not '{value}'")
        if type(value) in (int, float):
            may_be_zero = key.rpartition(".")[2] in _MAY_BE_ZERO
            if not math.isfinite(value) or value < 0 or (value == 0 and not may_be_zero):
                bound = "zero or more" if may_be_zero else "above zero"
                raise UserError(f"config key '{key}' must be {bound}, not {value}")
    if values["folds"] and not 3 <= values["folds"] <= 100:
        raise UserError("config key 'folds' must be from 3 to 100, or 0 for one split")
    if values["hold_out"] and (values["folds"] or not values["data.cohort"]):
        raise UserError("config key 'hold_out' needs data.cohort, and takes the place of 'folds'")
    if values.get("data.columns.label") and values["task"] != "classes":
        raise UserError(
            "data.columns.label is for the task 'classes', as in --config=tfidf:classes"
        )
    if values.get("data.section_tags") and values["data.tags"] != 3:
        raise UserError("data.section_tags divides the body's tag, so it needs data.tags=3")
    for key, limit in (
        ("model.dropout", 1),
        ("model.fusion_dropout", 1),
        ("model.encoder_dropout", 1),
        ("model.frozen_stages", 5),
        ("average_decay", 1),
        ("also_weight", 1),
        ("seed", 2**32),
    ):
        if values.get(key, 0) >= limit:
            raise UserError(f"config key '{key}' must be below {limit}")
