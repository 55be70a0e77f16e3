"""Lets the command that began a run under release 0.1 continue it, though defaults have changed."""

import copy
from typing import Any

from ml_collections import ConfigDict

from gestalt_jax.data.tables.columns import FIELDS
from gestalt_jax.errors import UserError
from gestalt_jax.experiment.config import flatten, load_config

# The keys that release 0.1 lacked, each with the value that gives its behaviour.
OLD_BEHAVIOUR: dict[str, Any] = {
    **dict.fromkeys(("data.clean", "start_at_baseline", "model.fresh_statistics"), False),
    **dict.fromkeys(("model.by_page", "model.normalise"), False),
    **dict.fromkeys(("folds", "patience", "model.frozen_stages", "data.height"), 0),
    **dict.fromkeys(("warmup_epochs", "clip_norm", "model.embedding_scale"), 0.0),
    **{f"data.columns.{field}": "" for field in FIELDS},
    **{"data.cohort": "", "data.options.raw": True, "yearly_weight": 1.0},
    **{"model.fusion_dropout": 0.0, "penalty": "two_sided", "precision": "float32"},
}
_PAGES = {"model.weights": "timm/resnet18.a1_in1k", "regression_loss": "mae", "average_decay": 0.0}
_RESNET = _PAGES | {"epochs": 50, "decay_epochs": 10, "optimizer": "sgd", "learning_rate": 0.001}
_WORDS = {"model.hidden_size": 100, "learning_rate": 0.005, "regression_loss": "mae"}
_WORDS |= {"data.vocabulary_size": 10_000}
_WORD_MODELS, _TABLES = ("awe", "bilstm", "han", "han_st"), ("accept", "citations")
# Its defaults that have changed since, by config and variant.
FORMER_DEFAULTS: dict[str, dict[str, Any]] = {
    **{f"{n}:cvpg": {"data.mask": "margins"} for n in ("resnet18", "joint", "progan", "cyclegan")},
    **{f"{n}:accept": _WORDS | {"model.dropout": 0.5, "balance": "resample"} for n in _WORD_MODELS},
    **{f"{n}:citations": _WORDS | {"model.dropout": 0.2} for n in _WORD_MODELS},
    **{f"resnet18:{variant}": _RESNET for variant in _TABLES},
    **{f"joint:{variant}": _PAGES | {"pretrained_learning_rate": 0.0001} for variant in _TABLES},
}


def as_begun(config: ConfigDict, stored: ConfigDict) -> ConfigDict:
    """`config`, with each retuned default put back where the stored run has the former one."""
    spec = f"{config.name}:{config.variant}".rstrip(":")
    former = OLD_BEHAVIOUR | FORMER_DEFAULTS.get(spec, {})
    ours, theirs = flatten(config), OLD_BEHAVIOUR | flatten(stored)
    try:
        defaults = flatten(load_config(spec))
    except UserError:  # a user's own file, which gets only its dataset's defaults from us
        defaults = {"data.options.raw": False}
    restored = copy.deepcopy(config)
    for key, value in former.items():
        if key in ours and ours[key] == defaults.get(key) and theirs.get(key) == value:
            restored.update_from_flattened_dict({key: value})
    return restored
