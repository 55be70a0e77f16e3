"""The good-paper generator: a progressive GAN on the sheets of accepted papers.

gestalt --config=progan               # the synthetic sample at 32×32
gestalt --config=progan:cvpg          # 512×512 at full width: days on GPUs
gestalt --config=progan:accept --config.data.path=papers.csv      # 64×64, narrow
"""

from ml_collections import ConfigDict

from gestalt_jax.experiment import presets

# fmt: off
SETTINGS = {
    "variant":             ("sample", "cvpg",     "accept"),
    "model.name":          "progan",
    "model.latent_size":   512,
    "model.channel_base":  (128,      8192,       256),
    "model.max_channels":  (32,       512,        32),
    "data.size":           (32,       512,        64),
    "data.renderer":       ("pdfium", "poppler",  "pdfium"),
    "data.mask":           ("margins", "banner", "margins"),
    "data.min_pages":      7,
    "data.options.papers": (240,      None,       None),
    "data.options.pdfs":   ("layout", None,       None),
    "images":              (14_000,   12_000_000, 54_000),
    "epochs_per_phase":    (1,        8,          1),
    "batch_size":          (8,        16,         8),
    "learning_rate":       (0.004,    0.001,      0.005),
    "penalty":             ("one_sided", "two_sided", "one_sided"),
    "checkpoint_steps":    500,
}
# fmt: on


def get_config(variant: str = "") -> ConfigDict:
    return presets.from_table(variant, SETTINGS).lock()
