"""Deep Paper Gestalt: ResNet-18 on a sheet of a paper's first 8 pages.

gestalt --config=resnet18             # the synthetic sample, from scratch: AUC near 1
gestalt --config=resnet18:cvpg        # published: accuracy 92%
gestalt --config=resnet18:accept --config.data.path=papers.csv    # with a pdf column
"""

from ml_collections import ConfigDict

from gestalt_jax import presets


def get_config(variant: str = "") -> ConfigDict:
    config = presets.base(variant, ("", "cvpg", "accept", "citations"))
    config.model.name = "resnet18"
    presets.add_resnet(config, variant)
    presets.add_supervision(config, balance="weight")
    config.optimizer = "sgd"
    if variant:
        presets.add_training(config, epochs=50, batch_size=16, learning_rate=0.001)
        config.decay_epochs = 10
    else:
        presets.add_training(config, epochs=6, batch_size=16, learning_rate=0.01)
    return config.lock()
