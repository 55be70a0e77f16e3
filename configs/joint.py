"""Shen et al.'s Joint model: a text network and ResNet-18, trained together.

gestalt --config=joint                # the synthetic sample
gestalt --config=joint:accept --config.data.path=papers.csv       # with a pdf column
gestalt --config=joint:accept --config.data.path=papers.csv --config.model.text=encoder
"""

from ml_collections import ConfigDict

from gestalt_jax import presets


def get_config(variant: str = "") -> ConfigDict:
    config = presets.base(variant, ("", "cvpg", "accept", "citations"))
    config.model.name = "joint"
    config.model.text = "bilstm"  # Shen et al.'s own
    presets.add_words(config, variant, tags=0)
    presets.add_encoder(config)
    presets.add_resnet(config, variant)
    presets.add_training(config, epochs=10 if variant else 4, batch_size=16, learning_rate=0.001)
    config.frozen_epochs = config.get_ref("epochs") // 2
    config.pretrained_learning_rate = 0.0001
    presets.add_supervision(config, balance="weight")
    return config.lock()
