"""A config as plain values."""

import inspect
from collections.abc import Iterator
from typing import Any

from ml_collections import ConfigDict

from gestalt_jax import user_code

PRECISIONS = ("float32", "tensorfloat32", "bfloat16", "auto")
PUBLISHED = ",published"  # after a variant of Structure-Tags, it asks for that paper to the letter


def as_dict(config: ConfigDict) -> dict[str, Any]:
    """The config as JSON values. Classes become names, with a hash of a module's code."""
    values = config.to_dict()
    builder, module = values["data"]["builder"], values["model"].get("module")
    values["data"]["builder"] = getattr(builder, "__name__", builder)
    if inspect.isclass(module):
        values["model"]["module"] = f"{module.__name__}:{user_code.code_hash(module)[:8]}"
    return values


def flatten(config: Any) -> dict[str, Any]:
    def walk(node: Any, prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in node.items():
            if isinstance(value, ConfigDict | dict):
                yield from walk(value, f"{prefix}{key}.")
            else:
                yield prefix + key, value

    return dict(walk(config, ""))


def is_folded(config: ConfigDict) -> bool:
    return bool(config.folds or config.hold_out)


def auxiliary_task(config: ConfigDict) -> str:
    """The task that is learnt beside `config.task`, or "". Only some families have the key."""
    return config.get("also", "")


def table_layout(config: ConfigDict) -> dict[str, Any]:
    """What the config says about its table, as arguments of `TableLayout`."""
    data = config.data
    if "columns" not in data:  # its papers do not come from a table
        return {"columns": {}, "encoding": "", "pdfs": ""}
    columns = {field: name for field, name in data.columns.items() if name}
    return {"columns": columns, "encoding": data.encoding, "pdfs": data.pdfs}
