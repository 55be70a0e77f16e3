"""`placeholder`, `hidden_text` and `broken_reference`: what should not be in any submission."""

import itertools
import re
from collections.abc import Iterator

from gestalt_jax.desk.checks import Finding, NotRun, Results, occurrences, severity
from gestalt_jax.reading.document import Document, SourceFaults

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


_WORDS_ERROR = re.compile(
    r"Error! ?(Reference source not found|Bookmark not defined|Not a valid (bookmark|link))"
)
_AFTER_A_NAME = re.compile(
    r"(?i)\b(fig(ure)?|tab(le)?|sec(tion)?|app(endix)?|eq(uation|n)?|alg(orithm)?|theorem|lemma"
    r"|proposition|corollary|definition|assumption|chapter|in|see)s?\.? \(?\?\?"
)
_IN_A_CITATION = re.compile(r"\[\? ?\]|\d[;,] \?[;,)\]]|\(\?;|[a-z] \(\?\)")
_NUMBERS = r"((?:\(?\d+[a-z]?\)?(?: ?\([a-z, –-]+\))?(?:,? and |,? or | to |, ?| ?[&–-] ?)?)+)"
_MENTIONS = {
    "figure": re.compile(rf"(?i)fig(?:ure)?s?\.? ?{_NUMBERS}"),
    "table": re.compile(rf"(?i)\bta?b(?:le|l)?s?\.? ?{_NUMBERS}"),
}
_RANGE = re.compile(r"(\d{1,3})(?: to | ?[–-] ?)(\d{1,3})")


def broken_references(document: Document) -> Results:
    if document.source:
        yield from _in_source(document, document.source)
    else:
        message = "A reference or citation is printed as “?”. Mend its key, and compile again."
        printed = [] if document.pages else occurrences(_AFTER_A_NAME, document.parts)
        for text, place in (
            *((each.text, each.place) for each in document.broken_references),
            *((each.quote, each.place) for each in printed),
        ):
            is_sure = _AFTER_A_NAME.search(text) or _IN_A_CITATION.search(text)
            yield Finding("broken_reference", severity(is_sure), place, text, message)
    for each in occurrences(_WORDS_ERROR, document.parts):
        message = "Word has lost the target of this cross-reference. Insert it again."
        yield Finding("broken_reference", "error", each.place, each.quote, message)
    if document.is_whole:
        yield from _never_mentioned(document)


def _in_source(document: Document, faults: SourceFaults) -> Results:
    for each in document.broken_references:
        is_key = "cite" in each.text.partition("{")[0].lower()
        message = (
            "The bibliography has no entry with this key. Add it, or mend the key."
            if is_key
            else "No \\label has this name, so it is printed as “??”. Add it, or mend the name."
        )
        level = severity(is_key or faults.has_labels)
        yield Finding("broken_reference", level, each.place, each.text, message)
    for each in faults.missing_files:
        message = "This file is not in the project. Add it, or mend its name and letter case."
        yield Finding("broken_reference", "error", each.place, each.text, message)
    for each in faults.repeated_labels:
        message = "This label is defined twice, so a \\ref may lead to the wrong place. Rename one."
        yield Finding("broken_reference", "warning", each.place, each.text, message)
    for _, repeated in itertools.groupby(faults.repeated_keys, lambda each: each.place.file):
        first, *others = repeated
        keys = ", ".join(dict.fromkeys(each.text for each in (first, *others)))
        message = "The bibliography has two entries with one key. Keep one of each."
        yield Finding("broken_reference", "warning", first.place, keys, message)
    if not faults.is_whole:
        yield NotRun("broken_reference", "with an input missing, labels and keys are unknown")
    elif not faults.has_entries:
        yield NotRun("broken_reference", "without the whole bibliography, keys are unknown")


def _never_mentioned(document: Document) -> Iterator[Finding]:
    for label, mention in _MENTIONS.items():
        # A caption's own number is no mention of it.
        texts = (part.text[part.kind == "caption" :] for part in document.parts)
        listed = " ".join(mention.findall(" ".join(texts)))
        numbers = set(map(int, re.findall(r"\d{1,3}", listed)))
        numbers.update(n for a, b in _RANGE.findall(listed) for n in range(int(a), int(b)))
        for part in document.main:
            if part.label == label and part.number.isdecimal() and int(part.number) not in numbers:
                numbers.add(int(part.number))
                message = f"The text never mentions {label.title()} {part.number}. Refer to it."
                yield Finding("broken_reference", "warning", part.place, part.text[:100], message)
