"""The score below which papers are flagged, for all of them or for each group."""

import dataclasses
import logging
import math
import statistics
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from gestalt_jax.data import fingerprints
from gestalt_jax.desk import labelled
from gestalt_jax.desk.labelled import Labelled
from gestalt_jax.desk.scoring import ABSTRACT, WHOLE_PAPER, Score, Scorer
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import triage
from gestalt_jax.reading import tables
from gestalt_jax.reading.tables import Row, TableLayout
from gestalt_jax.training import settings

_log = logging.getLogger(__name__)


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


def choose(
    scorer: Scorer, max_loss: float, past: Sequence[Labelled] | None = None, within: str = ""
) -> CutOff:
    """From the good `past` papers, or else the run's validation papers. `within` is a column."""
    scorer.check_cut_off(max_loss)
    if past is None:
        try:
            of_abstracts = scorer.threshold(max_loss, ABSTRACT)
            return CutOff(max_loss, of_abstracts, {}, _of_whole(scorer, max_loss))
        except UserError as too_few:
            raise UserError(
                f"{too_few}. For more papers, train with --config.folds=5 or give --past=TABLE"
            ) from None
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


def _of_whole(scorer: Scorer, max_loss: float) -> float | None:
    """Where too few whole papers back so small a loss, none is flagged."""
    if not (whole := scorer.of_whole_papers):
        return None
    is_backed = whole.validation.labels.sum() >= triage.papers_needed(max_loss)
    return whole.threshold(max_loss) if is_backed else -math.inf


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
        for row in labelled.read(table or data.path, layout, ["accepted"], group):
            keys = fingerprints.of(row.paper)
            if row.paper.accepted is None or any(key and key in without for key in keys):
                continue
            if row.paper.id in held_out and seen.held_out(keys):
                found.append(labelled.slim(row, Score(row.paper.id, held_out[row.paper.id])))
            elif seen.split(keys) == "train":
                trained_on.append(row.paper.id)
            elif table or seen.split(keys):  # the run's own table may have changed since
                yield row

    fresh = list(labelled.scored(scorer, new_papers()))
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


def with_past(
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
    calibrating = past if table or per_group else None
    return choose(scorer, max_loss, calibrating, group if per_group else ""), past
