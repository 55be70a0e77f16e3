"""A hierarchical attention network, without tags.

gestalt --config=han                          # the synthetic sample
gestalt --config=han:peerread_cl              # the paper's network, trained so that it learns
gestalt --config=han:peerread_cl,published    # to the letter; published: accuracy 80.3%, AUC 0.712
gestalt --config=han:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax.training import variants
from gestalt_jax.training.settings import PUBLISHED


def get_config(variant: str = "") -> ConfigDict:
    """Table 2 of Structure-Tags, for PeerRead. The other variants change a few of its numbers."""
    variant, is_exact = variant.removesuffix(PUBLISHED), variant.endswith(PUBLISHED)
    config = variants.text(variant)
    config.data.tags = 0
    config.data.cutoff = "characters"  # at 20,000; or "sentences"
    config.data.max_sentences = 360
    config.data.vocabulary_size = 10_000
    config.data.glove = "hub"

    config.model.name = "han"
    config.model.embedding_size = 50
    config.model.hidden_size = 256
    config.model.dropout = 0.5

    config.optimizer = "adam"
    config.learning_rate = 0.005
    config.reference_width = 0  # if set, layers wider than this learn slower in proportion
    config.batch_size = 4
    config.epochs = 360
    config.balance = (
        "resample" if variant in ("peerread_ai", "peerread_cl") else variants.balance(variant)
    )
    config.select = "accuracy" if config.data.builder == "peerread" else "auto"
    config.regression_loss = "mae"
    config.model.embedding_scale = 0.0
    variants.add_training_aids(config)
    config.sampled_sentences = 0  # if set, a training step sees so many of each paper, at random
    config.also = ""  # or "rating", to learn it beside acceptance
    config.also_weight = 0.85  # its share of the target, for papers with both labels
    config.also_only_weight = 0.5  # of a paper that has only that label

    if is_exact:
        variants.use_the_papers_input(config, variant)
    elif variant in variants.PEERREAD_SECTIONS:
        _corrections(config)
    if variant == "s2orc":
        _citations(config)
    elif variants.is_users_data(variant):
        _users_table(config)
    elif not variant:
        _sample(config)
    return config.lock()


def _corrections(config: ConfigDict) -> None:
    """What makes the paper's sizes learn on PeerRead. docs/training.md gives the reasons."""
    config.reference_width = 5  # so the embeddings learn at 0.005, and the layers at 0.0001
    config.model.embedding_scale = 0.03
    config.sampled_sentences = 48
    config.select = "auto"  # AUC
    config.patience = 10


def _citations(config: ConfigDict) -> None:
    """Table 2, for S2ORC. The paper does not give the epochs."""
    config.model.embedding_size = 300
    config.model.hidden_size = 100
    config.model.dropout = 0.2
    config.batch_size = 64
    config.epochs = 10


def _users_table(config: ConfigDict) -> None:
    """Our own settings, tuned on ICLR abstracts."""
    is_class = config.task in ("accept", "classes")
    config.data.vocabulary_size = 20_000
    config.model.embedding_size = 50 if is_class else 300
    config.model.embedding_scale = 0.1
    config.model.hidden_size = 32
    config.model.dropout = 0.3
    config.batch_size = 16 if is_class else 64
    config.learning_rate = 0.002
    config.reference_width = 32
    config.epochs = 10
    config.patience = 2
    config.warmup_epochs = 0.3
    config.clip_norm = 1.0
    config.average_decay = 0.99
    config.start_at_baseline = True
    config.regression_loss = "mse"


def _sample(config: ConfigDict) -> None:
    config.data.glove = "none"
    config.model.embedding_size = 32
    config.model.hidden_size = 32
    config.model.dropout = 0.1
    config.batch_size = 16
    config.epochs = 6
