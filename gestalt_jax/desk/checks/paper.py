"""Runs every check that needs only the one paper."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

from gestalt_jax.desk.checks import (
    anonymity,
    leftovers,
    length,
    references,
    required,
    template,
    venues,
)
from gestalt_jax.desk.checks.findings import CHECKS, Finding, NotRun, Severity
from gestalt_jax.reading.document import Document, Place

_MOST_ALIKE = 200  # findings of one paper with the same message


@dataclasses.dataclass(frozen=True)
class Inspection:
    """What was found in one paper."""

    id: str
    findings: tuple[Finding, ...] = ()  # errors first
    not_run: tuple[NotRun, ...] = ()
    title: str = ""
    pages: int | None = None
    main_text_ends: int | None = None  # on this page
    venue: str = ""  # whose rules it was checked by, with their year
    remarks: tuple[str, ...] = ()  # about those rules, or on which file was read
    has_file: bool = True

    def count(self, severity: str) -> int:
        return sum(each.severity == severity for each in self.findings)

    def tally(self) -> str:
        """Such as "1 error (anonymity), 2 warnings (placeholder)", or "" if nothing was found."""
        said = []
        for severity in ("error", "warning"):
            checks = dict.fromkeys(f.check for f in self.findings if f.severity == severity)
            if count := self.count(severity):
                said.append(f"{count:,} {severity}{'s' * (count > 1)} ({', '.join(checks)})")
        return ", ".join(said)

    def unchecked(self) -> list[str]:
        """The checks that could not run, by reason."""
        by_reason = collections.defaultdict(list)
        for check, reason in self.not_run:
            by_reason[reason].append(check)
        return [f"{', '.join(checks)} ({reason})" for reason, checks in by_reason.items()]

    def plus(self, results: Iterable[Finding | NotRun]) -> "Inspection":
        every = list(dict.fromkeys([*self.findings, *self.not_run, *results]))
        found = [dataclasses.replace(f, id=self.id) for f in every if isinstance(f, Finding)]
        found.sort(key=lambda each: (each.severity, CHECKS.index(each.check)))
        not_run = tuple(each for each in every if isinstance(each, NotRun))
        return dataclasses.replace(self, findings=tuple(found), not_run=not_run)


def inspect(name: str, path: Path, document: Document, asked: venues.Request) -> Inspection:
    if not document.parts:
        return unreadable(name, path.name, "it has no text")
    venue = venues.for_paper(asked, document)
    results = [
        *_unread(document),
        *leftovers.hidden_text(document, path.suffix.lower()),
        *length.page_limit(document, venue),
        *anonymity.anonymity(document, venue),
        *required.required_sections(document, venue),
        *template.template(document, venue),
        *references.broken_references(document),
        *leftovers.placeholders(document),
    ]
    guesses = (doubt for doubt in document.doubts if "main file" in doubt)
    remarks = (*guesses, venue.assumption, "" if venue.has_own_limit else venue.rules.remark)
    return Inspection(
        name,
        title=document.title.text if document.title else "",
        pages=document.pages.count if document.pages else None,
        main_text_ends=length.last_page(document, venue),
        venue=venue.rules.title,
        remarks=tuple(filter(None, remarks)),
    ).plus(_abridged(results))


def unreadable(name: str, file: str, reason: str) -> Inspection:
    message = f"Nothing in it could be checked: {reason}."
    return Inspection(name).plus([Finding("unreadable", "error", Place(file), file, message)])


def _unread(document: Document) -> Iterator[Finding]:
    for part in document.unread:
        message = f"{part.fault} {part.remedy}"
        level: Severity = "error" if part.is_sure else "warning"
        yield Finding("unreadable", level, part.place, part.quote, message)
    for each in document.source.unclosed if document.source else ():
        message = "This is never closed, so what follows may be misread. Close it."
        yield Finding("unreadable", "warning", each.place, each.text.removeprefix("A "), message)


def _abridged(results: list[Finding | NotRun]) -> Iterator[Finding | NotRun]:
    """A fault that recurs is listed a few times, and the last of those counts the rest."""
    found = [each for each in dict.fromkeys(results) if isinstance(each, Finding)]
    totals = collections.Counter((each.severity, each.message) for each in found)
    seen = collections.Counter[tuple[str, str]]()
    for each in found:
        seen[kind := (each.severity, each.message)] += 1
        if seen[kind] == _MOST_ALIKE < totals[kind]:
            more = f"{each.message} There are {totals[kind] - _MOST_ALIKE:,} more like it."
            yield dataclasses.replace(each, message=more)
        elif seen[kind] <= _MOST_ALIKE:
            yield each
    yield from (each for each in results if isinstance(each, NotRun))
