"""An encoder's config.json, read as a `Shape` and written from one."""

import dataclasses
from typing import Any

from gestalt_jax.errors import UserError
from gestalt_jax.models import bert
from gestalt_jax.models.bert_variants import VARIANTS

_FIELDS = [field.name for field in dataclasses.fields(bert.Shape) if field.repr]
# The values that the network implements. The first is what a missing key means.
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "model_type": tuple(VARIANTS),
    "position_embedding_type": ("absolute",),
    "is_decoder": (False,),
    "relative_attention_num_buckets": (bert.RELATIVE_BUCKETS,),
}


def shape(source: str, config: Any) -> bert.Shape:
    if not isinstance(config, dict):
        raise UserError(f"the config.json of {source} does not describe a model")
    for key, values in _SUPPORTED.items():
        _require(source, key, config.get(key, values[0]), values)
    model_type = config.get("model_type", "bert")
    variant = VARIANTS[model_type]
    keys = {name: variant.config_keys.get(name, name) for name in _FIELDS}
    found = bert.Shape(
        **{name: config[key] for name, key in keys.items() if key in config},
        model_type=model_type,
        first_position=config.get("pad_token_id", 1) + 1 if variant.positions_after_padding else 0,
    )
    _require(source, keys["hidden_act"], found.hidden_act, tuple(bert.ACTIVATIONS))
    return found


def settings(shape: bert.Shape) -> dict[str, Any]:
    """The inverse of `shape`. A plain BERT needs no `model_type`."""
    config = {shape.variant.config_keys.get(name, name): getattr(shape, name) for name in _FIELDS}
    if shape.model_type != "bert":
        config["model_type"] = shape.model_type
    if shape.variant.positions_after_padding:
        config["pad_token_id"] = shape.first_position - 1
    return config


def _require(source: str, key: str, value: Any, supported: tuple[Any, ...]) -> None:
    if value not in supported:
        raise UserError(
            f"the encoder {source} is not supported: its {key} is '{value}'; "
            f"choose one with {' or '.join(map(str, supported))}"
        )
