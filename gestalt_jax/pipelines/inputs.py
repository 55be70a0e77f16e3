"""Which reader turns papers into the input of a config's model."""

from ml_collections import ConfigDict

from gestalt_jax.data.examples import Reader
from gestalt_jax.data.pages import HEIGHT, WIDTH, SheetReader
from gestalt_jax.data.pdf_text import FromPdfs
from gestalt_jax.data.text import Cutoff, PlainReader, SentenceReader


def reader(config: ConfigDict, *, keep_short: bool = False, bodies: bool = True) -> Reader:
    """Scoring keeps papers with too few pages, and drops bodies if training had none."""
    data = config.data
    if "size" in data:
        return sheet_reader(config, keep_short=keep_short)
    if config.model.name == "tfidf":
        return FromPdfs(PlainReader(data.max_characters), bodies)
    return FromPdfs(SentenceReader(Cutoff(data.cutoff, data[f"max_{data.cutoff}"])), bodies)


def sheet_reader(config: ConfigDict, *, keep_short: bool) -> SheetReader:
    data = config.data
    in_proportion = config.model.name == "cyclegan"
    height = 4 * round(data.size * HEIGHT / WIDTH / 4) if in_proportion else data.size
    return SheetReader(
        data.size, height, data.renderer, data.mask, 0 if keep_short else data.min_pages
    )


def display_reader(config: ConfigDict) -> SheetReader:
    """The sheets that the model sees, sharp and in proportion, for people to look at."""
    return SheetReader(2 * WIDTH, 2 * HEIGHT, config.data.renderer, config.data.mask)
