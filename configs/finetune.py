"""Full fine-tuning of a pretrained encoder of any depth: its embeddings and every layer.

gestalt --config=finetune             # the synthetic sample; downloads MiniLM (90 MB)
gestalt --config=finetune:accept --config.data.path=papers.csv
gestalt --config=finetune:accept --config.data.path=papers.csv \\
    --config.model.encoder=FacebookAI/roberta-base
"""

from ml_collections import ConfigDict

from gestalt_jax import load_config


def get_config(variant: str = "") -> ConfigDict:
    config = load_config(f"encoder:{variant}")
    config.model.tune_embeddings = True
    config.model.encoder_dropout = 0.1

    config.optimizer = "adamw"
    config.weight_decay = 0.01
    config.pretrained_learning_rate = 0.00003
    config.clip_norm = 1.0
    config.epochs = 3
    config.warmup_epochs = config.get_ref("epochs").to_float() * 0.1  # follows the epochs
    config.batch_size = 16
    return config
