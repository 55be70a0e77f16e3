"""The bad-to-good translator: a CycleGAN from rejected (workshop) to accepted sheets.

gestalt --config=cyclegan             # the synthetic sample at 104×68
gestalt --config=cyclegan:cvpg        # 680×440 at full width: days on a GPU
gestalt --config=cyclegan:accept --config.data.path=papers.csv    # 204×132, narrow
"""

from ml_collections import ConfigDict

from gestalt_jax import presets

# The sheet's width, the networks' width, epochs, learning rate.
_SIZES = {"": (104, 8, 6, 0.002), "accept": (204, 8, 10, 0.002), "cvpg": (680, 64, 200, 0.0002)}


def get_config(variant: str = "") -> ConfigDict:
    config = presets.base(variant, _SIZES)
    size, width, epochs, learning_rate = _SIZES[variant]
    presets.add_sheets(config, variant, size=size)
    presets.add_training(config, epochs=epochs, batch_size=1, learning_rate=learning_rate)
    config.model.name = "cyclegan"
    config.model.width = width
    config.model.blocks = 9
    config.model.retouch = variant != "cvpg"
    config.cycle_weight = 10.0
    config.identity_weight = 5.0
    config.pool_size = 50
    return config.lock()
