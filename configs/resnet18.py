"""Deep Paper Gestalt: ResNet-18 on a sheet of a paper's first 8 pages.

gestalt --config=resnet18             # the synthetic sample, from scratch: AUC near 1
gestalt --config=resnet18:cvpg        # published: accuracy 92%
gestalt --config=resnet18:accept --config.data.path=papers.csv    # with a pdf column
"""

from ml_collections import ConfigDict

from gestalt_jax.experiment import presets

# ImageNet weights: those that Deep Paper Gestalt used, and those of a newer training recipe.
PAPERS, NEWER = "timm/resnet18.tv_in1k", "timm/resnet18.a1_in1k"

# fmt: off
SETTINGS = {
    "variant":             ("sample", "cvpg",     "accept", "citations"),
    "model.name":          "resnet18",
    "model.width":         (16,       64,         64,       64),
    "model.weights":       ("none",   PAPERS,     NEWER,    NEWER),
    "model.fresh_statistics": (False, False,      True,     True),
    "model.frozen_stages": 0,
    "model.by_page":       False,
    "data.size":           224,
    "data.height":         0,
    "data.renderer":       ("pdfium", "poppler",  "pdfium", "pdfium"),
    "data.mask":           ("margins", "banner", "margins", "margins"),
    "data.min_pages":      7,
    "data.options.papers": (240,      None,       None,     None),
    "data.options.pdfs":   ("layout", None,       None,     None),
    "epochs":              (6,        50,         50,       50),
    "batch_size":          16,
    "optimizer":           "sgd",
    "learning_rate":       (0.01,     0.001,      0.001,    0.001),
    "warmup_epochs":        (0.0,      0.0,     0.3,        0.3),
    "clip_norm":            (0.0,      0.0,     1.0,        1.0),
    "patience":             (0,        0,          2,          2),
    "start_at_baseline":    (False,    False,      True,       True),
    "decay_epochs":        (0,        10,         10,       10),
    "average_decay":       0.0,
    "balance":             "weight",
    "regression_loss":     "mae",
    "select":              ("auto",   "accuracy", "auto",   "auto"),
    "checkpoint_steps":    500,
}
# fmt: on


def get_config(variant: str = "") -> ConfigDict:
    return presets.from_table(variant, SETTINGS).lock()
