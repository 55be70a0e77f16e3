"""Runs the checks on one paper: its file, and the PDF beside its source."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gestalt_jax.desk.checks import (
    CHECKS,
    Finding,
    NotRun,
    anonymity,
    formatting,
    leftovers,
    likeness,
    references,
    severity,
    template,
    venues,
)
from gestalt_jax.desk.checks.authors import Authors
from gestalt_jax.errors import UserError
from gestalt_jax.reading import file_cache, formats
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
    pdf: str = ""  # the path of the one that was checked
    status: str = ""  # such as "withdrawn", if that is why it was not checked
    dismissed: tuple[Finding, ...] = ()
    cells: Mapping[str, Any] = dataclasses.field(default_factory=dict, compare=False, repr=False)

    def count(self, level: str) -> int:
        return sum(each.severity == level for each in self.findings)

    def tally(self) -> str:
        """Such as "1 error (anonymity), 2 warnings (placeholder)", or "" if nothing was found."""
        if self.status:
            return self.status
        said = []
        for level in ("error", "warning"):
            checks = dict.fromkeys(f.check for f in self.findings if f.severity == level)
            if count := self.count(level):
                said.append(f"{count:,} {level}{'s' * (count > 1)} ({', '.join(checks)})")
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


def inspect(
    name: str, path: Path, document: Document, asked: venues.Request, authors: Authors
) -> Inspection:
    """A LaTeX project and the PDF that was compiled from it are one paper."""
    found = _of_file(name, path, document, asked, authors)
    if not (document.source and document.parts and (pdf := formats.compiled(path))):
        return found
    try:
        printed = file_cache.document(pdf)
    except UserError as error:
        return found.plus(unreadable(name, pdf.name, str(error)).findings)
    # The source names the venue's year and the authors, which a review copy may not.
    commands = (each for each in document.imprint if each.text.startswith("\\"))
    known = dataclasses.replace(
        printed, authors=document.authors, imprint=(*printed.imprint, *commands)
    )
    of_pdf = _of_file(name, pdf, known, asked, authors)
    is_resolved = document.is_whole and document.source.has_entries
    added = [
        _in_pdf(each, pdf.name, is_resolved)
        for each in of_pdf.findings
        if not any(_is_said_by(each, own) for own in found.findings)
    ]
    lacking = {each.check for each in of_pdf.not_run}
    return dataclasses.replace(
        of_pdf,
        title=found.title,
        findings=found.findings,
        not_run=tuple(e for e in found.not_run if e.check in lacking and "PDF" not in e.reason),
        remarks=tuple(dict.fromkeys([f"{pdf.name} was checked with its source.", *found.remarks])),
    ).plus([*added, *of_pdf.not_run, *likeness.stale(document, printed, pdf.name)])


def _in_pdf(finding: Finding, name: str, is_resolved: bool) -> Finding:
    place = dataclasses.replace(finding.place, file=finding.place.file or name)
    if is_resolved and "Mend its key" in finding.message:
        message = "This looks unresolved, but the source has every key. Compile it again."
        return dataclasses.replace(finding, place=place, severity="warning", message=message)
    return dataclasses.replace(finding, place=place)


def _is_said_by(printed: Finding, in_source: Finding) -> bool:
    """The source has the line, but cannot quote a fault as it is printed."""
    if printed.check != in_source.check or printed.severity < in_source.severity:
        return False
    if printed.check == "broken_reference" and in_source.severity == "error":
        return True
    is_same = printed.message == in_source.message
    return is_same and (printed.check != "placeholder" or printed.is_like(in_source))


def _of_file(
    name: str, path: Path, document: Document, asked: venues.Request, authors: Authors
) -> Inspection:
    if not document.parts:
        return unreadable(name, path.name, "it has no text")
    if document.pages:
        from gestalt_jax.reading.pdf import properties  # only a worker needs pypdf

        document = properties.added(document, path)
    venue = venues.for_paper(asked, document)
    results = [
        *_unread(document),
        *leftovers.hidden_text(document, path.suffix.lower(), venue.rules.planted),
        *formatting.page_limit(document, venue),
        *anonymity.anonymity(document, venue, authors),
        *formatting.required_sections(document, venue),
        *template.template(document, venue),
        *references.broken_references(document),
        *leftovers.placeholders(document, venue),
    ]
    guesses = (doubt.text for doubt in document.doubts if doubt.about == "main file")
    remarks = (*guesses, venue.assumption, "" if venue.has_own_limit else venue.rules.remark)
    return Inspection(
        name,
        title=document.title.text if document.title else "",
        pages=document.pages.count if document.pages else None,
        main_text_ends=formatting.last_page(document, venue),
        venue=venue.rules.title,
        remarks=tuple(filter(None, remarks)),
        pdf=str(path) if document.pages else "",
    ).plus(_abridged(results))


def unreadable(name: str, file: str, reason: str) -> Inspection:
    message = f"Nothing in it could be checked: {reason}."
    return Inspection(name).plus([Finding("unreadable", "error", Place(file), file, message)])


def _unread(document: Document) -> Iterator[Finding]:
    for part in document.unread:
        message = f"{part.fault} {part.remedy}"
        yield Finding("unreadable", severity(part.is_sure), part.place, part.quote, message)
    for each in document.source.unclosed if document.source else ():
        message = "This is never closed, so what follows may be misread. Close it."
        yield Finding("unreadable", "warning", each.place, each.text, message)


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
