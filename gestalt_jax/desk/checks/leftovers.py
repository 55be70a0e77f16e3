"""`placeholder` and `hidden_text`: what should not be in a submitted paper at all."""

import re

from gestalt_jax.desk.checks.findings import Finding, NotRun, Results, occurrences, severity
from gestalt_jax.reading.document import Document

_PLACEHOLDER = re.compile(
    r"(?P<sure>\[(TODO|FIXME|TBD)\b|\b(TODO|FIXME):|[Ll]orem ipsum dolor|\[[Cc]itation needed\])"
    r"|\b(TODO|FIXME|TBD)\b|\bXX+(\.X+)? ?%|\[(CITE|REF|cite|ref)\]"
)
_SIGNED_NOTE = re.compile(
    r"\[(?!TODO|FIXME|Note|Input|Output|Example)[A-Z][A-Za-z]{1,11}: \w+,? \w"
)
_HINTS = (
    "TODO",
    "FIXME",
    "TBD",
    "orem ipsum",
    "XX",
    "itation needed",
    "[CITE",
    "[REF",
    "[cite",
    "[ref",
)
_AS_A_TOPIC = re.compile(r"""(["“‘'`]|\b(the|an?|as|like|or|with|tag|marker|string) )$""")
_TEMPLATES_TITLE = re.compile(
    r"(?i)formatting instructions for|author guidelines for|^instructions for \W?\w+ proceedings"
)
_TO_A_REVIEWER = re.compile(
    r"(?i)ignore (\w+ ){0,3}instructions|(positive|favou?rable|glowing) (review|assessment)"
    r"|\b(llm|ai|language model)s? review|as an? (ai|language model)|recommend\w* (\w+ ){0,3}accept"
    r"|accept this (paper|submission)|(highlight|mention) any (negative|weakness)|your review"
    r"|(highest|high|top|maximum) (score|rating)"
)


def placeholders(document: Document) -> Results:
    message = "This looks like a note or a stand-in. Finish it, or remove it."
    notes = document.source.notes if document.source else []
    if any(
        re.search(r"disable.*todonotes|todonotes.*disable", each.text) for each in document.imprint
    ):
        notes = [each for each in notes if not each.text.startswith(r"\todo")]
    for note in notes:
        yield Finding("placeholder", "error", note.place, note.text, message)
    for each in occurrences(_SIGNED_NOTE, (p for p in document.main if p.kind == "paragraph")):
        yield Finding("placeholder", "warning", each.place, each.quote, message)
    # In a listing, a table or an appendix, it is as often part of a prompt or of some code.
    in_appendix, noted = set(map(id, document.appendix)), {note.place for note in notes}
    hinted = (part for part in document.parts if any(hint in part.text for hint in _HINTS))
    for each in occurrences(_PLACEHOLDER, hinted):
        is_prose = each.part.kind != "aside" and id(each.part) not in in_appendix
        if each.place not in noted:
            level = severity(
                each.match["sure"] and is_prose and not _AS_A_TOPIC.search(each.before)
            )
            yield Finding("placeholder", level, each.place, each.quote, message)
    if (title := document.title) and _TEMPLATES_TITLE.search(title.text):
        message = "This is the template's own title. Replace it."
        yield Finding("placeholder", "error", title.place, title.text, message)


def hidden_text(document: Document, suffix: str) -> Results:
    if suffix in (".md", ".markdown", ".txt", ".json"):
        yield NotRun("hidden_text", "it needs a PDF, LaTeX or Word")
    for each in document.hidden:
        is_aimed = _TO_A_REVIEWER.search(each.text)
        message = (
            "Text that people cannot see addresses an automatic reviewer, which venues treat as "
            "misconduct. Remove it."
            if is_aimed
            else "People cannot see this text, but programs read it. Remove it, even if it is only "
            "left over in a cropped figure."
        )
        yield Finding("hidden_text", severity(is_aimed), each.place, each.text, message)
