"""The bad-to-good translator: a CycleGAN from rejected (workshop) to accepted sheets.

gestalt --config=cyclegan             # the synthetic sample at 104×68
gestalt --config=cyclegan:cvpg        # 680×440 at full width: days on a GPU
gestalt --config=cyclegan:accept --config.data.path=papers.csv    # 204×132, narrow
"""

from ml_collections import ConfigDict

from gestalt_jax.experiment import presets

# fmt: off
SETTINGS = {
    "variant":             ("sample", "cvpg",    "accept"),
    "model.name":          "cyclegan",
    "model.width":         (8,        64,        8),
    "model.blocks":        9,
    "model.retouch":       (True,     False,     True),
    "data.size":           (104,      680,       204),
    "data.renderer":       ("pdfium", "poppler", "pdfium"),
    "data.mask":           ("margins", "banner", "margins"),
    "data.min_pages":      7,
    "data.options.papers": (240,      None,      None),
    "data.options.pdfs":   ("layout", None,      None),
    "epochs":              (6,        200,       10),
    "batch_size":          1,
    "learning_rate":       (0.002,    0.0002,    0.002),
    "cycle_weight":        10.0,
    "identity_weight":     5.0,
    "pool_size":           50,
    "checkpoint_steps":    500,
}
# fmt: on


def get_config(variant: str = "") -> ConfigDict:
    return presets.from_table(variant, SETTINGS).lock()
