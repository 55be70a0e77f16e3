"""Shen et al.'s Joint model: a text network and ResNet-18, trained together.

gestalt --config=joint                # the synthetic sample
gestalt --config=joint:accept --config.data.path=papers.csv       # with a pdf column
gestalt --config=joint:accept --config.data.path=papers.csv --config.model.text=encoder
gestalt --config=joint:peerread_cl    # downloads the PDFs from arXiv
"""

from ml_collections import ConfigDict

from gestalt_jax import load_config
from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    config = load_config(f"resnet18:{variant}")
    with config.unlocked():
        config.model.name = "joint"
        _text_half(config, variant)
        config.model.normalise = variants.is_users_data(variant)
        config.model.fusion_dropout = 0.3 if variants.is_users_data(variant) else 0.0

        config.optimizer = "adam"
        config.learning_rate = 0.001
        config.pretrained_learning_rate = 0.0002 if variants.is_users_data(variant) else 0.0001
        config.decay_epochs = 0
        config.patience = 0
        config.epochs = 10 if variant else 4
        config.frozen_epochs = config.get_ref("epochs") // 2  # follows an override of the epochs
    return config


def _text_half(config: ConfigDict, variant: str) -> None:
    config.model.text = "bilstm"  # as in Shen et al.; or "awe", "han" or "encoder"
    config.data.max_characters = 20_000
    config.data.clean = bool(variant)
    config.data.cutoff = "characters"
    config.data.max_sentences = 360
    config.data.tags = 0
    config.data.vocabulary_size = 10_000
    config.data.glove = "hub"
    config.model.embedding_size = 50
    config.model.embedding_scale = 0.1 if variants.is_users_data(variant) else 0.0
    config.model.hidden_size = 100
    config.model.dropout = 0.5

    config.model.encoder = "sentence-transformers/all-MiniLM-L6-v2"
    config.model.unfrozen_layers = 0
    config.frozen_precision = config.get_ref("precision").identity()  # follows it
    config.data.chunk_tokens = 128

    if config.task not in ("accept", "classes"):
        config.model.embedding_size = 300
        config.model.dropout = 0.2
    elif not variant:
        config.data.max_characters = 1000
        config.data.glove = "none"
        config.model.embedding_size = 32
        config.model.hidden_size = 32
        config.model.dropout = 0.1
