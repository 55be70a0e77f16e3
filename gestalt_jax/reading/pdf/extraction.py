"""Reads a PDF as a `Document`."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pypdfium2 as pdfium

from gestalt_jax.reading import assembly, isolation, wording
from gestalt_jax.reading.document import Document, Part, Passage, Place
from gestalt_jax.reading.pdf import (
    front_matter,
    furniture,
    geometry,
    graphics,
    lines,
    links,
    parts,
    prose,
    references,
    unread,
    visibility,
    words,
)
from gestalt_jax.reading.pdf.graphics import Graphics
from gestalt_jax.reading.pdf.lines import Line

MAX_PAGES = 300  # which take about a quarter of the time that a file is given
_BROKEN_REFERENCE = re.compile(
    r"(?<![\w?])\?\?(?![a-z]{2}|[A-Z\d?])|\[\?\]|\(\?([,;] ?\?)*\)"
    r"|(?:(?<=\bby )|(?<=\bin )|(?<=\bsee )|(?<=ollowing ))\?(?=[,.]| [a-z])"
    r"|(?<=\d{4}; )\?(?=[;)])|(?<=\()\?(?=; ?[A-Z])|(?<=\d, )\?(?=[,\]])|(?<=\[)\? ?(?=[],])"
)
_TYPEWRITER = re.compile(
    r"(?i)mon[ol]|cour|consol|(cm|sf|tx|x)tt"
)  # in a listing, ?? is an operator
_COMMON_WORDS = frozenset(
    ("the", "of", "and", "to", "in", "is", "for", "that", "we", "with", "on", "are", "this", "our")
)


def document(path: Path) -> Document:
    with pdfium.PdfDocument(path) as pdf:
        count = len(pdf)
        pages, sideways, drawings, hidden, linked, sizes, pictured = zip(
            *(_page(pdf, n) for n in range(min(count, MAX_PAGES))), strict=True
        )
        creator = pdf.get_metadata_value("Author").strip()
    _check_legible(" ".join(line.text for page in pages for line in page), len(pages))
    usual = prose.Typography.of(pages)
    bare = furniture.without_furniture(list(pages), usual)
    every = [line for page in bare for line in page]
    if not every:
        raise isolation.PdfError("the PDF has no text but running heads")

    front = front_matter.find(every, usual)
    text, listed = references.split(front.following, usual)
    entries, after = references.divide(listed, usual)
    body = _body(text, front.page, usual)
    paragraphs = (prose.flow(block, usual) for block in prose.paragraphs(body, usual))
    opening = [line for line in every[: front.end] if line.page >= front.page]
    extent = geometry.measure(opening + text or every, bare, drawings, usual, sizes, count)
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
        tuple(Part("reference", prose.flow(e, usual), Place(page=e[0].page + 1)) for e in entries),
        tuple(part for part in (*appendix, *loose, *closing) if part not in early),
        "\n\n".join(paragraphs),
        extent,
        doubts=tuple(front.doubts),
        hidden=_by_page(hidden),
        broken_references=tuple(
            Passage(line.text, Place(page=line.page + 1))
            for line in every
            if "?" in line.text and not _TYPEWRITER.search(line.font)
            for _ in _BROKEN_REFERENCE.finditer(line.text)
        ),
        byline=byline,
        imprint=tuple(_imprint(pages, bare, front.page, usual)),
        creators=(creator,) if creator else (),
        links=_by_page(linked),
        unread=(*assembly.text_among(byline), *unread.find(pages, pictured, drawings, count)),
    )


def _by_page(texts: Sequence[Sequence[str]]) -> tuple[Passage, ...]:
    return tuple(Passage(text, Place(page=n)) for n, each in enumerate(texts, 1) for text in each)


def _imprint(
    pages: Sequence[list[Line]], bare: Sequence[list[Line]], first: int, usual: prose.Typography
) -> Iterator[Passage]:
    """The first pages' heads and feet, and the small print at the foot of the first."""
    for number in range(first, min(first + 2, len(pages))):
        kept = set(map(id, bare[number]))

        def is_notice(line: Line) -> bool:
            is_small = line.page == first and line.baseline > 500 and line.size < 0.95 * usual.size
            return is_small or id(line) not in kept  # noqa: B023

        for wanted, run in itertools.groupby(pages[number], is_notice):
            if wanted:
                yield Passage(prose.flow(list(run), usual), Place(page=number + 1))


class _Page(NamedTuple):
    lines: list[Line]
    sideways: list[Line]
    drawn: Graphics
    hidden: list[str]
    links: list[str]
    size: tuple[int, int]
    pictured: int  # lines of text that it shows, and that could not be read


def _page(document: pdfium.PdfDocument, number: int) -> _Page:
    page = document[number]
    (found, frame), *turned = words.layers(page)
    sideways = [line for spans, _ in turned for line in lines.arrange(spans, number)]
    drawn = graphics.graphics(page, frame)
    seen, hidden = visibility.visible(page, found, frame, drawn)
    in_figures = {id(w) for w in seen if w.ink and w.ink.address not in drawn.text_order}
    # Some tools put each of a page's paragraphs into a form, as others do only with figures.
    if len(in_figures) < 0.8 * len(seen) or any(
        wording.CAPTION.match(f"{a.text} {b.text}")
        for a, b in itertools.pairwise(seen)
        if id(a) not in in_figures
    ):
        seen = [word for word in seen if id(word) not in in_figures]
    upright, (width, height) = lines.arrange(seen, number), map(round, page.get_size())
    linked = list(links.unprinted(page, frame, upright))
    pictured = unread.pictured_lines(page, frame, upright) if not sideways else 0
    return _Page(upright, sideways, drawn, hidden, linked, (width, height), pictured)


def _body(found: Sequence[Line], front_page: int, usual: prose.Typography) -> list[Line]:
    """Small print is a figure's lettering or, on the first page, a note on authors and venue."""

    def is_text(line: Line) -> bool:
        is_heading = line.text.isupper() or wording.NUMBERED_HEADING.match(line.text)
        is_contents = "......" in line.text.replace(" ", "")
        least = 0.95 if line.page == front_page and not is_heading else 0.75
        return (
            line.size > least * usual.size and any(map(str.isalpha, line.text)) and not is_contents
        )

    return list(filter(is_text, found))


def _check_legible(text: str, pages: int) -> None:
    if len(text) < 80 * pages:  # at most a stamp on each page
        raise isolation.PdfError("the PDF has no text layer; it may be a scan that needs OCR")
    written = text.lower().split()
    if sum(word in _COMMON_WORDS for word in written) < 0.04 * len(written):
        raise isolation.PdfError("the PDF's fonts give garbage, or its text is not English")
