"""Work on PDFs, ours beside its peers: sheets and text."""

import itertools
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pdf2image
import pypdfium2 as pdfium
from PIL import Image

from benchmarks.work import Inputs, Work
from gestalt_jax.data.page_grids import GridPreprocessor
from gestalt_jax.paper import Paper
from gestalt_jax.reading import formats, isolation
from gestalt_jax.reading.pdf import lines, reader

_SIDE = 224


def sheets(inputs: Inputs) -> Work:
    """On all cores."""

    def render() -> list[np.ndarray]:
        read = GridPreprocessor(_SIDE, _SIDE, mask="none")(_papers(inputs))
        return [example["sheet"] for example in read]  # type: ignore[index]

    return Work(lambda: _brightness(render()), render, len(inputs.pdfs))


def sheets_by_the_papers_recipe(inputs: Inputs) -> Work:
    """On one core."""

    def sheet(path: Path) -> np.ndarray:
        whole = Image.new("RGB", (3400, 2200), "white")
        for index, page in enumerate(pdf2image.convert_from_path(path, 100, last_page=8)):
            whole.paste(page.resize((850, 1100)), (index % 4 * 850, index // 4 * 1100))
        return np.asarray(whole.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))

    def render() -> list[np.ndarray]:
        return list(map(sheet, inputs.pdfs))

    return Work(lambda: _brightness(render()), render, len(inputs.pdfs))


def text(inputs: Inputs) -> Work:
    """The whole reading, with structure and hidden text, on one core."""
    isolation.collect_garbage_rarely()
    return _reading(inputs, _our_lines, lambda: list(map(formats.read, inputs.pdfs)))


def text_by_pdfium(inputs: Inputs) -> Work:
    def plain(path: Path) -> str:
        return " ".join(page.get_textpage().get_text_range() for page in _pages(path))

    return _reading(inputs, plain, lambda: list(map(plain, inputs.pdfs)))


def text_by_pdfminer(inputs: Inputs) -> Work:
    from pdfminer.high_level import extract_text
    from pdfminer.layout import LAParams

    def plain(path: Path) -> str:
        # Without `all_texts`, a page that a stamping tool has wrapped comes out without spaces.
        return extract_text(path, maxpages=reader.MAX_PAGES, laparams=LAParams(all_texts=True))

    return _reading(inputs, plain, lambda: list(map(plain, inputs.pdfs)))


def _papers(inputs: Inputs) -> list[Paper]:
    return [Paper(path.stem, pdf=str(path)) for path in inputs.pdfs]


def _pages(path: Path) -> list[pdfium.PdfPage]:
    return list(itertools.islice(pdfium.PdfDocument(path), reader.MAX_PAGES))


def _our_lines(path: Path) -> str:
    return " ".join(line.text for page in _pages(path) for line in lines.lines(page))


def _reading(inputs: Inputs, plain: Callable[[Path], str], round: Callable[[], object]) -> Work:
    """Readers order and space their text differently, so they are compared on one word's count."""

    def counts() -> np.ndarray:
        return np.array([len(re.findall(r"\bthe\b", plain(path))) for path in inputs.pdfs])

    return Work(counts, round, len(inputs.pdfs))


def _brightness(sheets: list[np.ndarray]) -> np.ndarray:
    """Of each page. Two renderers cannot agree to the pixel."""
    return np.reshape(sheets, (-1, 2, _SIDE // 2, 4, _SIDE // 4, 3)).mean((2, 4, 5)).ravel() / 255
