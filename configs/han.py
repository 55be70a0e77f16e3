"""A hierarchical attention network, without tags.

gestalt --config=han                # the synthetic sample
gestalt --config=han:peerread_cl    # published: accuracy 80.3%, AUC 0.712
gestalt --config=han:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax import presets


def get_config(variant: str = "") -> ConfigDict:
    return presets.word_model("han", variant, tags=0).lock()
