"""Lets the command that began a run continue it, though defaults have been retuned since."""

import functools
import inspect
from pathlib import Path

from ml_collections import ConfigDict

from gestalt_jax import cache, files, source_code, user_code
from gestalt_jax.errors import UserError
from gestalt_jax.training import migration, run_folder
from gestalt_jax.training.config import load_config
from gestalt_jax.training.families import registry
from gestalt_jax.training.settings import flatten

# Today's default and the former one, for the releases that recorded no code.
_RETUNED = {"data.clean": (True, False), "data.options.latest_versions": (False, True)}
_RETUNED_ON_PEERREAD = {
    "model.embedding_scale": (0.03, 0.0),
    "sampled_sentences": (48, 0),
    "select": ("auto", "accuracy"),
    "patience": (10, 0),
}


def as_stored(config: ConfigDict, path: Path) -> ConfigDict:
    """The config with the former defaults, if the folder holds a run that a release began."""
    if not all((path / name).is_file() for name in ("run.json", "config.json")):
        return config
    run_folder.check_format(run := run_folder.Run(path))
    return as_begun(config, run.stored_config) if run.is_of_earlier_release else config


def awaits(run: run_folder.Run, config: ConfigDict) -> bool:
    """Whether an earlier release began this config's run there, and did not finish it."""
    if run.finished or not (run.path / "config.json").is_file() or not run.is_of_earlier_release:
        return False
    ours, theirs = map(run_folder.identity, (as_stored(config, run.path), run.config))
    return ours == theirs and config.data.path == run.config.data.path


def as_begun(config: ConfigDict, stored: ConfigDict) -> ConfigDict:
    ours, theirs = flatten(config), flatten(stored)
    retuned = _RETUNED | (_RETUNED_ON_PEERREAD if config.data.builder == "peerread" else {})
    retuned |= {"reference_width": (ours.get("reference_width"), 0)}
    former = {
        key: before
        for key, (now, before) in retuned.items()
        if key in ours and ours[key] == now and theirs.get(key, before) == before
    }
    config = migration.with_values(config, former)
    if "folds" not in stored:  # a key since 0.2
        config = migration.with_former_defaults(config, stored, _defaults(config))
    if "retouch" in stored.model and "template" not in stored.model:
        config = migration.with_former_defaults(config, stored, _defaults(config))
    if "accumulate_steps" not in stored and stored.get("precision", "float32") == "float32":
        config = _without_auto(config)
    if "frozen_precision" in config and "frozen_precision" not in stored:
        config = migration.with_values(config, {"frozen_precision": "float32"})
    return config


def _without_auto(config: ConfigDict) -> ConfigDict:
    """Release 0.2 had no `auto`, and its default was float32."""
    is_auto = config.get("precision") == "auto" and "optimizer" in config
    return migration.with_values(config, {"precision": "float32"}) if is_auto else config


def _defaults(config: ConfigDict) -> dict[str, object]:
    try:
        return flatten(load_config(f"{config.name}:{config.variant}"))
    except UserError:  # a user's own file, which gets only its dataset's defaults from us
        return {"data.options.raw": False}


_NAMING_FILES = ("data.glove", "model.weights", "model.encoder", "start_from")


def of(config: ConfigDict) -> source_code.Digests:
    """A builder is left out, since the digest of the papers shows what it did."""
    family = (registry.FAMILIES | registry.GANS).get(config.model.name, "").partition(":")[0]
    modules = ["gestalt_jax.training.run", family]
    modules += source_code.within("gestalt_jax.reading")
    if inspect.isclass(own := config.model.get("module")):
        modules += user_code.modules(own)
    values = flatten(config)
    named = {key: Path(values[key]).expanduser() for key in _NAMING_FILES if values.get(key)}
    if "start_from" in named:
        named["start_from"] /= "checkpoints/best"
    return source_code.digests(modules) | {
        key: _content(path, cache.fingerprint([path]))
        for key, path in named.items()
        if path.exists()  # and is no name on the hub
    }


@functools.cache
def _content(path: Path, fingerprint: str) -> str:
    inside = sorted(path.rglob("*")) if path.is_dir() else [path]
    shown = (file for file in inside if file == path or "/." not in f"/{file.relative_to(path)}")
    return cache.digest([files.content_hash(file) for file in shown if file.is_file()])
