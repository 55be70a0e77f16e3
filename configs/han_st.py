"""HAN with structure tags. --config.data.tags=2 is the paper's ablation.

gestalt --config=han_st                # the synthetic sample: AUC near 1
gestalt --config=han_st:peerread_cl    # with ',published': accuracy 81.8%, AUC 0.745 in the paper
gestalt --config=han_st:accept --config.data.path=papers.csv
"""

from ml_collections import ConfigDict

from gestalt_jax import load_config


def get_config(variant: str = "") -> ConfigDict:
    config = load_config(f"han:{variant}")
    config.data.tags = 3  # title, abstract and body
    config.data.section_tags = False  # in place of the body's tag, one for each role of section
    return config
