"""What the files in configs/ share: the dataset that each variant names."""

import functools
from collections.abc import Collection, Mapping
from typing import Any

from ml_collections import ConfigDict, FieldReference

from gestalt_jax.data.tables.columns import FIELDS
from gestalt_jax.errors import UserError
from gestalt_jax.tasks import TASKS

PEERREAD_SECTIONS = {
    "peerread_ai": "arxiv.cs.ai_2007-2017",
    "peerread_cl": "arxiv.cs.cl_2007-2017",
    "peerread_lg": "arxiv.cs.lg_2007-2017",
    "peerread_iclr": "iclr_2017",
}
# A task's name stands for a user's table with that label.
VARIANTS = ("", *PEERREAD_SECTIONS, "s2orc", "cvpg", "openreview", *TASKS)
CVPG_EDITIONS = "CVPR2013,ICCV2013,CVPR2014,CVPR2015,ICCV2015,CVPR2016,CVPR2017,ICCV2017,CVPR2018"


def base(variant: str, variants: Collection[str]) -> ConfigDict:
    """The dataset that `variant` names, and the task that goes with it."""
    if variant not in variants:
        known = ", ".join(name for name in variants if name)
        raise UserError(f"unknown variant '{variant}'; choose {known}, or none for the sample")
    builder, options = _source(variant)
    config = ConfigDict()
    config.seed = 0
    config.task = variant if variant in TASKS else "citations" if variant == "s2orc" else "accept"
    config.data = ConfigDict()
    config.data.builder = FieldReference(builder, field_type=object)  # a name, or a class
    config.data.path = ""
    config.data.options = options
    config.data.cohort = "venue" if variant == "openreview" else ""
    if builder == "table":
        config.data.columns = dict.fromkeys(FIELDS, "")
        config.data.encoding = config.data.pdfs = ""
    config.folds = 0
    config.model = ConfigDict()
    return config


def _source(variant: str) -> tuple[str, dict[str, Any]]:
    if variant in PEERREAD_SECTIONS:
        return "peerread", {"section": PEERREAD_SECTIONS[variant], "raw": False}
    if variant == "s2orc":
        return "s2orc", {
            "field": "Computer Science",
            "first_year": 2000,
            "last_year": 2010,
            "window": 8,
            "text": "full",
        }
    if variant == "cvpg":
        return "cvpg", {"editions": CVPG_EDITIONS, "test": "CVPR2018"}
    if variant == "openreview":
        return "openreview", {"venues": "", "held_out": "", "snapshot": ""}
    if variant:
        return "table", {"raw": False}
    return "sample", {"papers": 1200, "seed": 0, "pdfs": "none"}


def from_table(variant: str, settings: Mapping[str, Any]) -> ConfigDict:
    """The config for one column of a table of settings, as the files in configs/ have it.

    The row "variant" names the columns. Any other row is a tuple with a value for each column, or
    one value for all of them. None leaves the key out.
    """
    columns = settings["variant"]
    config = base(variant, [name for name in VARIANTS if _has_column(name, settings)])
    column = columns.index(_column(variant))
    for key, row in settings.items():
        value = row[column] if isinstance(row, tuple) else row
        if key != "variant" and value is not None:
            *parents, name = key.split(".")
            functools.reduce(getattr, parents, config)[name] = value
    if "learning_rate" in config and "precision" not in config:
        config.precision = "float32"
    if "max_characters" in config.data and "clean" not in config.data:
        # OpenReview serves the latest text, which authors have revised after the decision.
        config.data.clean = variant == "openreview"
    return config


def _has_column(variant: str, settings: Mapping[str, Any]) -> bool:
    needs_pdfs = "data.options.pdfs" in settings
    return _column(variant) in settings["variant"] and not (variant == "openreview" and needs_pdfs)


def _column(variant: str) -> str:
    """PeerRead's sections share a column, and so do a user's tables with a number as the label."""
    if variant == "openreview":
        return "accept"
    if variant in TASKS:
        return "accept" if TASKS[variant].has_classes else "citations"
    return "peerread" if variant in PEERREAD_SECTIONS else variant or "sample"
