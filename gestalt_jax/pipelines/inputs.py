"""Which reader turns papers into the input of a config's model."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

from ml_collections import ConfigDict

from gestalt_jax.config import parts
from gestalt_jax.data.examples import Example, Reader
from gestalt_jax.data.pages import HEIGHT, WIDTH, SheetReader
from gestalt_jax.data.paper import Paper
from gestalt_jax.data.pdf_text import FromPdfs
from gestalt_jax.data.text import Cutoff, PlainReader, SentenceReader
from gestalt_jax.errors import Unreadable


@dataclasses.dataclass(frozen=True)
class Both:
    """The text and the sheet of papers that have both."""

    text: Reader
    sheets: Reader

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        pairs = zip(self.sheets(papers), self.text(papers), strict=True)
        return list(itertools.starmap(_merged, pairs))


def _merged(first: Example | Unreadable, second: Example | Unreadable) -> Example | Unreadable:
    if isinstance(first, Unreadable):
        return first
    return second if isinstance(second, Unreadable) else first | second


def reader(
    config: ConfigDict, run: Path | None = None, *, keep_short: bool = False, bodies: bool = True
) -> Reader:
    """Scoring keeps papers with too few pages, and drops bodies if training had none."""
    readers: list[Reader] = []
    if "max_characters" in config.data:
        readers.append(FromPdfs(_text_reader(config, run), bodies))
    if "size" in config.data:
        readers.append(sheet_reader(config, keep_short=keep_short))
    return Both(*readers) if len(readers) > 1 else readers[0]


def _text_reader(config: ConfigDict, run: Path | None) -> Reader:
    data = config.data
    if "tfidf" in parts(config):
        return PlainReader(data.max_characters)
    if "encoder" in parts(config):
        from gestalt_jax.pipelines import berts, encodings  # the other readers need no JAX

        limits = (config.model.unfrozen_layers, data.chunk_tokens, data.max_characters)
        return encodings.EncodingReader(berts.for_config(config, run), *limits)
    return SentenceReader(Cutoff(data.cutoff, data[f"max_{data.cutoff}"]))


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
