"""The bad-to-good translator: a CycleGAN from rejected (workshop) to accepted sheets.

gestalt --config=cyclegan             # the synthetic sample at 104×68
gestalt --config=cyclegan:cvpg        # 680×440 at full width: days on a GPU
gestalt --config=cyclegan:accept --config.data.path=papers.csv    # 204×132, narrow
"""

from ml_collections import ConfigDict

from gestalt_jax.runs import presets


def get_config(variant: str = "") -> ConfigDict:
    """The settings of Zhu et al. (2017), for CVPG. The other variants suit a CPU."""
    config = presets.sheets(variant, presets.GAN_VARIANTS)
    config.data.size = 680
    config.model.name = "cyclegan"
    config.model.width = 64
    config.model.blocks = 9
    config.model.retouch = False
    config.model.upsampling = "transposed"  # or "resize"
    config.epochs = 200
    config.batch_size = 1
    config.learning_rate = 0.0002
    config.cycle_weight = 10.0
    config.identity_weight = 5.0
    config.pool_size = 50
    config.precision = "float32"
    config.checkpoint_steps = 500

    if variant != "cvpg":
        config.data.size = 204 if variant else 104
        config.model.width = 8
        config.model.retouch = True
        config.epochs = 10 if variant else 6
        config.learning_rate = 0.002
    return config.lock()
