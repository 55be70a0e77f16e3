"""Lets the command that began a run continue it, though defaults have been retuned since."""

from pathlib import Path

from ml_collections import ConfigDict

from gestalt_jax.errors import UserError
from gestalt_jax.experiment.config import load_config
from gestalt_jax.runs import migration, run_folder
from gestalt_jax.runs.settings import flatten


def as_stored(config: ConfigDict, path: Path) -> ConfigDict:
    """The config with the former defaults, if the folder holds a run that a release began."""
    if not all((path / name).is_file() for name in ("run.json", "config.json")):
        return config
    run_folder.check_format(run := run_folder.Run(path))
    return as_begun(config, run.stored_config)


def as_begun(config: ConfigDict, stored: ConfigDict) -> ConfigDict:
    if "folds" not in stored:  # a key since 0.2
        config = migration.with_former_defaults(config, stored, _defaults(config))
    if "retouch" in stored.model and "template" not in stored.model:
        config = migration.with_former_defaults(config, stored, _defaults(config))
    if "accumulate_steps" not in stored and stored.get("precision", "float32") == "float32":
        config = _without_auto(config)
    if "frozen_precision" in config and "frozen_precision" not in stored:
        config = migration.with_values(config, {"frozen_precision": "float32"})
    return config


def as_in_second_release(config: ConfigDict) -> ConfigDict:
    """What the same command meant in release 0.2."""
    if (config.name, config.variant) == ("cyclegan", "accept"):
        former = migration.with_values(config, migration.FORMER_TRANSLATOR)
        return migration.with_former_defaults(config, former, _defaults(config))
    return _without_auto(config)


def _without_auto(config: ConfigDict) -> ConfigDict:
    """Release 0.2 had no `auto`, and its default was float32."""
    is_auto = config.get("precision") == "auto" and "optimizer" in config
    return migration.with_values(config, {"precision": "float32"}) if is_auto else config


def _defaults(config: ConfigDict) -> dict[str, object]:
    try:
        return flatten(load_config(f"{config.name}:{config.variant}"))
    except UserError:  # a user's own file, which gets only its dataset's defaults from us
        return {"data.options.raw": False}
