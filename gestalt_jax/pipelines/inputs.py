"""Which reader turns papers into the input of a config's model."""

from ml_collections import ConfigDict

from gestalt_jax.data.examples import Reader
from gestalt_jax.data.text import Cutoff, SentenceReader


def reader(config: ConfigDict) -> Reader:
    return SentenceReader(cutoff(config))


def cutoff(config: ConfigDict) -> Cutoff:
    return Cutoff(config.data.cutoff, config.data[f"max_{config.data.cutoff}"])
