"""The preprocessor of the page models."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gestalt_jax.data.examples import Example
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import isolation
from gestalt_jax.reading.pdf import pages


@dataclasses.dataclass(frozen=True)
class GridPreprocessor:
    """Gives `sheet`, uint8 [height, width, 3], and the number of `pages`."""

    width: int
    height: int
    renderer: str = "pdfium"
    mask: str = "margins"  # or "banner", on page 1 only as in the paper, or "none"
    min_pages: int = 0

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        if self.renderer == "poppler" and not shutil.which("pdftoppm"):
            raise UserError(
                "data.renderer=poppler needs Poppler: install it with 'apt-get install "
                "poppler-utils' or 'brew install poppler', or train with data.renderer=pdfium"
            )
        pdfs = [Paper(paper.id, pdf=paper.pdf) for paper in papers]
        return isolation.map_files(self.read, pdfs)

    def read(self, path: Path) -> Example:
        size = (self.width, self.height)
        grid, count = pages.page_grid(path, size, self.renderer, self.mask, self.min_pages)
        return {"sheet": grid, "pages": np.array([count], np.int32)}


def for_display(renderer: str, mask: str) -> GridPreprocessor:
    """The grids that a model sees, but sharp and in proportion, for people to look at."""
    return GridPreprocessor(2 * pages.WIDTH, 2 * pages.HEIGHT, renderer, mask)
