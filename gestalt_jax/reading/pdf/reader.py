"""Reads a PDF as a `Document`, and measures its pages."""

import collections
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium

from gestalt_jax.errors import UserError
from gestalt_jax.reading import assembly, heuristics
from gestalt_jax.reading.document import Document, Measured, Pages, Part, Passage, Place, Property
from gestalt_jax.reading.pdf import (
    front_matter,
    graphics,
    layout,
    lines,
    open_pdf,
    parts,
    unresolved,
    visibility,
    words,
)
from gestalt_jax.reading.pdf.graphics import Graphics
from gestalt_jax.reading.pdf.lines import Line, Typography, join_lines, paragraphs

MAX_PAGES = 300  # which take about a quarter of the time that a file is given
_COMMON_WORDS = frozenset(
    ("the", "of", "and", "to", "in", "is", "for", "that", "we", "with", "on", "are", "this", "our")
)
_HEAD, _FOOT = 72, 715
_BANNER = re.compile(
    r"proceedings of|published (as|in|at|by)\b|under review|accepted (at|to|for|as)\b|^preprint"
    r"|arxiv:|©|copyright|open access version|ieee xplore|except for this watermark"
    r"|(conference|workshop) on .*\d{4}|confidential review|do not distribute|licen[cs]ed under",
    re.IGNORECASE,
)
_CELL = 4  # points, the side of the squares in which pictures are measured


def document(path: Path) -> Document:
    with open_pdf(path) as pdf:
        count = len(pdf)
        opened = [_page(pdf, number) for number in range(min(count, MAX_PAGES))]
    pages, sideways, drawings, hidden, linked, _, pictured, *_ = zip(*opened, strict=True)
    _check_legible(" ".join(line.text for page in pages for line in page), len(pages))
    usual = Typography.of(pages)
    bare = _without_running_heads(list(pages), usual)
    every = [line for page in bare for line in page]
    if not every:
        raise UserError("the PDF has no text but running heads")

    front = front_matter.find(every, usual)
    text, listed = parts.split_at_references(front.following, usual)
    entries, after = parts.reference_entries(listed, usual)
    body = _body(text, front.page, usual)
    blocks = (join_lines(block, usual) for block in paragraphs(body, usual))
    opening = [line for line in every[: front.end] if line.page >= front.page]
    extent = _measure_pages(opening + text or every, bare, opened, usual, count)
    main, appendix = assembly.split_appendix(parts.find(text, usual))
    # A figure may also stand above the abstract, sideways, or beside the start of the references.
    loose = [p for each in (opening, *sideways) for p in parts.find(each, usual) if p.label]
    closing = parts.find(after, usual)
    unclaimed = [*loose, *itertools.takewhile(lambda part: part.kind != "heading", closing)]
    last_page = (appendix[0].place.page or 0) - 1 if appendix else (text or every)[-1].page + 1
    early = [part for part in unclaimed if part.label and (part.place.page or 0) <= last_page]
    start = Place(page=front.page + 1)
    byline = tuple(Passage(line.text, Place(page=line.page + 1)) for line in front.byline)
    return Document(
        Part("title", front.title, start) if front.title else None,
        Part("abstract", front.abstract, start) if front.abstract else None,
        tuple(sorted([*main, *early], key=lambda part: part.place.page or 0)),
        tuple(Part("reference", join_lines(e, usual), Place(page=e[0].page + 1)) for e in entries),
        tuple(part for part in (*appendix, *loose, *closing) if part not in early),
        "\n\n".join(blocks),
        extent,
        doubts=tuple(front.doubts),
        hidden=_by_page(hidden),
        broken_references=(
            *unresolved.marks(every),
            *(key for page in opened for key in page.keys),
        ),
        byline=byline,
        imprint=tuple(_imprint(pages, bare, front.page, usual)),
        properties=tuple(each for page in opened for each in page.comments),
        links=_by_page(linked),
        unread=(
            *assembly.text_among(byline),
            *visibility.unread_pages(pages, pictured, drawings, count),
        ),
    )


def _by_page(texts: Sequence[Sequence[str]]) -> tuple[Passage, ...]:
    return tuple(Passage(text, Place(page=n)) for n, each in enumerate(texts, 1) for text in each)


def _imprint(
    pages: Sequence[list[Line]], bare: Sequence[list[Line]], first: int, usual: Typography
) -> Iterator[Passage]:
    """The first pages' heads and feet, and the small print at the foot of the first."""
    for number in range(first, min(first + 2, len(pages))):
        kept = set(map(id, bare[number]))

        def is_notice(line: Line) -> bool:
            is_small = line.page == first and line.baseline > 500 and line.size < 0.95 * usual.size
            return is_small or id(line) not in kept  # noqa: B023

        for wanted, run in itertools.groupby(pages[number], is_notice):
            if wanted:
                yield Passage(join_lines(list(run), usual), Place(page=number + 1))


class _Page(NamedTuple):
    lines: list[Line]
    sideways: list[Line]
    drawn: Graphics
    hidden: list[str]
    links: list[str]
    size: tuple[int, int]
    pictured: int  # lines of text that it shows, and that could not be read
    small_print: list[Measured]
    keys: list[Passage]  # of citations that have no entry
    comments: list[Property]


def _page(document: pdfium.PdfDocument, number: int) -> _Page:
    page = document[number]
    (found, frame), *turned = words.layers(page)
    sideways = [line for spans, _ in turned for line in lines.arrange(spans, number)]
    drawn = graphics.find(page, frame)
    order = drawn.order_of(found)
    is_seen, hidden = visibility.visible(page, found, frame, drawn, order)
    seen, is_own = found[is_seen], order[is_seen] >= 0
    small = list(layout.small_print(seen, number))
    # Some tools put each of a page's paragraphs into a form, as others do only with figures.
    pairs = zip(itertools.pairwise(seen.text), is_own, strict=False)
    if np.sum(~is_own) < 0.8 * len(seen) or any(
        heuristics.CAPTION.match(" ".join(pair)) for pair, own in pairs if own
    ):
        seen = seen[is_own]
    upright, (width, height) = lines.arrange(seen, number), map(round, page.get_size())
    linked = list(visibility.unprinted_links(page, frame, upright))
    pictured = visibility.pictured_lines(page, frame, upright) if not sideways else 0
    keys, place = list(unresolved.bold_keys(seen, upright)), Place(page=number + 1)
    for_checks = small, keys, list(visibility.comments(page, place))
    return _Page(upright, sideways, drawn, hidden, linked, (width, height), pictured, *for_checks)


def _body(found: Sequence[Line], front_page: int, usual: Typography) -> list[Line]:
    """Small print is a figure's lettering or, on the first page, a note on authors and venue."""

    def is_text(line: Line) -> bool:
        is_heading = line.text.isupper() or heuristics.NUMBERED_HEADING.match(line.text)
        is_contents = "......" in line.text.replace(" ", "")
        least = 0.95 if line.page == front_page and not is_heading else 0.75
        return (
            line.size > least * usual.size and any(map(str.isalpha, line.text)) and not is_contents
        )

    return list(filter(is_text, found))


def _check_legible(text: str, pages: int) -> None:
    if len(text) < 80 * pages:  # at most a stamp on each page
        raise UserError("the PDF has no text layer; it may be a scan that needs OCR")
    written = text.lower().split()
    if sum(word in _COMMON_WORDS for word in written) < 0.04 * len(written):
        raise UserError("the PDF's fonts give garbage, or its text is not English")


def _without_running_heads(pages: list[list[Line]], usual: Typography) -> list[list[Line]]:
    """Also without page numbers, banners and stamps."""

    def signature(line: Line) -> str | None:
        """The letters of a possible running head or stamp, which repeat from page to page."""
        in_margin = not _HEAD < line.baseline < _FOOT and line.size < 1.15 * usual.size
        near_edge = not 110 < line.baseline < 690 and line.size <= 1.01 * usual.size
        is_stamp = line.size > 2.5 * usual.size and line.baseline > 200
        return heuristics.only_letters(line.text) if in_margin or near_edge or is_stamp else None

    heights = collections.defaultdict(list)
    for line in (line for page in pages for line in page):
        heights[signature(line)].append((line.page, line.baseline))

    def is_removed(line: Line) -> bool:
        if (mark := signature(line)) is None:
            return line.page == 0 and line.baseline > 728 and bool(_BANNER.search(line.text))
        if not mark:  # a page number, but not an equation's number or a reference's last line
            return not line.text.endswith((")", "."))
        repeats = {page for page, height in heights[mark] if abs(height - line.baseline) < 6}
        if len(repeats) >= min(3, max(2, len(pages) - 1)):
            return True
        if line.page == 0 and line.baseline > 728 and line.size < 0.95 * usual.size:
            return True
        top, bottom = (110, _FOOT) if line.page == 0 else (55, 745)
        return not top < line.baseline < bottom and bool(_BANNER.search(line.text))

    return [[line for line in page if not is_removed(line)] for page in pages]


def _measure_pages(
    main: Sequence[Line],
    pages: Sequence[Sequence[Line]],
    opened: Sequence[_Page],
    usual: Typography,
    count: int,
) -> Pages:
    """`main` runs from the title to the references, in a PDF of `count` pages."""
    text = [line for line in main if line.size > 0.9 * usual.size] or main
    first, last = main[0].page, text[-1].page
    on_pages = [line for page in pages[first : last + 1] for line in page]
    fill = _fill(text[-1], [line for line in on_pages if heuristics.is_prose(line.text)] or text)
    shares = [_picture_share(opened[n].drawn, pages[n], usual) for n in range(first, last + 1)]
    own, size = pages[first : last + 1], statistics.mode(p.size for p in opened[first : last + 1])
    measured, area = layout.measure(own, size, usual), opened[first].drawn.page_area
    # A page that is turned has other margins.
    alike = [p for p, raw in zip(pages, opened, strict=True) if abs(raw.drawn.page_area - area) < 1]
    width = measured.block[0] * 792 / size[1] if measured and measured.columns > 1 else np.inf
    return Pages(
        *(count, first + 1, last - first + fill, fill, statistics.fmean(shares), measured),
        tuple(layout.overhangs(alike[first:], own, usual)),
        tuple(each for page in opened for each in page.small_print),
        tuple(layout.full_width(alike, width, usual)),
    )


def _fill(last: Line, text: Sequence[Line]) -> float:
    """How far through its page's columns this line is."""
    top, bottom = min(line.baseline for line in text), max(line.baseline for line in text)
    left, right = (
        float(np.quantile([getattr(x, side) for x in text], q))
        for side, q in (("left", 0.05), ("right", 0.95))
    )
    width = statistics.median(line.right - line.left for line in text)
    columns = max(1, int((right - left) / width + 0.1))
    column = np.clip(int((last.left - left + 10) / (right - left) * columns), 0, columns - 1)
    return float((column + np.clip((last.baseline - top) / max(bottom - top, 1), 0, 1)) / columns)


def _picture_share(drawn: Graphics, lines: Sequence[Line], usual: Typography) -> float:
    covered = np.zeros((792 // _CELL, int(drawn.page_area / 792) // _CELL + 1), bool)
    text = [line for line in lines if line.size > 0.85 * usual.size and len(line.text) > 25]
    x = np.array([(line.left + line.right) / 2 for line in text])
    y = np.array([line.baseline - 0.3 * line.size for line in text])
    for shape in drawn.figures:
        # A frame or a tint behind text is no picture.
        if shape.is_picture or shape.area < 300 or not shape.holds(x, y).any():
            left, top, right, bottom = (max(0, round(edge / _CELL)) for edge in shape[:4])
            covered[top:bottom, left:right] = True
    return float(covered.mean())
