"""The readers that several families build from their config."""

import dataclasses
import itertools
from collections.abc import Sequence

from ml_collections import ConfigDict

from gestalt_jax.data.paper import Paper
from gestalt_jax.data.pdf.extraction import FromPdfs
from gestalt_jax.data.pdf.pages import HEIGHT, WIDTH, SheetReader
from gestalt_jax.data.store.examples import Example, Reader
from gestalt_jax.data.text.cleaning import Cleaned
from gestalt_jax.errors import Unreadable


@dataclasses.dataclass(frozen=True)
class Both:
    """Reads the text and the sheet of each paper. A paper that lacks either is unreadable."""

    text: Reader
    sheets: Reader

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        pairs = zip(self.sheets(papers), self.text(papers), strict=True)
        return list(itertools.starmap(_merged, pairs))


def _merged(first: Example | Unreadable, second: Example | Unreadable) -> Example | Unreadable:
    if isinstance(first, Unreadable):
        return first
    return second if isinstance(second, Unreadable) else first | second


def text_reader(config: ConfigDict, reader: Reader, *, bodies: bool) -> Reader:
    """`reader`, after the text has been taken from any PDF and, with `data.clean`, cleaned."""
    return FromPdfs(Cleaned(reader) if config.data.get("clean") else reader, bodies)


def sheet_reader(config: ConfigDict, *, keep_short: bool, height: int | None = None) -> SheetReader:
    """Sheets of the config's size, which are square unless it or the caller gives a height."""
    data, min_pages = config.data, 0 if keep_short else config.data.min_pages
    height = height or data.get("height") or data.size
    return SheetReader(data.size, height, data.renderer, data.mask, min_pages)


def display_reader(config: ConfigDict) -> SheetReader:
    """The sheets that the model sees, but sharp and in proportion, for people to look at."""
    return SheetReader(2 * WIDTH, 2 * HEIGHT, config.data.renderer, config.data.mask)
