"""Finds a config file, applies overrides to it and checks the result."""

import difflib
import importlib.util
import inspect
import math
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from absl import flags
from ml_collections import ConfigDict

from gestalt_jax.errors import UserError

_CHOICES: dict[str, tuple[Any, ...]] = {
    "task": ("accept", "citations"),
    "balance": ("none", "resample", "weight"),
    "regression_loss": ("mae", "mse"),
    "optimizer": ("adam", "sgd"),
    "model.text": ("awe", "bilstm", "han", "encoder"),
    "data.tags": (0, 2, 3),
    "data.cutoff": ("characters", "sentences"),
    "data.renderer": ("pdfium", "poppler"),
    "data.mask": ("margins", "banner", "none"),
    "data.options.text": ("full", "first_paragraph"),
    "data.options.pdfs": ("none", "layout", "banner"),
}
_SELECTIONS = {"accept": ("auto", "accuracy", "auc"), "citations": ("auto", "r2", "mse", "mae")}
_MAY_BE_ZERO = {
    *("seed", "tags", "dropout", "decay_epochs", "min_pages", "window"),
    *("identity_weight", "average_decay", "unfrozen_layers", "frozen_epochs"),
}
_PARSERS: dict[type, Any] = {
    bool: flags.BooleanParser(),
    int: flags.IntegerParser(),
    float: flags.FloatParser(),
}


def load(spec: str, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """The locked config that `spec` names, such as `han_st:accept` or `my/config.py`."""
    name, _, variant = spec.partition(":")
    path = _find(name)
    get_config = _import(path).get_config
    if variant and not inspect.signature(get_config).parameters:
        raise UserError(f"{path} has no variants; leave out ':{variant}'")
    config = get_config(variant) if variant else get_config()
    with config.unlocked():
        config.name, config.variant = path.stem, variant
    config.lock()
    for key, value in (overrides or {}).items():
        _override(config, key, value)
    _check(flatten(config))
    return config


def as_dict(config: ConfigDict) -> dict[str, Any]:
    """The config as JSON values. A builder class is recorded by its name."""
    values = config.to_dict()
    builder = values["data"]["builder"]
    values["data"]["builder"] = getattr(builder, "__name__", builder)
    return values


def parts(config: ConfigDict) -> tuple[str, ...]:
    """The names of the models in a config: two for the joint model, and else one."""
    return (config.model.text, "resnet18") if config.model.name == "joint" else (config.model.name,)


def flatten(config: Any) -> dict[str, Any]:
    def walk(node: Any, prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in node.items():
            if isinstance(value, ConfigDict | dict):
                yield from walk(value, f"{prefix}{key}.")
            else:
                yield prefix + key, value

    return dict(walk(config, ""))


def _find(name: str) -> Path:
    package = Path(__file__).parent
    # A wheel has the configs inside the package, and a checkout has them beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    shipped = {path.stem: path for path in sorted(folder.glob("*.py"))}
    path = Path(name).expanduser()
    if path.suffix == ".py" and path.is_file():
        return path.resolve()
    if path.stem in shipped and path.parent in (Path(), Path("configs")):
        return shipped[path.stem]
    raise UserError(f"no config '{name}'; give a .py file or one of {', '.join(shipped)}")


def _import(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"gestalt_config_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # a config may import a builder that lies beside it
    try:
        spec.loader.exec_module(module)
    except (SyntaxError, ImportError) as error:
        raise UserError(f"{path} cannot be loaded: {error}") from None
    finally:
        sys.path.remove(str(path.parent))
    if not hasattr(module, "get_config"):
        raise UserError(f"{path} has no get_config function")
    return module


def _override(config: ConfigDict, key: str, value: Any) -> None:
    known = flatten(config)
    if key not in known:
        close = [name for name in known if name.endswith(f".{key}")]
        close += difflib.get_close_matches(key, known, n=1)
        hint = f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(known)}"
        raise UserError(f"unknown config key '{key}'; {hint}")
    kind = type(known[key])
    try:
        value = _PARSERS[kind].parse(value) if kind in _PARSERS else str(value)
    except (TypeError, ValueError):
        raise UserError(f"config key '{key}' takes {kind.__name__} values, not '{value}'") from None
    config.update_from_flattened_dict({key: value})


def _check(values: dict[str, Any]) -> None:
    choices = {**_CHOICES, "select": _SELECTIONS.get(values["task"], ())}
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
    model, size = values["model.name"], values.get("data.size", 0)
    if model in ("progan", "cyclegan") and values["task"] != "accept":
        raise UserError(f"{model} needs accepted and rejected papers, so task=accept")
    if model == "progan" and (size < 8 or size & size - 1):
        raise UserError(f"progan needs a data.size that is a power of 2 from 8 up, not {size}")
    if model == "cyclegan" and (size < 48 or size % 4):
        raise UserError(
            f"cyclegan needs a data.size that is a multiple of 4 from 48 up, not {size}"
        )
    for key, limit in (("model.dropout", 1), ("average_decay", 1), ("seed", 2**32)):
        if values.get(key, 0) >= limit:
            raise UserError(f"config key '{key}' must be below {limit}")
