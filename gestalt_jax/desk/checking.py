"""Runs the checks: on each paper alone, on whichever core is free, and then between papers."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gestalt_jax import files, outputs
from gestalt_jax.desk.checks import (
    CHECKS,
    COLUMNS,
    Finding,
    NotRun,
    anonymity,
    formatting,
    leftovers,
    likeness,
    severity,
    venues,
)
from gestalt_jax.desk.tables import SUFFIXES, is_workbook, write_sheet, write_workbook
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import formats, isolation, sources, tables
from gestalt_jax.reading.document import Document, Place
from gestalt_jax.reading.result import Reading
from gestalt_jax.reading.tables.reader import PdfFolder
from gestalt_jax.terminal import bar

_MOST_ALIKE = 200  # findings of one paper with the same message
PAPER_COLUMNS = (
    "pages",
    "main text ends",
    "errors",
    "warnings",
    "findings",
    "not checked",
    "rules",
)
ABOUT_FINDINGS = (
    "A finding is a fact about a file, with its place and a quotation. An error is one that the "
    "check is sure of, and the rest are warnings. The checks are automatic: open the paper at that "
    "place before you act on one."
)
ABOUT_SCORES = (
    "A score measures resemblance to past papers, not merit. It repeats the habits and biases of "
    "the decisions that it learnt from, and is never a reason to reject a paper."
)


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

    def count(self, level: str) -> int:
        return sum(each.severity == level for each in self.findings)

    def tally(self) -> str:
        """Such as "1 error (anonymity), 2 warnings (placeholder)", or "" if nothing was found."""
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


def inspect(name: str, path: Path, document: Document, asked: venues.Request) -> Inspection:
    if not document.parts:
        return _unreadable(name, path.name, "it has no text")
    venue = venues.for_paper(asked, document)
    results = [
        *_unread(document),
        *leftovers.hidden_text(document, path.suffix.lower()),
        *formatting.page_limit(document, venue),
        *anonymity.anonymity(document, venue),
        *formatting.required_sections(document, venue),
        *formatting.template(document, venue),
        *leftovers.broken_references(document),
        *leftovers.placeholders(document),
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
    ).plus(_abridged(results))


def _unreadable(name: str, file: str, reason: str) -> Inspection:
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


class Checked(NamedTuple):
    inspection: Inspection
    fingerprint: likeness.Fingerprint


def each_alone(
    given: Sequence[Reading | Unreadable], asked: venues.Request, needs_files: bool = False
) -> Iterator[Checked]:
    """Opens the files that are not open yet. Only the findings come back from the workers."""
    closed = [
        each.paper for each in given if isinstance(each, Reading) and sources.is_unopened(each)
    ]
    opened = iter(isolation.map_papers(functools.partial(_of_file, asked), closed))
    for each in given:
        if isinstance(each, Unreadable):
            yield _without_text(Paper(each.id), _unreadable(each.id, each.id, each.reason))
        elif each.document:
            yield _of_document(asked, each.paper, each.document)
        elif not each.paper.source:
            yield _without_text(each.paper, _without_file(each.paper.id, needs_files))
        elif isinstance(found := each.fault or next(opened), Checked):
            yield found
        else:
            name, reason = Path(each.paper.source).name, found.reason
            yield _without_text(each.paper, _unreadable(each.paper.id, name, reason))


def together(checked: Sequence[Checked]) -> list[Inspection]:
    inspections = [each.inspection for each in checked]
    if len(checked) > 1:
        found = collections.defaultdict(list)
        for index, finding in likeness.duplicates([each.fingerprint for each in checked]):
            found[index].append(finding)
        inspections = [each.plus(found[index]) for index, each in enumerate(inspections)]
    return inspections


def _of_file(asked: venues.Request, given: Paper) -> Checked:
    return _of_document(asked, given, formats.document(Path(given.source)))


def _of_document(asked: venues.Request, given: Paper, document: Document) -> Checked:
    found = inspect(given.id, Path(given.source), document, asked)
    if document.parts:
        found = found.plus(likeness.mismatch(given, document))
    title = given.title or found.title
    abstract = given.abstract or (document.abstract.text if document.abstract else "")
    fingerprint = likeness.Fingerprint(given.id, title, abstract, likeness.phrases(document))
    return Checked(dataclasses.replace(found, title=title), fingerprint)


def _without_file(name: str, needs_file: bool) -> Inspection:
    if needs_file:
        return _unreadable(name, name, "the folder has no PDF with its id")
    skipped = (NotRun(check, "it has no file") for check in CHECKS if check != "duplicate")
    return Inspection(name, not_run=tuple(skipped), has_file=False)


def _without_text(given: Paper, found: Inspection) -> Checked:
    fingerprint = likeness.Fingerprint(given.id, given.title, given.abstract, np.zeros(0, "u8"))
    return Checked(dataclasses.replace(found, title=given.title), fingerprint)


@dataclasses.dataclass(frozen=True)
class Checks:
    papers: list[Inspection]

    @property
    def findings(self) -> list[Finding]:
        return [finding for paper in self.papers for finding in paper.findings]

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self.findings if each.severity == "error"]

    def notes(self) -> list[str]:
        """Whose rules were applied, and what could not be checked."""
        notes = [f"Rules: {paper.venue}." for paper in self.papers if paper.venue]
        notes += [remark for paper in self.papers for remark in paper.remarks]
        notes += [f"Not checked: {each}." for paper in self.papers for each in paper.unchecked()]
        total = len(self.papers)
        return [
            note if total == 1 else f"{note} ({count:,} of {total:,} papers)"
            for note, count in collections.Counter(notes).items()
        ]

    def sheet(self) -> list[Sequence[Any]]:
        return [COLUMNS, *([getattr(each, name) for name in COLUMNS] for each in self.findings)]


def check(
    inputs: sources.Input | Sequence[sources.Input],
    out: str | Path | None = None,
    *,
    venue: str | Path = "",
    max_pages: int | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str = "",
    pdfs: str | Path = "",
) -> Checks:
    """Writes the findings to `out`, if that is given. A workbook also has a row for each paper."""
    given = [inputs] if isinstance(inputs, sources.Input) else list(inputs)
    asked = venues.request(venue, max_pages)
    output = outputs.claim(out, "check", SUFFIXES, given, [venue]) if out else None
    if output:
        given = output.among(given)
    for each in given:
        if isinstance(each, str | Path) and not files.located(each).exists():
            raise UserError(f"{each} does not exist")

    layout = tables.TableLayout(columns or {}, encoding, str(pdfs))
    used: set[str] = set()

    def checked() -> Iterator[Checked]:
        for found in sources.unopened(given, layout):
            for refused in (e for e in found if isinstance(e, Unreadable) and e.whole_table):
                raise UserError(refused.reason)
            used.update(each.paper.pdf for each in found if isinstance(each, Reading))
            yield from each_alone(found, asked, needs_files=bool(pdfs))

    done = Checks(together(list(bar(checked(), "Checking"))))
    if output and is_workbook(output):
        papers = [[each.id, each.title, *paper_cells(each)] for each in done.papers]
        both = {"Papers": [("id", "title", *PAPER_COLUMNS), *papers], "Findings": done.sheet()}
        write_workbook(
            output, both, [ABOUT_FINDINGS, *done.notes(), *_spare(pdfs, used), ABOUT_SCORES]
        )
    elif output:
        write_sheet(output, done.sheet())
    return done


def _spare(pdfs: str | Path, used: set[str]) -> list[str]:
    paths = PdfFolder(str(pdfs)).paths if pdfs else []
    names = [each.name for each in paths if str(each.absolute()) not in used]
    return [f"{len(names):,} PDFs belong to no row: {tables.columns.listed(names)}."] * bool(names)


def paper_cells(paper: Inspection) -> list[Any]:
    """Under `PAPER_COLUMNS`."""
    counts, unchecked = map(paper.count, ("error", "warning")), "; ".join(paper.unchecked())
    return [paper.pages, paper.main_text_ends, *counts, paper.tally(), unchecked, paper.venue]
