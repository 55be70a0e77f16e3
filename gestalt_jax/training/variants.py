"""What the files in configs/ share: the dataset that each variant names."""

from collections.abc import Collection
from typing import Any

from ml_collections import ConfigDict, FieldReference

from gestalt_jax.errors import UserError
from gestalt_jax.evaluation.tasks import TASKS
from gestalt_jax.paper import FIELDS
from gestalt_jax.training.settings import PUBLISHED

PEERREAD_SECTIONS = {
    "peerread_ai": "arxiv.cs.ai_2007-2017",
    "peerread_cl": "arxiv.cs.cl_2007-2017",
    "peerread_lg": "arxiv.cs.lg_2007-2017",
    "peerread_iclr": "iclr_2017",
}
# A task's name stands for a user's table with that label.
VARIANTS = ("", *PEERREAD_SECTIONS, "s2orc", "cvpg", "openreview", *TASKS)
TEXT_VARIANTS = tuple(variant for variant in VARIANTS if variant != "cvpg")
PAGE_VARIANTS = ("", *PEERREAD_SECTIONS, "cvpg", "openreview", *TASKS)
GAN_VARIANTS = ("", "cvpg", "accept")
# The paper's own input, where the defaults correct it.
UNCORRECTED: dict[str, dict[str, Any]] = {
    **{name: {"data.clean": False, "data.options.raw": True} for name in PEERREAD_SECTIONS},
    "s2orc": {"data.clean": False, "data.options.text": "first_paragraph"},
}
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
    config.data.weight = ""  # a column of weights that restore the real mix of papers
    config.folds = 0
    config.hold_out = ""  # the cohorts to leave out in turn, such as "ICLR *"
    config.model = ConfigDict()
    return config


def text(variant: str) -> ConfigDict:
    """`base` for a model that reads text."""
    config = base(variant, TEXT_VARIANTS)
    config.data.max_characters = 20_000 if variant else 1000
    config.data.clean = bool(variant)  # authors add links and notices once a paper is accepted
    return config


def use_the_papers_input(config: ConfigDict, variant: str) -> None:
    if variant not in UNCORRECTED:
        raise UserError(f"'{PUBLISHED}' follows only {', '.join(UNCORRECTED)}")
    config.update_from_flattened_dict(UNCORRECTED[variant])


def pdfs(variant: str, variants: Collection[str] = PAGE_VARIANTS) -> ConfigDict:
    """`base` for a model that needs PDFs."""
    config = base(variant, variants)
    if not variant:
        config.data.options.update(papers=240, pdfs="layout")
    elif config.data.builder in ("peerread", "openreview"):
        config.data.options.download_pdfs = True
    return config


def page_grids(variant: str, variants: Collection[str] = PAGE_VARIANTS) -> ConfigDict:
    """`pdfs`, with the way in which pages become a grid. For CVPG it is the paper's."""
    config = pdfs(variant, variants)
    # Shen et al. keep every paper of PeerRead, so that its models share their test papers.
    config.data.min_pages = 0 if variant in PEERREAD_SECTIONS else 7
    config.data.renderer = "poppler" if variant == "cvpg" else "pdfium"
    config.data.mask = "banner" if variant == "cvpg" else "margins"
    return config


def add_training_aids(config: ConfigDict) -> None:
    """The options that every supervised network has, all off. docs/training.md describes them."""
    config.warmup_epochs = 0.0
    config.decay_epochs = 0
    config.clip_norm = 0.0
    config.weight_decay = 0.0
    config.accumulate_steps = 1
    config.average_decay = 0.0
    config.start_at_baseline = False
    config.patience = 0
    config.yearly_weight = 1.0
    config.precision = "float32"
    config.checkpoint_steps = 500


def balance(variant: str) -> str:
    """Macro-F1 counts every class alike, so for a user's classes training does too."""
    return "weight" if variant == "classes" else "none"


def is_users_data(variant: str) -> bool:
    """Neither the sample nor a paper's dataset, so that its settings are our own."""
    return variant in (*TASKS, "openreview")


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
        venues = {"venues": "", "held_out": "", "snapshot": ""}
        return "openreview", venues | {"download_pdfs": False, "latest_versions": False}
    if variant:
        return "table", {"raw": False}
    return "sample", {"papers": 1200, "seed": 0, "pdfs": "none"}
