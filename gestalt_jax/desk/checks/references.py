"""`broken_reference`: what points at nothing, and what nothing points at."""

import itertools
import re
from collections.abc import Iterator

from gestalt_jax.desk.checks.findings import Finding, NotRun, Results, occurrences, severity
from gestalt_jax.reading.document import Document, SourceFaults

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
