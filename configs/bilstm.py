"""A BiLSTM over the average word embedding of each sentence.

gestalt --config=bilstm                # the synthetic sample
gestalt --config=bilstm:peerread_cl    # with ',published': accuracy 80.1%, AUC 0.744 in the paper
gestalt --config=bilstm:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    """Table 2 of Structure-Tags, for PeerRead. The functions below change it for other data."""
    variant, is_published = variants.split_published(variant)
    config = variants.base(variant)  # where the papers come from, and the task
    config.data.clean = True  # authors add links and notices once a paper is accepted
    config.data.cutoff = "characters"  # or "sentences"
    config.data.max_characters = 20_000
    config.data.max_sentences = 360
    config.data.vocabulary_size = 10_000
    config.data.glove = "hub"
    config.data.tags = 0

    config.model.name = "bilstm"
    config.model.embedding_size = 50
    config.model.embedding_scale = 0.0  # GloVe's own
    config.model.hidden_size = 256
    config.model.dropout = 0.5

    config.optimizer = "adam"
    config.learning_rate = 0.005
    config.batch_size = 4
    config.epochs = 360
    config.checkpoint_steps = 500
    config.balance = "resample" if variant in ("peerread_ai", "peerread_cl") else "none"
    config.select = "accuracy" if variant in variants.PEERREAD_SECTIONS else "auto"
    config.regression_loss = "mae"
    config.also = ""  # or "rating", to learn it beside acceptance
    config.also_weight = 0.85  # its share of the target, for papers with both labels
    config.also_only_weight = 0.5  # of a paper that has only that label
    # docs/training.md lists the other options, such as `loss` and `weight_decay`. They are off.

    if is_published:
        config.update_from_flattened_dict(variants.UNCORRECTED[variant])
    elif variant in variants.PEERREAD_SECTIONS:
        _corrections(config)
    if variant == "s2orc":
        _s2orc(config)
    elif variants.is_users_data(variant):
        _users_table(config)
    elif not variant:
        _sample(config)
    return config.lock()


def _corrections(config: ConfigDict) -> None:
    """What makes the paper's sizes learn on PeerRead. docs/training.md gives the reasons."""
    config.reference_width = 5  # so the embeddings learn at 0.005, and the layers at 0.0001
    config.model.embedding_scale = 0.03
    config.sampled_sentences = 48  # of each paper, drawn anew in each epoch
    config.select = "auto"  # AUC
    config.patience = 10


def _s2orc(config: ConfigDict) -> None:
    """Table 2, for citations. The paper does not give the epochs."""
    config.model.embedding_size = 300
    config.model.hidden_size = 100
    config.model.dropout = 0.2
    config.batch_size = 64
    config.epochs = 10


def _users_table(config: ConfigDict) -> None:
    """Our own settings, tuned on ICLR abstracts."""
    has_classes = variants.has_classes(config.task)
    config.data.vocabulary_size = 20_000
    config.model.embedding_size = 50 if has_classes else 300
    config.model.embedding_scale = 0.1
    config.model.hidden_size = 100
    config.model.dropout = 0.3
    config.batch_size = 16 if has_classes else 64
    config.learning_rate = 0.002
    config.reference_width = 100  # wider layers would learn slower in proportion
    config.epochs = 10
    config.patience = 2
    config.warmup_epochs = 0.3
    config.clip_norm = 1.0
    config.average_decay = 0.99
    config.start_at_baseline = True
    config.balance = "weight" if config.task == "classes" else "none"
    config.regression_loss = "mse"


def _sample(config: ConfigDict) -> None:
    config.data.clean = False
    config.data.max_characters = 1000
    config.data.glove = "none"
    config.model.embedding_size = 32
    config.model.hidden_size = 32
    config.model.dropout = 0.1
    config.batch_size = 16
    config.epochs = 6
