"""Shen et al.'s Joint model: a text network and ResNet-18, trained together.

gestalt --config=joint                # the synthetic sample
gestalt --config=joint:accept --config.data.path=papers.csv       # with a pdf column
gestalt --config=joint:accept --config.data.path=papers.csv --config.model.text=encoder
gestalt --config=joint:peerread_cl    # downloads the PDFs from arXiv
"""

from ml_collections import ConfigDict

from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    config = variants.base(variant, variants.PAGE_VARIANTS, pdfs=True)
    config.data.renderer = "poppler" if variant == "cvpg" else "pdfium"
    config.data.mask = "banner" if variant == "cvpg" else "margins"
    # Shen et al. keep every paper of PeerRead, so that its models share their test papers.
    config.data.min_pages = 0 if variant in variants.PEERREAD_SECTIONS else 7
    config.data.size = 224
    config.data.clean = True
    config.data.cutoff = "characters"
    config.data.max_characters = 20_000
    config.data.max_sentences = 360
    config.data.tags = 0
    config.data.vocabulary_size = 10_000
    config.data.glove = "hub"
    config.data.chunk_tokens = 128

    config.model.name = "joint"
    config.model.width = 64
    config.model.weights = "timm/resnet18.tv_in1k"
    config.model.text = "bilstm"  # as in Shen et al.; or "awe", "han" or "encoder"
    config.model.embedding_size = 50 if variants.has_classes(config.task) else 300
    config.model.hidden_size = 100
    config.model.dropout = 0.5 if variants.has_classes(config.task) else 0.2
    config.model.encoder = "sentence-transformers/all-MiniLM-L6-v2"
    config.model.unfrozen_layers = 0

    config.optimizer = "adam"
    config.learning_rate = 0.001
    config.pretrained_learning_rate = 0.0001
    config.batch_size = 16
    config.epochs = 10
    config.frozen_epochs = config.get_ref("epochs") // 2  # follows an override of the epochs
    config.checkpoint_steps = 500
    config.balance = "weight"
    config.select = "accuracy" if config.data.builder in ("cvpg", "peerread") else "auto"
    config.regression_loss = "mae"
    config.precision = "float32"
    config.frozen_precision = config.get_ref("precision").identity()  # follows it

    if variants.is_users_data(variant):
        _users_table(config)
    elif not variant:
        _sample(config)
    return config.lock()


def _users_table(config: ConfigDict) -> None:
    """Our own settings, tuned on 1,000 ACL papers."""
    config.model.fresh_statistics = True
    config.model.frozen_stages = 2
    config.model.embedding_scale = 0.1
    config.model.normalise = True
    config.model.fusion_dropout = 0.3
    config.pretrained_learning_rate = 0.0002
    config.precision = "auto"
    config.warmup_epochs = 0.3
    config.clip_norm = 1.0
    config.average_decay = 0.98
    config.start_at_baseline = True
    config.regression_loss = "mse"


def _sample(config: ConfigDict) -> None:
    config.data.clean = False
    config.data.max_characters = 1000
    config.data.glove = "none"
    config.model.width = 16
    config.model.weights = "none"
    config.model.embedding_size = 32
    config.model.hidden_size = 32
    config.model.dropout = 0.1
    config.epochs = 4
