"""The score below which papers are flagged: set on past papers, and measured for each group."""

import collections
import dataclasses
import logging
import math
import statistics
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from gestalt_jax import files, workers
from gestalt_jax.data import fingerprints
from gestalt_jax.data.features import PAGES
from gestalt_jax.desk.scores import ABSTRACT, WHOLE_PAPER, Score
from gestalt_jax.desk.scoring import Scorer
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import triage
from gestalt_jax.evaluation.triage import Share, papers_needed
from gestalt_jax.paper import FIELDS
from gestalt_jax.reading import sources, tables
from gestalt_jax.reading.tables import Row, TableLayout
from gestalt_jax.terminal import bar, printable
from gestalt_jax.training import settings

_log = logging.getLogger(__name__)
EVERYONE = "(all)"
REMINDER = "A flag is a reason for a person to look at a paper, never a reason to reject it."


@dataclasses.dataclass(frozen=True)
class Labelled:
    row: Row
    score: Score
    keys: fingerprints.Keys

    def groups(self, column: str) -> list[str]:
        return groups_of(self.row.cells, column)


def groups_of(cells: Mapping[str, Any], column: str) -> list[str]:
    """A paper can be in several, as with HotCRP's list of topics, or "NLP; Vision" in a cell."""
    cell = cells.get(tables.columns.key(column))
    text = tables.cell_text([key for key in cell if cell[key]] if isinstance(cell, dict) else cell)
    names = (tables.columns.parse_group(name.strip()) for name in text.split(";"))
    return list(dict.fromkeys(filter(None, names))) or ["(none)"]


def members(papers: Iterable[Labelled], column: str) -> dict[str, list[Labelled]]:
    """Of each group, the largest first."""
    found = collections.defaultdict(list)
    for each in papers:
        for name in each.groups(column):
            found[name].append(each)
    return dict(sorted(found.items(), key=lambda item: (-len(item[1]), item[0])))


def labelled_rows(
    table: str | Path,
    layout: TableLayout,
    labels: Sequence[str],
    group: str = "",
    cohort: str = "",
    features: Sequence[str] = (),
) -> Iterator[Row]:
    """The rows of a table that must have the first of the `labels`, `group` and the `features`."""
    path = files.existing(table, "the table")
    survey = tables.survey(path, layout, labels, [group, cohort, *features])
    if labels[0] not in survey.fields:
        raise UserError(
            f"{path} has no '{labels[0]}' column; name it with --column {labels[0]}=NAME "
            f"(it has {tables.columns.listed(survey.header)})"
        )
    # A PDF gives its pages, and a field may have another name.
    for name in filter(None, [group, *(each for each in features if each not in (PAGES, *FIELDS))]):
        tables.columns.require(name, survey.header, path)
    survey.log()
    rows = tables.read(
        path, ratings="rating" in labels, cohort=cohort, layout=layout, needed=labels
    )
    return _with_own_ids(rows, sources.UniqueIds(survey.ids))


def _with_own_ids(rows: Iterable[Row], unique: sources.UniqueIds) -> Iterator[Row]:
    for row in rows:
        own = unique.own(row.paper.id, is_stated=bool(row.cells.get("id")))
        yield dataclasses.replace(row, paper=dataclasses.replace(row.paper, id=own))


def with_scores(scorer: Scorer, rows: Iterable[Row]) -> Iterator[Labelled]:
    """The texts are dropped once they are scored, so that a large table fits in memory."""
    for block in workers.blocks(bar(rows, "Scoring")):
        scores = scorer.score_blocks([list(map(sources.as_reading, block))])
        for row, score in zip(block, scores, strict=True):
            yield _slim(row, score)


def without_text(row: Row) -> Row:
    paper = dataclasses.replace(row.paper, abstract="", body="")
    # A long text is also kept under its column's own name.
    long = [row.cells.get(part) for part in ("abstract", "body")]
    cells = {key: cell for key, cell in row.cells.items() if cell not in long}
    return dataclasses.replace(row, paper=paper, cells=cells)


def _slim(row: Row, score: Score) -> Labelled:
    light = dataclasses.replace(score, cells={})
    return Labelled(without_text(row), light, fingerprints.of(row.paper))


@dataclasses.dataclass(frozen=True)
class CutOff:
    max_loss: float
    threshold: float | None  # None if each group has its own
    by_group: Mapping[str, float] = dataclasses.field(default_factory=dict)
    of_whole_papers: float | None = None  # their threshold, if they have a model of their own
    only_basis: str = ""  # that of the past papers which set it, since it bounds no other's scores

    def of(self, group: str) -> float:
        """A group with too few past papers for the bound has no paper flagged."""
        return self.by_group.get(group, -math.inf) if self.threshold is None else self.threshold

    def flags(self, score: float, groups: Sequence[str] = ("",), basis: str = "") -> bool:
        """A paper of several groups gets their lowest cut-off, so that each group's bound holds."""
        if basis and self.only_basis not in ("", basis):
            return False
        if basis == WHOLE_PAPER and self.of_whole_papers is not None:
            return score < self.of_whole_papers
        return score < min(map(self.of, groups))


def _from_validation(scorer: Scorer, max_loss: float) -> CutOff:
    try:
        of_abstracts, of_whole = scorer.threshold(max_loss, ABSTRACT), None
        if whole := scorer.of_whole_papers:  # none is flagged if too few back so small a loss
            of_whole = whole.threshold(max_loss) if supports(whole, max_loss) else -math.inf
    except UserError as too_few:
        raise UserError(
            f"{too_few}. For more papers, train with --config.folds=5 or give --past=TABLE"
        ) from None
    return CutOff(max_loss, of_abstracts, {}, of_whole)


def supports(scorer: Scorer, max_loss: float) -> bool:
    """Whether the run has enough good validation papers to bound the loss at this."""
    return scorer.validation.labels.sum() >= triage.papers_needed(max_loss)


def from_past(past: Sequence[Labelled], max_loss: float, within: str) -> CutOff:
    """From the good papers among them, for each group of the column `within` if there is one."""
    good: dict[str, list[float]] = {}
    basis = statistics.mode([each.score.basis for each in past] or [""])
    for each in past:
        if each.row.paper.accepted and each.score.score is not None and each.score.basis == basis:
            for name in each.groups(within) if within else [""]:
                good.setdefault(name, []).append(each.score.score)
    needed = triage.papers_needed(max_loss)
    thresholds = {
        name: triage.safe_threshold(np.array(scores), max_loss)
        for name, scores in good.items()
        if len(scores) >= needed
    }
    if within:
        return CutOff(max_loss, None, thresholds, only_basis=basis)
    if not thresholds:
        raise UserError(
            f"a loss of at most {max_loss:g} needs {needed} accepted papers that the run was not "
            f"trained on, and --past has {len(good.get('', []))}"
        )
    return CutOff(max_loss, thresholds[""], only_basis=basis)


def past_papers(
    scorer: Scorer,
    table: str | Path | None,
    layout: TableLayout,
    group: str = "",
    without: Container[int] = (),
) -> list[Labelled] | None:
    """Decided papers that the run was not trained on, and whose fingerprint is not in `without`.

    They are those of `table`, or else the held-out papers of the table that the run was trained
    on. None if there is no such table.
    """
    data, seen = scorer.run.config.data, fingerprints.Seen(scorer.run.path)
    if table:
        # Last year's export need not have the columns that this year's was given.
        named = {**layout.usual_columns, **layout.columns}
        layout = TableLayout(encoding=layout.encoding, usual_columns=named, pdfs=layout.pdfs)
    else:
        trained = settings.table_layout(scorer.run.config)
        pdfs = trained["pdfs"] if Path(trained["pdfs"]).expanduser().is_dir() else ""  # or gone
        layout = TableLayout({}, trained["encoding"], pdfs, layout.usual_columns)
        if scorer.run.is_shipped or not seen or not _has_groups(data, layout, group):
            return None
    held_out: dict[str, float] = {}
    for part in (scorer.validation, scorer.run.predictions("test")):
        held_out |= dict(zip(part.ids, part.scores.tolist(), strict=True))
    found, trained_on = [], []

    def new_papers() -> Iterator[Row]:
        features = scorer.predictor.columns
        for row in labelled_rows(table or data.path, layout, ["accepted"], group, "", features):
            keys = fingerprints.of(row.paper)
            if row.paper.accepted is None or any(key and key in without for key in keys):
                continue
            if row.paper.id in held_out and seen.held_out(keys):
                found.append(_slim(row, Score(row.paper.id, held_out[row.paper.id])))
            elif seen.split(keys) == "train":
                trained_on.append(row.paper.id)
            elif table or seen.split(keys):  # the run's own table may have changed since
                yield row

    fresh = list(with_scores(scorer, new_papers()))
    usable = [each for each in found + fresh if each.score.score is not None]
    said = f"Past papers: {len(usable):,} with a decision, from {Path(table or data.path).name}."
    if trained_on:
        said += f" Left out {len(trained_on):,} that the run was trained on."
    if failed := len(found + fresh) - len(usable):
        said += f" Left out {failed:,} that could not be scored."
    _log.info("%s", said)
    if table and not seen:
        _log.warning("Warning: this run is too old to tell which of them it was trained on.")
    return usable


def _has_groups(data: ConfigDict, layout: TableLayout, group: str) -> bool:
    """Whether the table that the run was trained on is still there, with decisions and `group`."""
    try:
        found = tables.survey(Path(data.path).expanduser(), layout)
    except UserError:
        return False
    has_column = tables.columns.key(group) in map(tables.columns.key, found.header)
    return data.builder == "table" and "accepted" in found.fields and has_column


def choose(
    scorer: Scorer,
    max_loss: float,
    table: str | Path | None,
    layout: TableLayout,
    group: str,
    per_group: bool,
    without: Container[int] = (),
) -> tuple[CutOff, list[Labelled] | None]:
    """The cut-off that these options ask for, and the past papers if any were read."""
    scorer.check_cut_off(max_loss)
    if per_group and not group:
        raise UserError("--per-group needs --group=COLUMN")
    past = past_papers(scorer, table, layout, group, without) if table or group else None
    if per_group and not past:
        raise UserError(
            "--per-group needs past papers with decisions and that column, which the run was not "
            "trained on; give them with --past=TABLE"
        )
    if table or per_group:
        return from_past(past or [], max_loss, group if per_group else ""), past
    return _from_validation(scorer, max_loss), past


@dataclasses.dataclass(frozen=True)
class Group:
    name: str
    threshold: float | None  # None if it is too small for one, or if its members' differ
    flagged: Share
    good_lost: Share
    bad_removed: Share

    def as_json(self) -> dict[str, Any]:
        shares = {
            key: getattr(self, key).as_json() for key in ("flagged", "good_lost", "bad_removed")
        }
        return {"group": self.name, "threshold": self.threshold, **shares}


def by_group(
    cut_off: CutOff,
    scored: Iterable[tuple[list[str], Any, str]],
    decided: Sequence[Labelled],
    column: str,
) -> list[Group]:
    """The flagged share of the `scored` papers, and the losses among the `decided` ones.

    `scored` has each paper's groups, score and basis. The last row is all groups together.
    """
    flags = collections.defaultdict[tuple[str, bool | None], list[bool]](list)
    papers: list[tuple[Any, ...]] = [(own, None, score, basis) for own, score, basis in scored]
    papers += [
        (each.groups(column), each.row.paper.accepted, each.score.score, each.score.basis)
        for each in decided
        if each.row.paper.accepted is not None and each.score.score is not None
    ]
    for own, label, score, basis in papers:
        for row in {*(own if column else []), EVERYONE}:
            flags[row, label].append(cut_off.flags(score, own, basis))
    names = sorted(
        {name for name, _ in flags} - {EVERYONE}, key=lambda n: (-len(flags[n, None]), n)
    )
    return [
        Group(
            name,
            cut_off.of(name) if math.isfinite(cut_off.of(name)) else None,
            *(Share.of(flags[name, label]) for label in (None, True, False)),
        )
        for name in (*names, EVERYONE)
    ]


def group_table(groups: Sequence[Group], column: str) -> list[list[str]]:
    """For a terminal. Each share has its 95% interval."""
    rows = [[column or "papers", "cut-off", "flagged", "good papers lost"]]
    for group in groups:
        lacking = "" if group.name == EVERYONE else "too small"
        threshold = lacking if group.threshold is None else f"{group.threshold:.4g}"
        lost = group.good_lost.brief() if group.good_lost.total else "not known"
        rows.append([shown(group.name), threshold, group.flagged.brief(), lost])
    return rows


def group_sheet(groups: Sequence[Group]) -> list[list[Any]]:
    """The same with a number in each cell, for a spreadsheet."""
    shares = {"flagged": "papers", "good_lost": "good", "bad_removed": "bad"}
    ends = ("", "_share", "_low", "_high")
    rows: list[list[Any]] = [["group", "cut_off"]]
    rows[0] += [name for key, of in shares.items() for name in (of, *(key + end for end in ends))]
    for group in groups:
        rows.append([group.name, group.threshold])
        for share in (getattr(group, key) for key in shares):
            rates = [share.count / share.total, *share.interval] if share.total else []
            rows[-1] += [share.total, share.count, *([round(r, 4) for r in rates] or [None] * 3)]
    return rows


def remarks(groups: Sequence[Group], cut_off: CutOff) -> list[str]:
    """The groups that are too small for their own bound, and those that clearly exceed it."""
    named, said = [group for group in groups if group.name != EVERYONE], []
    if small := [group.name for group in named if group.threshold is None]:
        said.append(
            f"Too small for a bound of their own, which needs {papers_needed(cut_off.max_loss)} "
            f"good past papers, so none of their papers is flagged: {_listed(small)}."
        )
    if hurt := [group.name for group in named if group.good_lost.interval[0] > cut_off.max_loss]:
        remedy = "" if cut_off.threshold is None else " --per-group holds the bound within each."
        said.append(
            f"These lose clearly more than {cut_off.max_loss:.1%}: {_listed(hurt)}.{remedy}"
        )
    return said


def shown(name: str) -> str:
    """A group's name, short and safe enough for a terminal."""
    name = printable(name)
    return name if len(name) <= 40 else f"{name[:39]}…"


def _listed(names: Sequence[str]) -> str:
    return "; ".join(map(shown, names))
