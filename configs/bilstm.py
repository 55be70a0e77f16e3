"""A BiLSTM over the average word embedding of each sentence.

gestalt --config=bilstm                # the synthetic sample
gestalt --config=bilstm:peerread_cl    # with ',published': accuracy 80.1%, AUC 0.744 in the paper
gestalt --config=bilstm:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax import load_config
from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    config = load_config(f"han:{variant}")  # the paper trains all its networks alike
    config.model.name = "bilstm"
    if variants.is_users_data(variant):
        config.model.hidden_size = config.reference_width = 100
    return config
