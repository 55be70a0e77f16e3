"""AWE: the average of a paper's word embeddings, and a linear head.

gestalt --config=awe                # the synthetic sample
gestalt --config=awe:peerread_cl    # with ',published': accuracy 73.7%, AUC 0.740 in the paper
gestalt --config=awe:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax import load_config
from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    config = load_config(f"han:{variant}")  # the paper trains all its networks alike
    config.model.name = "awe"
    config.reference_width = 0  # it has no wide layer
    if variants.is_users_data(variant):
        config.model.hidden_size = 100  # unused, but part of a run's identity
    return config
