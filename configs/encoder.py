"""A pretrained BERT over chunks of the whole paper, pooled with attention.

gestalt --config=encoder              # the synthetic sample; downloads MiniLM (90 MB)
gestalt --config=encoder:accept --config.data.path=papers.csv
gestalt --config=encoder:citations --config.data.path=papers.csv --config.model.unfrozen_layers=1
"""

from ml_collections import ConfigDict

from gestalt_jax.experiment import presets

# fmt: off
SETTINGS = {
    "variant":                  ("sample", "peerread", "s2orc", "accept", "citations"),
    "model.name":               "encoder",
    "model.encoder":            "sentence-transformers/all-MiniLM-L6-v2",
    "model.unfrozen_layers":    0,
    "model.hidden_size":        256,
    "model.dropout":            0.1,
    "data.max_characters":      (1000,     20_000,     20_000,  20_000,   20_000),
    "data.chunk_tokens":        128,
    "data.exclude":             "",
    "start_from":               "",
    "epochs":                   6,
    "batch_size":               32,
    "optimizer":                "adam",
    "learning_rate":            0.001,
    "pretrained_learning_rate": 0.0002,
    "decay_epochs":             0,
    "average_decay":            0.99,
    "balance":                  "none",
    "regression_loss":          "mse",
    "select":                   ("auto",   "accuracy", "auto",  "auto",   "auto"),
    "checkpoint_steps":         500,
}
# fmt: on


def get_config(variant: str = "") -> ConfigDict:
    return presets.from_table(variant, SETTINGS).lock()
