"""TF-IDF of words and word pairs with a linear model: the baseline to try first.

gestalt --config=tfidf                # the synthetic sample
gestalt --config=tfidf:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    config = variants.base(variant)
    config.data.max_characters = 20_000 if variant else 1000
    config.data.clean = bool(variant)  # authors add links and notices once a paper is accepted
    config.model.name = "tfidf"
    config.model.max_terms = 200_000
    config.model.style = False  # also case, punctuation, letter groups, title and lengths
    config.select = "auto"
    return config.lock()
