"""`page_limit`, `required_section` and `template`: whether a paper has the form asked for."""

import re
from collections.abc import Iterator, Sequence

from gestalt_jax.desk.checks import Finding, NotRun, Results, severity, venues
from gestalt_jax.desk.checks.venues import PAPER_SIZES, Rules, Venue
from gestalt_jax.reading import heuristics
from gestalt_jax.reading.document import Document, Layout, Part, Passage, Place
from gestalt_jax.reading.structure import NAMES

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
                if part.kind == "caption" or len(heuristics.words(piece.text)) >= 2:
                    yield ("" if part.kind == "caption" else within), part, piece


def _with_statements(parts: Sequence[Part]) -> Iterator[tuple[str, Part]]:
    """Each part with the statement that it is in, or ""."""
    name, depth, is_numbered = "", 0, False
    for part in parts:
        number = venues.number_of(part)
        is_numbered |= bool(number)
        if opened := venues.statement_of(part):
            name, depth = opened, number.count(".") if number else _ANY_DEPTH
        elif number:
            name = name if number.count(".") > depth else ""
        elif part.kind == "heading":
            has_role = any(re.search(n, heuristics.only_letters(part.text)) for n in NAMES.values())
            # An unnumbered heading after numbered ones is a part of a statement, or one of its own.
            own = name or f"“{part.text[:60]}”"
            name, depth = own if is_numbered and not has_role else "", _ANY_DEPTH
        yield name, part


def _appendix(document: Document, last: int) -> Part | None:
    headings = (part for part in document.appendix if part.kind == "heading")
    return next((part for part in headings if (part.place.page or 0) > last), None)


_VAGUE = ("statement", "paper", "section", "and", "the", "of", "use", "usage", "neurips")


def required_sections(document: Document, venue: Venue) -> Results:
    start, rules = document.parts[0].place, venue.rules
    if not document.abstract:
        message = "No abstract was found. If there is one, give it the heading “Abstract”."
        yield Finding("required_section", "warning", start, document.parts[0].text, message)
    if not rules.name:
        yield NotRun("required_section", "give --venue")
    for name in rules.required:
        comes_last = "checklist" in name.lower()
        if any(_is_named(part, name) for part in (document.parts if comes_last else document.main)):
            continue
        message, is_sure = f"{rules.title} requires a section “{name}”", False
        if found := next((part for part in document.appendix if _is_named(part, name)), None):
            message += " before the references, and this one follows them. Move it."
        elif found := next((part for part in document.parts if _is_like(part, name)), None):
            message += ", and this is the nearest. Give it that heading."
        else:
            message += ", and there is none. Add it."
            within = document.parts if comes_last else document.main
            headings = [part for part in within if part.kind == "heading"]
            found = (headings or document.parts)[-1]
            is_sure = bool(headings) and document.is_whole and "required" not in venue.doubtful
        message += venue.caveat("required")
        yield Finding("required_section", severity(is_sure), found.place, found.text[:80], message)


def _is_named(part: Part, name: str) -> bool:
    wanted = heuristics.only_letters(name).removesuffix("s")
    if part.kind == "heading":
        return bool(
            re.search(
                rf"{wanted}(?!s?of(?!our|th(is|e)(work|study|paper)))",
                heuristics.only_letters(part.text),
            )
        )
    # An unnumbered heading may be read as the first words of its paragraph.
    return heuristics.only_letters(venues.heading_of(part)).startswith(wanted)


def _is_like(part: Part, name: str) -> bool:
    if (kind := venues.statement_of(Part("heading", name))) and venues.statement_of(part) == kind:
        return True
    words = [word.rstrip("s") for word in name.lower().split() if word not in _VAGUE and word[2:]]
    if "checklist" in words and part.text.startswith("Question: "):  # under no heading
        return True
    return not kind and any(word in venues.heading_of(part).lower() for word in words)


# In points: how far off a measure may be without a warning, and without an error.
_PAPER = 9
_SMALLER_TYPE, _LARGER_TYPE = (0.3, 0.7), 0.7
_LARGER_BLOCK = (9, 24)
_REMEDY = "Use the template as it is, without packages or commands that change its layout."


def template(document: Document, venue: Venue) -> Results:
    rules, used = venue.rules, venue.template
    if used and rules.imprint and used.editions[-1].imprint != rules.imprint:
        message = f"This is the template of {used.editions[0].name}. Use that of {rules.title}."
        yield Finding("template", "error", used.evidence.place, used.evidence.text, message)
        return
    if rules.imprint and not used and (document.pages or document.source):
        first = next(iter(document.imprint if document.source else ()), document.parts[0])
        message = f"Nothing shows that this is the template of {rules.title}. Use that one."
        yield Finding("template", "warning", first.place, first.text, message)
    is_comparable = rules.imprint and rules.year and not venue.assumption
    if used and is_comparable and used.year not in (0, rules.year):
        message = f"This is the template of {used.year}. Use that of {rules.year}."
        yield Finding("template", "warning", used.evidence.place, used.evidence.text, message)
    if not document.pages:
        yield NotRun("template", "it needs a PDF")
    elif not (rules.paper or rules.columns or rules.font_size or rules.text_block):
        yield NotRun("template", "the rules give no layout" if rules.name else "give --venue")
    elif not document.pages.layout:
        yield NotRun("template", "no page has enough prose to measure")
    else:
        place = Place(page=document.pages.first)
        for rule, is_sure, found, wanted in _departures(document.pages.layout, rules):
            message = f"The paper has {found}, and {rules.title} asks for {wanted}. {_REMEDY}"
            level = severity(is_sure and rule not in venue.doubtful)
            yield Finding("template", level, place, found, message + venue.caveat(rule))


def _departures(layout: Layout, rules: Rules) -> Iterator[tuple[str, bool, str, str]]:
    """Each broken rule, whether that is sure, what was measured and what is wanted."""
    if rules.paper and not _fits(layout.page, rules.paper):
        named = (name.title() for name in PAPER_SIZES if _fits(layout.page, name))
        found = next(named, _inches(*layout.page))
        yield "paper", True, f"{found} pages", rules.paper.title()
    if rules.columns and layout.columns != rules.columns:
        found = f"{layout.columns} column{'s' * (layout.columns > 1)}"
        yield "columns", True, found, str(rules.columns)
    lack = rules.font_size - layout.font_size
    if rules.font_size and not -_LARGER_TYPE < lack < _SMALLER_TYPE[0]:
        found = f"{layout.font_size:.1f} point type"
        yield "font_size", lack > _SMALLER_TYPE[1], found, f"{rules.font_size:g}"
    if wanted := [72 * side for side in rules.text_block]:
        excess = max(own - most for own, most in zip(layout.block, wanted, strict=True))
        if excess > _LARGER_BLOCK[0]:
            found = f"a text block of {_inches(*layout.block)}"
            yield "text_block", excess > _LARGER_BLOCK[1], found, _inches(*wanted)


def _fits(page: tuple[float, float], paper: str) -> bool:
    return all(abs(a - b) <= _PAPER for a, b in zip(page, PAPER_SIZES[paper], strict=True))


def _inches(width: float, height: float) -> str:
    return f"{width / 72:.3g} × {height / 72:.3g} inch"
