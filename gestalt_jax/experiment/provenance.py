"""What makes a run besides its config and its papers: code, and pretrained files."""

import functools
import inspect
from pathlib import Path

from ml_collections import ConfigDict

from gestalt_jax import cache, files, source_code, user_code
from gestalt_jax.experiment import registry
from gestalt_jax.runs.settings import flatten

_NAMING_FILES = ("data.glove", "model.weights", "model.encoder", "start_from")


def of(config: ConfigDict) -> source_code.Digests:
    """A builder is left out, since the digest of the papers shows what it did."""
    family = (registry.FAMILIES | registry.GANS).get(config.model.name, "").partition(":")[0]
    modules = ["gestalt_jax.experiment.training", family]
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
