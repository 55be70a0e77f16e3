"""A BiLSTM over the average word embedding of each sentence.

gestalt --config=bilstm                # the synthetic sample
gestalt --config=bilstm:peerread_cl    # published: accuracy 80.1%, AUC 0.744
gestalt --config=bilstm:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax import presets


def get_config(variant: str = "") -> ConfigDict:
    return presets.word_model("bilstm", variant, tags=0).lock()
