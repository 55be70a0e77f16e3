"""A pretrained BERT over chunks of the whole paper, pooled with attention.

gestalt --config=encoder              # the synthetic sample; downloads MiniLM (90 MB)
gestalt --config=encoder:accept --config.data.path=papers.csv
gestalt --config=encoder:citations --config.data.path=papers.csv --config.model.unfrozen_layers=1
"""

from ml_collections import ConfigDict

from gestalt_jax import presets


def get_config(variant: str = "") -> ConfigDict:
    config = presets.base(variant, presets.TEXT_VARIANTS)
    config.model.name = "encoder"
    config.data.max_characters = presets.max_characters(variant)
    config.data.exclude = ""
    presets.add_encoder(config)
    config.model.hidden_size = 256
    config.model.dropout = 0.1
    config.start_from = ""
    presets.add_training(config, epochs=6, batch_size=32, learning_rate=0.001)
    config.pretrained_learning_rate = 0.0002
    presets.add_supervision(config, balance="none")
    config.regression_loss = "mse"
    config.average_decay = 0.99
    return config.lock()
