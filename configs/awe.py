"""AWE: the average of a paper's word embeddings, and a linear head.

gestalt --config=awe                # the synthetic sample
gestalt --config=awe:peerread_cl    # published: accuracy 73.7%, AUC 0.740
gestalt --config=awe:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax import presets


def get_config(variant: str = "") -> ConfigDict:
    return presets.word_model("awe", variant, tags=0).lock()
