"""Which reader turns papers into the input of a config's model."""

from ml_collections import ConfigDict

from gestalt_jax.data.examples import Reader
from gestalt_jax.data.pages import HEIGHT, WIDTH, SheetReader
from gestalt_jax.data.text import Cutoff, PlainReader, SentenceReader


def reader(config: ConfigDict) -> Reader:
    data = config.data
    if config.model.name == "tfidf":
        return PlainReader(data.max_characters)
    if "size" in data:
        return SheetReader(data.size, data.size, data.renderer, data.mask, data.min_pages)
    return SentenceReader(Cutoff(data.cutoff, data[f"max_{data.cutoff}"]))


def display_reader(config: ConfigDict) -> SheetReader:
    """The sheets that the model sees, sharp and in proportion, for people to look at."""
    return SheetReader(2 * WIDTH, 2 * HEIGHT, config.data.renderer, config.data.mask)
