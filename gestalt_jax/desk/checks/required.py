"""`required_section`: the abstract, and the sections that a venue asks for."""

import re

from gestalt_jax.desk.checks import statements
from gestalt_jax.desk.checks.findings import Finding, NotRun, Results, severity
from gestalt_jax.desk.checks.venues import Venue
from gestalt_jax.reading import wording
from gestalt_jax.reading.document import Document, Part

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
    wanted = wording.squeezed(name).removesuffix("s")
    if part.kind == "heading":
        return bool(
            re.search(
                rf"{wanted}(?!s?of(?!our|th(is|e)(work|study|paper)))", wording.squeezed(part.text)
            )
        )
    # An unnumbered heading may be read as the first words of its paragraph.
    return wording.squeezed(statements.heading(part)).startswith(wanted)


def _is_like(part: Part, name: str) -> bool:
    if (kind := statements.statement(Part("heading", name))) and statements.statement(part) == kind:
        return True
    words = [word.rstrip("s") for word in name.lower().split() if word not in _VAGUE and word[2:]]
    if "checklist" in words and part.text.startswith("Question: "):  # under no heading
        return True
    return not kind and any(word in statements.heading(part).lower() for word in words)
