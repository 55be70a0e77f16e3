"""The helpers that config files of release 0.1 were built from, with that release's numbers."""

from ml_collections import ConfigDict

from gestalt_jax.experiment.presets import PEERREAD_SECTIONS, base

TEXT_VARIANTS = ("", *PEERREAD_SECTIONS, "s2orc", "accept", "citations")


def max_characters(variant: str) -> int:
    return 20_000 if variant else 1_000


def add_training(config: ConfigDict, *, epochs: int, batch_size: int, learning_rate: float) -> None:
    config.epochs = epochs
    config.batch_size = batch_size
    config.learning_rate = learning_rate
    config.checkpoint_steps = 500


def add_supervision(config: ConfigDict, *, balance: str) -> None:
    config.balance = balance
    config.regression_loss = "mae"
    # "auto" is AUC or R². On a small, skewed table accuracy favours a model that rejects all.
    config.select = "accuracy" if config.data.builder in ("peerread", "cvpg") else "auto"
    config.optimizer = "adam"
    config.decay_epochs = 0
    config.average_decay = 0.0


def add_words(config: ConfigDict, variant: str, *, tags: int) -> None:
    """Table 2 of Structure-Tags on its datasets, and smaller networks elsewhere."""
    if not variant:
        embedding, hidden, dropout = 32, 32, 0.1
    elif variant in PEERREAD_SECTIONS:
        embedding, hidden, dropout = 50, 256, 0.5
    elif config.task == "citations":
        embedding, hidden, dropout = 300, 100, 0.2
    else:
        embedding, hidden, dropout = 50, 100, 0.5
    config.data.cutoff = "characters"
    config.data.max_characters = max_characters(variant)
    config.data.max_sentences = 360
    config.data.tags = tags
    config.data.vocabulary_size = 10_000
    config.data.glove = "hub" if variant else "none"
    config.model.embedding_size = embedding
    config.model.hidden_size = hidden
    config.model.dropout = dropout


def add_sheets(config: ConfigDict, variant: str, *, size: int) -> None:
    config.data.size = size
    config.data.renderer = "poppler" if variant == "cvpg" else "pdfium"
    config.data.mask = "margins"
    config.data.min_pages = 7
    if not variant:
        config.data.options.update(papers=240, pdfs="layout")


def add_resnet(config: ConfigDict, variant: str) -> None:
    """The paper's network on real data. The sample gets a narrow one, which needs no download."""
    add_sheets(config, variant, size=224)
    config.model.width = 64 if variant else 16
    imagenet = "timm/resnet18.tv_in1k" if variant == "cvpg" else "timm/resnet18.a1_in1k"
    config.model.weights = imagenet if variant else "none"


def add_encoder(config: ConfigDict) -> None:
    config.data.chunk_tokens = 128
    config.model.encoder = "sentence-transformers/all-MiniLM-L6-v2"
    config.model.unfrozen_layers = 0


def word_model(network: str, variant: str, *, tags: int) -> ConfigDict:
    config = base(variant, TEXT_VARIANTS)
    config.model.name = network
    add_words(config, variant, tags=tags)
    if variant in PEERREAD_SECTIONS:
        epochs, batch_size = 360, 4
    elif config.task == "citations":
        epochs, batch_size = 10, 64
    else:
        epochs, batch_size = (10 if variant else 6), 16
    add_training(config, epochs=epochs, batch_size=batch_size, learning_rate=0.005)
    resampled = variant in ("peerread_ai", "peerread_cl", "accept")
    add_supervision(config, balance="resample" if resampled else "none")
    if config.data.builder == "table":  # at the paper's high rate the last weights are noisy
        config.average_decay = 0.99
    return config
