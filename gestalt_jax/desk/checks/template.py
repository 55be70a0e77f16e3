"""`template`: whether the paper is in the venue's template, as it was given."""

from collections.abc import Iterator

from gestalt_jax.desk.checks.findings import Finding, NotRun, Results, severity
from gestalt_jax.desk.checks.venues import PAPER_SIZES, Rules, Venue
from gestalt_jax.reading.document import Document, Layout, Place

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
