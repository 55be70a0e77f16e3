"""`page_limit`: where the main text ends."""

import re
from collections.abc import Iterator, Sequence

from gestalt_jax.desk.checks import statements
from gestalt_jax.desk.checks.findings import Finding, NotRun, Results, severity
from gestalt_jax.desk.checks.venues import Venue
from gestalt_jax.reading import wording
from gestalt_jax.reading.document import Document, Part, Passage
from gestalt_jax.reading.sections import NAMES

_ANY_DEPTH = 9  # an unnumbered statement ends at any numbered heading


def page_limit(document: Document, venue: Venue) -> Results:
    limit, pages = venue.rules.max_pages, document.pages
    if not pages:
        yield NotRun("page_limit", "it needs a PDF")
        return
    if not limit:
        yield NotRun("page_limit", "give --venue or --max-pages")
        return
    last = pages.first + limit - 1
    beyond = [each for each in _counted(document, venue) if (each[2].place.page or 0) > last]
    text = [each for each in beyond if each[1].kind == "paragraph" and not each[0]]
    owner = "the limit is" if venue.has_own_limit else f"{venue.rules.title} allows"
    allowed = f"{owner} {limit} page{'s' * (limit > 1)}"
    if text:
        is_sure = document.references and "max_pages" not in venue.doubtful
        doubt = " No reference list was found, so it may be counted." * (not document.references)
        message = f"The main text ends on page {text[-1][2].place.page}, and {allowed}. Shorten it."
        found, message = text[0][2], message + doubt
    elif beyond:
        (name, part, found), is_sure = beyond[0], False
        what = f"The section on {name}" if name else f"{part.label.title()} {part.number}"
        message = f"{what} is on page {found.place.page}, and {allowed}. It may count: move it up."
    elif "appendix" not in venue.rules.uncounted and (first := _appendix(document, last)):
        found, is_sure = Passage(first.text, first.place), False
        message = f"There is an appendix, and {allowed} with it. Submit it as a separate file."
    else:
        return
    message += venue.caveat("max_pages")
    yield Finding("page_limit", severity(is_sure), found.place, found.text, message)


def last_page(document: Document, venue: Venue) -> int | None:
    """The one on which the text that counts ends."""
    counted = _counted(document, venue)
    pages = (
        p.place.page or 0 for name, part, p in counted if part.kind == "paragraph" and not name
    )
    return max(pages, default=0) or None


def _counted(document: Document, venue: Venue) -> Iterator[tuple[str, Part, Passage]]:
    """The prose and captions on each page that count, with the statement that they are in."""
    for name, part in _with_statements(document.main):
        # Limitations are part of the text, unless the venue says otherwise.
        within = "" if name == "limitations" else name
        is_counted = part.kind == "paragraph" and name not in venue.rules.uncounted
        if is_counted or part.kind == "caption":
            for piece in part.pieces or [Passage(part.text, part.place)]:
                if part.kind == "caption" or len(wording.words(piece.text)) >= 2:
                    yield ("" if part.kind == "caption" else within), part, piece


def _with_statements(parts: Sequence[Part]) -> Iterator[tuple[str, Part]]:
    """Each part with the statement that it is in, or ""."""
    name, depth, is_numbered = "", 0, False
    for part in parts:
        number = statements.number(part)
        is_numbered |= bool(number)
        if opened := statements.statement(part):
            name, depth = opened, number.count(".") if number else _ANY_DEPTH
        elif number:
            name = name if number.count(".") > depth else ""
        elif part.kind == "heading":
            has_role = any(re.search(n, wording.squeezed(part.text)) for n in NAMES.values())
            # An unnumbered heading after numbered ones is a part of a statement, or one of its own.
            own = name or f"“{part.text[:60]}”"
            name, depth = own if is_numbered and not has_role else "", _ANY_DEPTH
        yield name, part


def _appendix(document: Document, last: int) -> Part | None:
    headings = (part for part in document.appendix if part.kind == "heading")
    return next((part for part in headings if (part.place.page or 0) > last), None)
