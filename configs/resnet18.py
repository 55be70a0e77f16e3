"""Deep Paper Gestalt: ResNet-18 on a sheet of a paper's first 8 pages.

gestalt --config=resnet18             # the synthetic sample, from scratch: AUC near 1
gestalt --config=resnet18:cvpg        # published: accuracy 92%
gestalt --config=resnet18:accept --config.data.path=papers.csv    # with a pdf column
"""

from ml_collections import ConfigDict

from gestalt_jax.experiment import presets

IMAGENET = "timm/resnet18.tv_in1k"  # the weights that Deep Paper Gestalt used

# The column for CVPG is the paper's recipe. Those for a table were tuned on 1,000 ACL papers.
# fmt: off
SETTINGS = {
    "variant":                ("sample",  "cvpg",     "accept",  "citations"),
    "model.name":             "resnet18",
    "model.width":            (16,        64,         64,        64),
    "model.weights":          ("none",    IMAGENET,   IMAGENET,  IMAGENET),
    "model.fresh_statistics": (False,     False,      True,      True),
    "model.frozen_stages":    (0,         0,          2,         2),
    "model.by_page":          False,
    "data.size":              224,
    "data.height":            0,  # square
    "data.renderer":          ("pdfium",  "poppler",  "pdfium",  "pdfium"),
    "data.mask":              ("margins", "banner",   "margins", "margins"),
    "data.min_pages":         7,
    "data.options.papers":    (240,       None,       None,      None),
    "data.options.pdfs":      ("layout",  None,       None,      None),
    "epochs":                 (6,         50,         10,        10),
    "patience":               (0,         0,          2,         2),
    "batch_size":             16,
    "optimizer":              ("sgd",     "sgd",      "adam",    "adam"),
    "learning_rate":          (0.01,      0.001,      0.0002,    0.0002),
    "warmup_epochs":          (0.0,       0.0,        0.3,       0.3),
    "decay_epochs":           (0,         10,         0,         0),
    "clip_norm":              (0.0,       0.0,        1.0,       1.0),
    "average_decay":          (0.0,       0.0,        0.98,      0.98),
    "start_at_baseline":      (False,     False,      True,      True),
    "balance":                "weight",
    "regression_loss":        ("mae",     "mae",      "mse",     "mse"),
    "select":                 ("auto",    "accuracy", "auto",    "auto"),
    "checkpoint_steps":       500,
}
# fmt: on


def get_config(variant: str = "") -> ConfigDict:
    return presets.from_table(variant, SETTINGS).lock()
