"""The good-paper generator: a progressive GAN on the grids of accepted papers.

gestalt --config=progan               # the synthetic sample at 32×32
gestalt --config=progan:cvpg          # 512×512 at full width: days on GPUs
gestalt --config=progan:accept --config.data.path=papers.csv      # 64×64, narrow
"""

from ml_collections import ConfigDict

from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    """The settings of Karras et al. (2018), for CVPG. The other variants suit a CPU."""
    config = variants.base(variant, variants.GAN_VARIANTS, pdfs=True)
    config.data.renderer = "poppler" if variant == "cvpg" else "pdfium"
    config.data.mask = "banner" if variant == "cvpg" else "margins"
    config.data.min_pages = 7
    config.data.size = 512
    config.model.name = "progan"
    config.model.latent_size = 512
    config.model.channel_base = 8192
    config.model.max_channels = 512
    config.images = 12_000_000
    config.epochs_per_phase = 8
    config.batch_size = 16
    config.learning_rate = 0.001
    config.penalty = "two_sided"
    config.precision = "float32"
    config.checkpoint_steps = 500

    if variant != "cvpg":
        config.data.size = 64 if variant else 32
        config.model.channel_base = 256 if variant else 128
        config.model.max_channels = 32
        config.images = 54_000 if variant else 14_000
        config.epochs_per_phase = 1
        config.batch_size = 8
        config.learning_rate = 0.005 if variant else 0.004
        config.penalty = "one_sided"
    return config.lock()
