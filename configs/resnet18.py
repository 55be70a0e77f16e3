"""Deep Paper Gestalt: ResNet-18 on a grid of a paper's first 8 pages.

gestalt --config=resnet18             # the synthetic sample, from scratch: AUC near 1
gestalt --config=resnet18:cvpg        # published: accuracy 92%
gestalt --config=resnet18:accept --config.data.path=papers.csv    # with a pdf column
"""

from ml_collections import ConfigDict

from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    """Section 3.3 of the paper, for CVPG. The other variants change a few of its numbers."""
    config = variants.base(variant, variants.PAGE_VARIANTS, pdfs=True)
    config.data.renderer = "poppler" if variant == "cvpg" else "pdfium"
    config.data.mask = "banner" if variant == "cvpg" else "margins"
    # Shen et al. keep every paper of PeerRead, so that its models share their test papers.
    config.data.min_pages = 0 if variant in variants.PEERREAD_SECTIONS else 7
    config.data.size = 224
    config.data.height = 0  # square

    config.model.name = "resnet18"
    config.model.width = 64
    config.model.weights = "timm/resnet18.tv_in1k"
    config.model.depth = 0  # that of the weights; without any, 18. Or 34 or 50.
    config.model.fresh_statistics = False
    config.model.frozen_stages = 0
    config.model.by_page = False

    config.checkpoint_steps = 500
    config.optimizer = "sgd"
    config.learning_rate = 0.001
    config.decay_epochs = 10
    config.epochs = 50
    config.batch_size = 16  # the paper does not give it
    config.balance = "weight"
    config.select = "accuracy" if config.data.builder in ("cvpg", "peerread") else "auto"
    config.regression_loss = "mae"

    if variants.is_users_data(variant):
        _users_table(config)
    elif not variant:
        _sample(config)
    return config.lock()


def _users_table(config: ConfigDict) -> None:
    """Our own settings, tuned on 1,000 ACL papers."""
    config.model.fresh_statistics = True
    config.model.frozen_stages = 2
    config.precision = "auto"
    config.optimizer = "adam"
    config.learning_rate = 0.0002
    config.decay_epochs = 0
    config.epochs = 10
    config.patience = 2
    config.warmup_epochs = 0.3
    config.clip_norm = 1.0
    config.average_decay = 0.98
    config.start_at_baseline = True
    config.regression_loss = "mse"


def _sample(config: ConfigDict) -> None:
    config.model.width = 16
    config.model.weights = "none"
    config.learning_rate = 0.01
    config.decay_epochs = 0
    config.epochs = 6
