"""AWE: the average of a paper's word embeddings, and a linear head.

gestalt --config=awe                # the synthetic sample
gestalt --config=awe:peerread_cl    # published: accuracy 73.7%, AUC 0.740
gestalt --config=awe:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax.experiment import presets

# The columns for PeerRead and S2ORC are Table 2 of Structure-Tags. Those for a table are ours.
# fmt: off
SETTINGS = {
    "variant":               ("sample", "peerread", "s2orc", "accept", "citations"),
    "model.name":            "awe",
    "model.embedding_size":  (32,       50,         300,     50,       300),
    "model.embedding_scale": (0.0,      0.0,        0.0,     0.1,      0.1),
    "model.hidden_size":     (32,       256,        100,     100,      100),
    "model.dropout":         (0.1,      0.5,        0.2,     0.3,      0.3),
    "data.tags":             0,
    "data.cutoff":           "characters",  # or "sentences"
    "data.max_characters":   (1000,     20_000,     20_000,  20_000,   20_000),
    "data.max_sentences":    360,
    "data.vocabulary_size":  (10_000,   10_000,     10_000,  20_000,   20_000),
    "data.glove":            ("none",   "hub",      "hub",   "hub",    "hub"),
    "epochs":                (6,        360,        10,      10,       10),
    "patience":              (0,        0,          0,       2,        2),
    "batch_size":            (16,       4,          64,      16,       64),
    "optimizer":             "adam",
    "learning_rate":         (0.005,    0.005,      0.005,   0.002,    0.002),
    "warmup_epochs":         (0.0,      0.0,        0.0,     0.3,      0.3),
    "decay_epochs":          0,
    "clip_norm":             (0.0,      0.0,        0.0,     1.0,      1.0),
    "average_decay":         (0.0,      0.0,        0.0,     0.99,     0.99),
    "start_at_baseline":     (False,    False,      False,   True,     True),
    "yearly_weight":         (None,     None,       None,    1.0,      1.0),
    "balance":               ("none",   "resample", "none",  "none",   "none"),
    "regression_loss":       ("mae",    "mae",      "mae",   "mse",    "mse"),
    "select":                ("auto",   "accuracy", "auto",  "auto",   "auto"),
    "checkpoint_steps":      500,
}
# fmt: on


def get_config(variant: str = "") -> ConfigDict:
    config = presets.from_table(variant, SETTINGS)
    if variant in ("peerread_lg", "peerread_iclr"):
        config.balance = "none"  # the paper resamples only cs.AI and cs.CL
    return config.lock()
