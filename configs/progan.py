"""The good-paper generator: a progressive GAN on the sheets of accepted papers.

gestalt --config=progan               # the synthetic sample at 32×32
gestalt --config=progan:cvpg          # 512×512 at full width: days on GPUs
gestalt --config=progan:accept --config.data.path=papers.csv      # 64×64, narrow
"""

from ml_collections import ConfigDict

from gestalt_jax import presets

# Side, channel base, most channels, images shown in all, learning rate.
_SIZES = {
    "": (32, 128, 32, 14_000, 0.004),
    "accept": (64, 256, 32, 54_000, 0.005),
    "cvpg": (512, 8192, 512, 12_000_000, 0.001),
}


def get_config(variant: str = "") -> ConfigDict:
    config = presets.base(variant, _SIZES)
    size, channel_base, max_channels, images, learning_rate = _SIZES[variant]
    presets.add_sheets(config, variant, size=size)
    config.model.name = "progan"
    config.model.latent_size = 512
    config.model.channel_base = channel_base
    config.model.max_channels = max_channels
    config.images = images
    config.epochs_per_phase = 8 if variant == "cvpg" else 1  # each ends in a grid and a distance
    config.batch_size = 16 if variant == "cvpg" else 8
    config.learning_rate = learning_rate
    config.checkpoint_steps = 500
    return config.lock()
