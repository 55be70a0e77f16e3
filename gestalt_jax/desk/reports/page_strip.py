"""Small pictures of a PDF's pages, with each finding marked where it is."""

import base64
import difflib
import functools
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pypdfium2 as pdfium

from gestalt_jax.desk.checks.findings import Finding
from gestalt_jax.desk.checks.paper import Inspection
from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import Paper
from gestalt_jax.reading import isolation
from gestalt_jax.reading.pdf import lines

_HEIGHT = 380  # pixels
_MOST_OF_MAIN, _MOST_PAGES = 12, 24


class Mark(NamedTuple):
    number: int  # of the finding, from 1
    severity: str
    box: tuple[float, float, float, float]  # left, top, width and height, in % of the page


class MarkedPage(NamedTuple):
    number: int
    picture: str  # as a data URL
    marks: list[Mark]


def marked_pages(paper: Paper, checked: Inspection) -> list[MarkedPage]:
    """The main text's pages, and any later one that has a finding."""
    if not checked.pages:
        return []
    marked = [each.place.page for each in checked.findings if each.place.page]
    main = range(1, min(checked.main_text_ends or 1, _MOST_OF_MAIN) + 1)
    numbers = sorted(list(dict.fromkeys([*main, *marked]))[:_MOST_PAGES])
    (found,) = isolation.map_files(functools.partial(_draw, numbers, checked.findings), [paper])
    return [] if isinstance(found, Unreadable) else found


def _draw(numbers: Sequence[int], findings: Sequence[Finding], path: Path) -> list[MarkedPage]:
    with pdfium.PdfDocument(path) as pdf:
        return [_page(pdf[number - 1], number, findings) for number in numbers]


def _page(page: pdfium.PdfPage, number: int, findings: Sequence[Finding]) -> MarkedPage:
    (width, height), stream = page.get_size(), io.BytesIO()
    page.render(_HEIGHT / max(width, height)).to_pil().convert("RGB").save(stream, "JPEG")
    own = [(index, each) for index, each in enumerate(findings, 1) if each.place.page == number]
    found = lines.lines(page) if own else []
    marks = [
        Mark(index, each.severity, _box(each, found, 792 * width / height)) for index, each in own
    ]
    picture = "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()
    return MarkedPage(number, picture, marks)


def _box(
    finding: Finding, found: Sequence[lines.Line], width: float
) -> tuple[float, float, float, float]:
    """Around the line that has most of the quotation, or else around the whole page."""
    quote = _letters(finding.quote)[: 50 if finding.check == "page_limit" else None]

    def shared(line: lines.Line) -> int:
        return (
            difflib.SequenceMatcher(None, quote, _letters(line.text), False)
            .find_longest_match()
            .size
        )

    line = max(found, key=shared, default=None)
    if not line or shared(line) < min(len(quote), 12) or not 0 < line.baseline < 792:
        return 3, 2, 94, 96
    left, right = max(line.left - 4, 0) / width, min(line.right + 4, width) / width
    top, bottom = (line.baseline - line.size - 3) / 792, (line.baseline + 6) / 792
    return 100 * left, 100 * top, 100 * (right - left), 100 * (bottom - top)


def _letters(text: str) -> str:
    return re.sub(r"[\s-]", "", text.lower())
