"""`gestalt check`: the findings of a draft or of a whole conference, as a sheet or a workbook."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import outputs
from gestalt_jax.desk import spreadsheets
from gestalt_jax.desk.checks import batch, venues
from gestalt_jax.desk.checks.findings import COLUMNS, Finding
from gestalt_jax.desk.checks.paper import Inspection
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.reading import sources, tables
from gestalt_jax.reading.result import Reading
from gestalt_jax.reading.tables.pdf_folder import PdfFolder
from gestalt_jax.terminal import bar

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
        total = len(self.papers)
        counts = collections.Counter(
            note
            for paper in self.papers
            for note in (
                *([f"Rules: {paper.venue}."] if paper.venue else []),
                *paper.remarks,
                *(f"Not checked: {each}." for each in paper.unchecked()),
            )
        )
        ordered = sorted(counts, key=lambda note: (note.startswith("Not"), note[:6] != "Rules:"))
        return [
            note if total == 1 else f"{note} ({counts[note]:,} of {total:,} papers)"
            for note in ordered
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
    if (
        output := outputs.claim(out, "check", spreadsheets.SUFFIXES, given, [venue])
        if out
        else None
    ):
        given = output.among(given)
    for each in given:
        if isinstance(each, str | Path) and not Path(each).expanduser().exists():
            raise UserError(f"{each} does not exist")

    used: set[str] = set()

    def checked() -> Iterator[batch.Checked]:
        for block in sources.unopened(
            given, tables.TableLayout(columns or {}, encoding, str(pdfs))
        ):
            found = [each for _, each in block]
            for refused in (e for e in found if isinstance(e, Unreadable) and e.whole_table):
                raise UserError(refused.reason)
            used.update(each.paper.pdf for each in found if isinstance(each, Reading))
            yield from batch.each_alone(found, asked, needs_files=bool(pdfs))

    done = Checks(batch.together(list(bar(checked(), "Checking"))))
    if output and spreadsheets.is_workbook(output):
        papers = [[each.id, each.title, *paper_cells(each)] for each in done.papers]
        both = {"Papers": [("id", "title", *PAPER_COLUMNS), *papers], "Findings": done.sheet()}
        spreadsheets.write_workbook(
            output, both, [ABOUT_FINDINGS, *done.notes(), *_spare(pdfs, used), ABOUT_SCORES]
        )
    elif output:
        spreadsheets.write_sheet(output, done.sheet())
    return done


def _spare(pdfs: str | Path, used: set[str]) -> list[str]:
    paths = PdfFolder(str(pdfs)).paths if pdfs else []
    names = [each.name for each in paths if str(each.absolute()) not in used]
    return [f"{len(names):,} PDFs belong to no row: {tables.columns.listed(names)}."] * bool(names)


def paper_cells(paper: Inspection) -> list[Any]:
    """Under `PAPER_COLUMNS`."""
    counts, unchecked = map(paper.count, ("error", "warning")), "; ".join(paper.unchecked())
    return [paper.pages, paper.main_text_ends, *counts, paper.tally(), unchecked, paper.venue]
