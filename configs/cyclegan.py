"""The bad-to-good translator: a CycleGAN from rejected (workshop) to accepted grids.

gestalt --config=cyclegan             # the synthetic sample at 104×68
gestalt --config=cyclegan:cvpg        # 680×440 at full width: days on a GPU
gestalt --config=cyclegan:accept --config.data.path=papers.csv    # 204×132: an hour on one core
"""

from ml_collections import ConfigDict

from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    """The settings of Zhu et al. (2017), for CVPG. The other variants suit a CPU."""
    config = variants.base(variant, variants.GAN_VARIANTS, pdfs=True)
    config.data.renderer = "poppler" if variant == "cvpg" else "pdfium"
    config.data.mask = "banner" if variant == "cvpg" else "margins"
    config.data.min_pages = 7
    config.data.size = 680
    config.model.name = "cyclegan"
    config.model.width = 64
    config.model.blocks = 9
    config.model.retouch = False
    config.model.upsampling = "transposed"  # or "resize"
    config.model.template = False
    config.epochs = 200
    config.batch_size = 1
    config.learning_rate = 0.0002
    config.discriminator_rate = 1.0  # as a share of that
    config.cycle_weight = 10.0
    config.identity_weight = 5.0
    config.pool_size = 50
    config.precision = "float32"
    config.checkpoint_steps = 500

    if not variant:
        _sample(config)
    elif variant != "cvpg":
        _users_table(config)
    return config.lock()


def _users_table(config: ConfigDict) -> None:
    """Our own settings, tuned on 1,000 ACL papers."""
    config.data.size = 204
    config.model.width = 16
    config.model.blocks = 3
    config.model.retouch = True
    config.model.upsampling = "resize"
    config.model.template = True
    config.precision = "auto"
    config.epochs = 7
    config.learning_rate = 0.001
    config.discriminator_rate = 0.3
    # Real domains differ little, so at the paper's weights the generators learn to do nothing.
    config.cycle_weight = 1.0
    config.identity_weight = 1.0


def _sample(config: ConfigDict) -> None:
    config.data.size = 104
    config.model.width = 8
    config.model.retouch = True
    config.epochs = 6
    config.learning_rate = 0.002
