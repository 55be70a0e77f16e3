"""Shen et al.'s Joint model: a text network and ResNet-18, trained together.

gestalt --config=joint                # the synthetic sample
gestalt --config=joint:accept --config.data.path=papers.csv       # with a pdf column
gestalt --config=joint:accept --config.data.path=papers.csv --config.model.text=encoder
"""

from ml_collections import ConfigDict

from gestalt_jax.experiment import presets

IMAGENET = "timm/resnet18.tv_in1k"  # the weights that Deep Paper Gestalt used

# fmt: off
SETTINGS = {
    "variant":                  ("sample",  "cvpg",     "accept",  "citations"),
    "model.name":               "joint",
    "model.text":               "bilstm",  # as in Shen et al.; or "awe", "han" or "encoder"
    "model.embedding_size":     (32,        50,         50,        300),
    "model.embedding_scale":    (0.0,       0.0,        0.1,       0.1),
    "model.hidden_size":        (32,        100,        100,       100),
    "model.dropout":            (0.1,       0.5,        0.5,       0.2),
    "model.encoder":            "sentence-transformers/all-MiniLM-L6-v2",
    "model.unfrozen_layers":    0,
    "model.width":              (16,        64,         64,        64),
    "model.weights":            ("none",    IMAGENET,   IMAGENET,  IMAGENET),
    "model.fresh_statistics":   (False,     False,      True,      True),
    "model.frozen_stages":      (0,         0,          2,         2),
    "model.normalise":          (False,     False,      True,      True),
    "model.fusion_dropout":     (0.0,       0.0,        0.3,       0.3),
    "data.tags":                0,
    "data.cutoff":              "characters",
    "data.max_characters":      (1000,      20_000,     20_000,    20_000),
    "data.max_sentences":       360,
    "data.vocabulary_size":     10_000,
    "data.glove":               ("none",    "hub",      "hub",     "hub"),
    "data.chunk_tokens":        128,
    "data.size":                224,
    "data.renderer":            ("pdfium",  "poppler",  "pdfium",  "pdfium"),
    "data.mask":                ("margins", "banner",   "margins", "margins"),
    "data.min_pages":           7,
    "data.options.papers":      (240,       None,       None,      None),
    "data.options.pdfs":        ("layout",  None,       None,      None),
    "epochs":                   (4,         10,         10,        10),
    "batch_size":               16,
    "optimizer":                "adam",
    "learning_rate":            0.001,
    "pretrained_learning_rate": (0.0001,    0.0001,     0.0002,    0.0002),
    "warmup_epochs":            (0.0,       0.0,        0.3,       0.3),
    "decay_epochs":             0,
    "clip_norm":                (0.0,       0.0,        1.0,       1.0),
    "average_decay":            (0.0,       0.0,        0.98,      0.98),
    "start_at_baseline":        (False,     False,      True,      True),
    "balance":                  "weight",
    "regression_loss":          ("mae",     "mae",      "mse",     "mse"),
    "select":                   ("auto",    "accuracy", "auto",    "auto"),
    "checkpoint_steps":         500,
}
# fmt: on


def get_config(variant: str = "") -> ConfigDict:
    config = presets.from_table(variant, SETTINGS)
    config.frozen_epochs = config.get_ref("epochs") // 2  # follows an override of the epochs
    return config.lock()
