"""The sheet that `gestalt score` writes: one row for each paper, ranked and flagged on request."""

import collections
import dataclasses
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import outputs
from gestalt_jax.desk import checking, cutoffs, queue
from gestalt_jax.desk.checks import venues
from gestalt_jax.desk.scores import Score, rounded
from gestalt_jax.desk.scoring import Scorer
from gestalt_jax.desk.tables import SUFFIXES, is_workbook, write_sheet, write_workbook
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.reading import sources, tables
from gestalt_jax.reading.result import Reading
from gestalt_jax.terminal import bar
from gestalt_jax.training.run_folder import Run

_log = logging.getLogger(__name__)
_ABOUT_SCORES = (
    "A score measures resemblance to past papers, not merit. It repeats the habits and biases of "
    "the decisions that it learnt from, and is never a reason to reject a paper."
)


@dataclasses.dataclass(frozen=True)
class Screening:
    """What was written."""

    run: Run
    # Of the rows, and of those that failed, were warned or flagged, or have each basis.
    counts: Mapping[str, int]
    first: list[Score]  # a few rows
    failures: list[Score]  # a few rows, and every table that was refused
    cut_off: cutoffs.CutOff | None
    groups: list[cutoffs.Group]


def screen(
    run: Run | str | Path,
    inputs: Sequence[sources.Input],
    out: str | Path = "scores.csv",
    *,
    max_loss: float | None = None,
    rank: bool = False,
    keep: Sequence[str] = (),
    group: str = "",
    per_group: bool = False,
    past: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str = "",
    pdfs: str | Path = "",
    venue: str | Path = "",
    max_pages: int | None = None,
    precision: str = "",
) -> Screening:
    """Writes the sheet at `out`, and with a `group` its fairness table at `groups_path(out)`.

    A workbook also has the findings of `check`, by the rules that `venue` and `max_pages` give.
    """
    scorer = Scorer(run, precision)
    also_read = (past, venue, scorer.run.config.data.path)
    output = outputs.claim(out, "score", SUFFIXES, inputs, also_read)
    inputs = output.among(inputs)
    if group:
        of_groups = outputs.claim(groups_path(output.path), "score", (), inputs, also_read)
        inputs = of_groups.among(inputs)
    asked = venues.request(venue, max_pages) if is_workbook(output) else None
    if (venue or max_pages) and not asked:
        raise UserError("--venue and --max-pages are about a workbook's findings; add --out=X.xlsx")
    if rank and scorer.run.task.classes:
        raise UserError("classes have no order to --rank by; sort the sheet by one class's column")
    cut_off, decided = None, None
    if max_loss is not None:
        layout = scorer.layout(columns, encoding)
        cut_off, decided = cutoffs.choose(scorer, max_loss, past, layout, group, per_group)
    elif group or per_group or past:
        raise UserError("--group, --per-group and --past are about a cut-off; add --max-loss=0.05")

    kept = list({tables.columns.key(name): name for name in (*keep, group) if name}.values())
    ours = scorer.columns + ["flagged"] * bool(cut_off)
    # A carried column must not pass for one of ours, such as `rating`.
    header = ours + [
        f"{name} (input)" if name.lower() in (*map(str.lower, ours), "rank") else name
        for name in kept
    ]
    counts = collections.Counter[str]()
    first: list[Score] = []
    failures: list[Score] = []
    scored: list[tuple[list[str], float, str]] = []
    checked: list[checking.Checked] = []
    filled: set[str] = set()
    # A file gives its pages, so a table need not.
    needed = [name for name in kept if tables.columns.key(name) != "pages"]

    def blocks() -> Iterator[list[Reading | Unreadable]]:
        for found in scorer.unopened(inputs, scorer.layout(columns, encoding, pdfs), needed):
            if needed != kept:
                found = list(_opened(found, scorer))
            if asked:
                checked.extend(checking.each_alone(found, asked, needs_files=bool(pdfs)))
            yield found

    def rows() -> Iterator[list[Any]]:
        for row in bar(scorer.score_blocks(blocks()), "Scoring"):
            filled.update(filter(row.cell, kept))
            own, flagged = cutoffs.groups_of(row.cells, group), None
            if cut_off and row.score is not None:
                flagged = cut_off.flags(row.score, own, row.basis)
                scored.extend([(own, row.score, row.basis)] if group else [])
            counts.update(
                rows=1, failed=bool(row.error), warned=bool(row.warning), flagged=bool(flagged)
            )
            counts.update(filter(None, [row.basis]))
            first.extend([row] if len(first) < 5 else [])
            failures.extend([row] if row.whole_table or (row.error and len(failures) < 5) else [])
            cells = [rounded(row, column) for column in scorer.columns]
            yield [*cells, *[flagged] * bool(cut_off), *map(row.cell, kept)]
        if first and counts["failed"] == counts["rows"]:
            output.keep_earlier(f"nothing could be scored ({first[0].id}: {first[0].error})")

    if asked:
        _write_workbook(output, header, list(rows()), checked, rank)
    else:
        listed = _ranked(header, list(rows())) if rank else itertools.chain([header], rows())
        write_sheet(output, listed)
    for name in (name for name in kept if name not in filled):
        _log.warning("Warning: the column '%s' is empty, since no input gives it.", name)
    groups = cutoffs.by_group(cut_off, scored, decided or [], group) if cut_off and scored else []
    if groups:
        write_sheet(of_groups, cutoffs.group_sheet(groups))
    return Screening(scorer.run, counts, first, failures, cut_off, groups)


def _opened(
    given: Sequence[Reading | Unreadable], scorer: Scorer
) -> Iterator[Reading | Unreadable]:
    """With their files read, and their pages among their cells."""
    for before, each in zip(given, sources.completed(given, every_pdf=True), strict=True):
        if isinstance(each, Reading):
            yield dataclasses.replace(each, cells={"pages": each.pages, **each.cells})
        elif isinstance(before, Reading) and not scorer.predictor.reads_text:
            yield dataclasses.replace(before, fault=each)  # a model of pages can score a scan
        else:
            yield each


def _write_workbook(
    out: outputs.Output,
    header: list[str],
    rows: list[list[Any]],
    checked: list[checking.Checked],
    rank: bool,
) -> None:
    more, notes = {}, [_ABOUT_SCORES]
    if any(each.inspection.has_file for each in checked):
        done = checking.Checks(checking.together(checked))
        own = [(i, name) for i, name in enumerate(queue.COLUMNS) if name not in header]
        header = header + [name for _, name in own]
        for row, cells in zip(rows, map(queue.cells, done.papers), strict=True):
            row.extend(cells[index] for index, _ in own)
        more, notes = {"Findings": done.sheet()}, [*notes, checking.ABOUT_FINDINGS, *done.notes()]
    scores = list(_ranked(header, rows)) if rank else [header, *rows]
    write_workbook(out, {"gestalt": scores, **more}, notes)


def groups_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}.groups{out.suffix}")


def _ranked(header: list[str], rows: list[list[Any]]) -> Iterator[list[Any]]:
    """Best first. Equal scores share a rank, and papers without a score come last, without one.

    Whole papers and abstracts have a model each, whose scores compare only as percentiles.
    """
    columns = [header.index("percentile"), header.index("score")]

    def merit(row: list[Any]) -> tuple[float, ...]:
        return tuple(row[at] for at in columns if row[at] is not None)

    rows.sort(key=merit, reverse=True)
    ranks: dict[tuple[float, ...], int | None] = {(): None}
    yield ["rank", *header]
    for place, row in enumerate(rows, 1):
        yield [ranks.setdefault(merit(row), place), *row]
