"""The one migration of configs, applied when a config is loaded and when a run is opened.

A key that a config lacks means the behaviour from before the key existed. So to add a key, list it
in `_ADDED_KEYS` with that value. All other code can then read it without a fallback.
"""

import copy
import functools
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from gestalt_jax.paper import FIELDS
from gestalt_jax.training.settings import flatten

_TABLE = {f"data.columns.{field}": "" for field in FIELDS}
_TABLE_FILE = {"data.encoding": "", "data.pdfs": ""}
# A config that has all the keys on the left gets those on the right that it lacks.
_ADDED_KEYS: dict[tuple[str, ...], dict[str, Any]] = {
    (): {"folds": 0, "hold_out": "", "data.cohort": "", "data.weight": ""},
    ("data.max_characters",): {"data.clean": False},
    ("data.tags",): {"data.section_tags": False, "sampled_sentences": 0, "reference_width": 0},
    ("learning_rate",): {"precision": "float32"},
    ("optimizer",): {
        "patience": 0,
        "warmup_epochs": 0.0,
        "clip_norm": 0.0,
        "start_at_baseline": False,
        "yearly_weight": 1.0,
        "weight_decay": 0.0,
        "accumulate_steps": 1,
    },
    ("optimizer", "data.size"): {"data.height": 0},
    ("model.embedding_size",): {"model.embedding_scale": 0.0},
    ("model.weights",): {
        "model.fresh_statistics": False,
        "model.frozen_stages": 0,
        "model.by_page": False,
        "model.depth": 0,
    },
    ("model.unfrozen_layers",): {
        "model.tune_embeddings": False,
        "model.encoder_dropout": 0.0,
        "frozen_precision": "float32",
    },
    ("model.text",): {"model.normalise": False, "model.fusion_dropout": 0.0},
    ("model.retouch",): {
        "model.upsampling": "transposed",
        "model.template": False,
        "discriminator_rate": 1.0,
    },
    ("epochs_per_phase",): {"penalty": "two_sided"},
}
# With these values a key changes nothing, so it does not tell two experiments apart.
OLD_BEHAVIOUR: dict[str, Any] = {
    **{key: value for added in _ADDED_KEYS.values() for key, value in added.items()},
    **_TABLE,
    "data.options.download_pdfs": False,  # likewise
    "data.options.latest_versions": True,  # likewise
    "data.options.raw": True,  # never filled in, since a builder's options are its cache key
}

_PAGES = {"model.weights": "timm/resnet18.a1_in1k", "regression_loss": "mae", "average_decay": 0.0}
_RESNET = _PAGES | {"epochs": 50, "decay_epochs": 10, "optimizer": "sgd", "learning_rate": 0.001}
_WORDS = {"model.hidden_size": 100, "learning_rate": 0.005, "regression_loss": "mae"}
_WORDS |= {"data.vocabulary_size": 10_000}
FORMER_TRANSLATOR = {
    **_ADDED_KEYS["model.retouch",],
    **{"model.width": 8, "model.blocks": 9, "epochs": 10, "learning_rate": 0.002},
    **{"cycle_weight": 10.0, "identity_weight": 5.0, "precision": "float32"},
}
_WORD_MODELS, _TABLES = ("awe", "bilstm", "han", "han_st"), ("accept", "citations")
# The defaults of a release that have been retuned since, by config and variant.
FORMER_DEFAULTS: dict[str, dict[str, Any]] = {
    **{f"{n}:cvpg": {"data.mask": "margins"} for n in ("resnet18", "joint", "progan", "cyclegan")},
    **{f"{n}:accept": _WORDS | {"model.dropout": 0.5, "balance": "resample"} for n in _WORD_MODELS},
    **{f"{n}:citations": _WORDS | {"model.dropout": 0.2} for n in _WORD_MODELS},
    **{f"resnet18:{variant}": _RESNET for variant in _TABLES},
    **{f"joint:{variant}": _PAGES | {"pretrained_learning_rate": 0.0001} for variant in _TABLES},
    "cyclegan:accept": FORMER_TRANSLATOR,
}


def upgraded(config: ConfigDict) -> ConfigDict:
    """A locked copy that has every key which today's code reads."""
    present = flatten(config)
    added = {"name": "config", "variant": ""}
    if config.data.builder == "table" or "columns" in config.data:
        added |= _TABLE | _TABLE_FILE
    if config.task == "classes":  # networks have the key with any task, and the others only here
        added["balance"] = "weight"
    for needed, keys in _ADDED_KEYS.items():
        added |= keys if all(key in present for key in needed) else {}
    config = copy.deepcopy(config).unlock()
    for key in (key for key in added if key not in present):
        *parents, name = key.split(".")
        functools.reduce(_section, parents, config)[name] = added[key]
    return config.lock()


def _section(config: ConfigDict, name: str) -> ConfigDict:
    if name not in config:
        config[name] = ConfigDict()
    return config[name]


def with_former_defaults(
    config: ConfigDict, stored: ConfigDict, defaults: Mapping[str, Any]
) -> ConfigDict:
    """`config`, with each of today's `defaults` put back where the stored run has the former one.

    The command that began a run thus continues it, though a default has been retuned since.
    """
    former = OLD_BEHAVIOUR | FORMER_DEFAULTS.get(f"{config.name}:{config.variant}", {})
    ours, theirs = flatten(config), OLD_BEHAVIOUR | flatten(stored)
    restored = {
        key: value
        for key, value in former.items()
        if key in ours and ours[key] == defaults.get(key) and theirs.get(key) == value
    }
    return with_values(config, restored)


def with_values(config: ConfigDict, values: Mapping[str, Any]) -> ConfigDict:
    changed = copy.deepcopy(config)
    changed.update_from_flattened_dict(values)
    return changed
