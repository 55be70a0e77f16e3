"""`gestalt check`: each paper alone, on whichever core is free, and then the papers together."""

import collections
import contextlib
import dataclasses
import functools
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gestalt_jax import files, outputs
from gestalt_jax.desk import dismissal, queue
from gestalt_jax.desk.checks import CHECKS, COLUMNS, Finding, NotRun, anonymity, likeness, venues
from gestalt_jax.desk.checks.authors import Authors
from gestalt_jax.desk.inspection import Inspection, inspect, unreadable
from gestalt_jax.desk.tables import SUFFIXES, is_workbook, write_sheet, write_workbook
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import file_cache, formats, isolation, sources, tables
from gestalt_jax.reading.document import Document
from gestalt_jax.reading.result import Reading
from gestalt_jax.reading.tables.reader import PdfFolder
from gestalt_jax.terminal import bar

_NOBODY = Authors()
_OF_STATUS = ("status", "decision", "final decision", "acceptance status", "venue", "withdrawn")
_STATUSES = {
    "withdrawn": "withdrawn|^deleted$",
    "desk-rejected": "desk.?reject",
    "not submitted": "^(draft|no submission|not submitted)$",
}
_log = logging.getLogger(__name__)
ABOUT_FINDINGS = (
    "A finding is a fact about a file, with its place and a quotation. An error is one that the "
    "check is sure of, and the rest are warnings. The checks are automatic: open the paper at that "
    "place before you act on one."
)


class Checked(NamedTuple):
    inspection: Inspection
    fingerprint: likeness.Fingerprint


def each_alone(
    given: Sequence[Reading | Unreadable],
    asked: venues.Request,
    needs_files: bool = False,
    authors: Authors = _NOBODY,
) -> Iterator[Checked]:
    """Files are opened in the workers, from which only the findings come back."""
    known = [authors | Authors.of_row(each.cells) for each in given]
    jobs = {
        index: (functools.partial(_of_file, asked, each.paper, each.document, own), each.paper)
        for index, (each, own) in enumerate(zip(given, known, strict=True))
        if isinstance(each, Reading) and each.paper.source and not each.fault
        if _status(each.cells) != "withdrawn"
    }
    outcomes = isolation.map_jobs(jobs.values())
    done, venue = dict(zip(jobs, outcomes, strict=True)), venues.for_paper(asked, Document())
    for index, each in enumerate(given):
        if not isinstance(found := done.get(index), Checked):
            found = _without_text(each, found, needs_files)
        typed = "" if found.inspection.status else tables.cell_text(each.cells.get("abstract"))
        whole = found.inspection.plus(anonymity.of_form(typed, venue, known[index]))
        cells = {name: cell for name, cell in each.cells.items() if name != "body"}
        yield found._replace(inspection=dataclasses.replace(whole, cells=cells))


def together(checked: Sequence[Checked]) -> list[Inspection]:
    inspections = [each.inspection for each in checked]
    if len(checked) > 1:
        found = collections.defaultdict(list)
        for index, finding in likeness.duplicates([each.fingerprint for each in checked]):
            found[index].append(finding)
        inspections = [each.plus(found[index]) for index, each in enumerate(inspections)]
    return inspections


def _status(cells: Mapping[str, Any]) -> str:
    """Why the paper needs no file, or ""."""
    said = {name: tables.cell_text(cells.get(name)).strip().lower() for name in _OF_STATUS}
    if tables.is_deleted(cells) or said["withdrawn"] in ("true", "yes", "1"):
        return "withdrawn"
    found = (
        name for name, words in _STATUSES.items() for e in said.values() if re.search(words, e)
    )
    return next(found, "")


def _of_file(
    asked: venues.Request, given: Paper, opened: Document | None, authors: Authors
) -> Checked:
    def check() -> Checked:
        return _of_document(asked, given, opened or file_cache.document(path), authors)

    path = Path(given.source)
    return check() if opened else file_cache.outcome(path, [asked, given, authors], check)


def _of_document(
    asked: venues.Request, given: Paper, document: Document, authors: Authors
) -> Checked:
    found = inspect(given.id, Path(given.source), document, asked, authors)
    if document.parts:
        found = found.plus(likeness.mismatch(given, document))
    title = given.title or found.title
    abstract = given.abstract or (document.abstract.text if document.abstract else "")
    fingerprint = likeness.Fingerprint(given.id, title, abstract, likeness.phrases(document))
    return Checked(dataclasses.replace(found, title=title), fingerprint)


def _without_text(
    given: Reading | Unreadable, fault: Unreadable | None, needs_file: bool
) -> Checked:
    name, paper = given.id, given.paper if isinstance(given, Reading) else Paper(given.id)
    if (status := _status(given.cells)) and not fault:  # so no duplicate of what took its place
        found, paper = Inspection(name, title=paper.title, status=status), Paper(name)
    elif fault := fault or (given if isinstance(given, Unreadable) else given.fault):
        found = unreadable(name, Path(paper.source).name or name, fault.reason)
    elif needs_file:
        found = unreadable(name, name, "the folder has no PDF with its id or number")
    else:
        skipped = (NotRun(check, "it has no file") for check in CHECKS if check != "duplicate")
        found = Inspection(name, not_run=tuple(skipped), has_file=False)
    fingerprint = likeness.Fingerprint(name, paper.title, paper.abstract, np.zeros(0, "u8"))
    return Checked(dataclasses.replace(found, title=found.title or paper.title), fingerprint)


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
        notes += [f"Not checked: {paper.status}." for paper in self.papers if paper.status]
        notes += ["Some findings are dismissed." for paper in self.papers if paper.dismissed]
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
    authors: str | Sequence[str] = "",
    ignore: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str = "",
    pdfs: str | Path = "",
) -> Checks:
    """Writes the findings to `out`, if that is given. A workbook or a page is a chair's queue."""
    given = [inputs] if isinstance(inputs, sources.Input) else list(inputs)
    asked, named = venues.request(venue, max_pages), _named(authors)
    dismissed = dismissal.read(ignore) if ignore else []
    output = None
    if out:
        output = outputs.claim(out, "check", (".html", *SUFFIXES), given, [venue, ignore])
        given = output.among(given)
    for each in given:
        if isinstance(each, str | Path) and not files.located(each).exists():
            raise UserError(f"{each} does not exist")
    given = _papers_among(given, ignore)

    layout = tables.TableLayout(columns or {}, encoding, str(pdfs))
    used: set[str] = set()

    def checked() -> Iterator[Checked]:
        for found in sources.unopened(given, layout, None):
            for refused in (e for e in found if isinstance(e, Unreadable) and e.whole_table):
                raise UserError(refused.reason)
            used.update(each.paper.pdf for each in found if isinstance(each, Reading))
            yield from each_alone(found, asked, bool(pdfs), named)

    found = together(list(bar(checked(), "Checking")))
    done = Checks(dismissal.applied(dismissed, found))
    notes = [ABOUT_FINDINGS, *done.notes(), *_spare(pdfs, used)]
    if output and is_workbook(output):
        write_workbook(
            output, {"Papers": queue.sheet(done.papers), "Findings": done.sheet()}, notes
        )
    elif output and output.path.suffix.lower() == ".html":
        output.write_text(queue.page(done.papers, notes, dismissed))
    elif output:
        write_sheet(output, done.sheet())
    return done


def _named(authors: str | Sequence[str]) -> Authors:
    listed = authors if isinstance(authors, str) else "; ".join(authors)
    for each in filter(str.strip, listed.split(";")):
        if not Authors.parse(each):
            raise UserError(
                f"--authors has '{each.strip()}'; give a whole name, an e-mail address or an "
                "@account, as in --authors='A. One (Marsh University); two@marsh.edu; @kites'"
            )
    return Authors.parse(listed)


def _papers_among(given: Sequence[sources.Input], ignore: object) -> list[sources.Input]:
    """Without what a pattern such as * also matches: a project's PDF, bibliography and styles."""
    paths = [files.located(each) if isinstance(each, str | Path) else None for each in given]
    parts = {Path(str(ignore)).resolve()} if ignore else set()
    for path in filter(None, paths):
        if path.suffix.lower() in formats.LATEX_SUPPORT:
            _log.info("%s is no paper. It is read with the source that names it.", path)
            parts.add(path.resolve())
        with contextlib.suppress(UserError):  # it is no project, or its check will say why
            if formats.is_latex(path) and (pdf := formats.compiled(path)):
                parts.add(pdf.resolve())
    kept = [
        each for each, at in zip(given, paths, strict=True) if not at or at.resolve() not in parts
    ]
    if given and not kept:
        raise UserError(f"{given[0]} is no paper; name its project's folder or main file")
    return kept


def _spare(pdfs: str | Path, used: set[str]) -> list[str]:
    paths = PdfFolder(str(pdfs)).paths if pdfs else []
    names = [each.name for each in paths if str(each.absolute()) not in used]
    return [f"{len(names):,} PDFs belong to no row: {tables.columns.listed(names)}."] * bool(names)
