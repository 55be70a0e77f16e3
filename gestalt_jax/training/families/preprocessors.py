"""The preprocessors that several families build from their config."""

import dataclasses
import itertools
from collections.abc import Sequence

from ml_collections import ConfigDict

from gestalt_jax.data.examples import Example, Preprocessor
from gestalt_jax.data.page_grids import GridPreprocessor
from gestalt_jax.data.text.cleaning import Cleaned
from gestalt_jax.data.text.plain import FromPdfs
from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import Paper
from gestalt_jax.reading.pdf.pages import HEIGHT, WIDTH


@dataclasses.dataclass(frozen=True)
class Both:
    """Reads the text and the grid of each paper. A paper that lacks either is unreadable."""

    text: Preprocessor
    grids: Preprocessor

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        pairs = zip(self.grids(papers), self.text(papers), strict=True)
        return list(itertools.starmap(_merged, pairs))


def _merged(first: Example | Unreadable, second: Example | Unreadable) -> Example | Unreadable:
    if isinstance(first, Unreadable):
        return first
    return second if isinstance(second, Unreadable) else first | second


def text_preprocessor(
    config: ConfigDict, preprocessor: Preprocessor, *, bodies: bool
) -> Preprocessor:
    """After the text has been taken from any file and, with `data.clean`, cleaned."""
    return FromPdfs(Cleaned(preprocessor) if config.data.clean else preprocessor, bodies)


def grid_preprocessor(
    config: ConfigDict, *, keep_short: bool, height: int | None = None
) -> GridPreprocessor:
    """Grids of the config's size, which are square unless it or the caller gives a height."""
    data, min_pages = config.data, 0 if keep_short else config.data.min_pages
    height = height or data.height or data.size
    return GridPreprocessor(data.size, height, data.renderer, data.mask, min_pages)


def display_preprocessor(config: ConfigDict) -> GridPreprocessor:
    """The grids that the model sees, but sharp and in proportion, for people to look at."""
    return GridPreprocessor(2 * WIDTH, 2 * HEIGHT, config.data.renderer, config.data.mask)
