"""TF-IDF of words and word pairs with a linear model: the baseline to try first.

gestalt --config=tfidf                # the synthetic sample
gestalt --config=tfidf:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax.experiment import presets

# fmt: off
SETTINGS = {
    "variant":             ("sample", "peerread", "s2orc", "accept", "citations"),
    "model.name":          "tfidf",
    "model.max_terms":     200_000,
    "model.style":         False,  # also case, punctuation, letter groups, title and lengths
    "data.max_characters": (1000,     20_000,     20_000,  20_000,   20_000),
    "select":              "auto",
}
# fmt: on


def get_config(variant: str = "") -> ConfigDict:
    return presets.from_table(variant, SETTINGS).lock()
