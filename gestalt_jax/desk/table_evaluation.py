"""Measures anyone's table of scores on labelled papers, as a run would be measured."""

import collections
import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gestalt_jax.desk import cutoffs, evaluation_folder
from gestalt_jax.desk import labels as labelled
from gestalt_jax.desk.cutoffs import Labelled
from gestalt_jax.desk.evaluation_folder import USUAL_LOSS, Evaluation
from gestalt_jax.desk.labels import Labels
from gestalt_jax.desk.methods import Method
from gestalt_jax.desk.scores import Score
from gestalt_jax.desk.standings import standings
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import baselines, calibration, metrics, triage
from gestalt_jax.evaluation.predictions import Predictions, probability_column
from gestalt_jax.evaluation.tasks import Task
from gestalt_jax.reading.tables import Row, TableLayout
from gestalt_jax.training import score_tables
from gestalt_jax.training.results import curve
from gestalt_jax.training.score_tables import ScoreTable, among

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class CutOffOptions:
    max_loss: float | None
    group: str
    per_group: bool
    past: str | Path | None


def evaluate_table(
    scores: ScoreTable,
    table: str | Path,
    out: str | Path,
    layout: TableLayout,
    *,
    split: str,
    target: str,
    cohort: str,
    options: CutOffOptions,
) -> Evaluation:
    """On the test rows, if the table has any: the scores' maker may have learnt from the others."""
    written = evaluation_folder.claim(out, (scores.path, table, options.past))
    tasks, rows = labelled.read(table, layout, target, cohort, options.group)
    scores.require(tasks)
    each = [_labels(table, task, rows, split) for task in tasks if scores.columns(task)]
    if not (each := [own for own in each if score_tables.can_measure(own.splits["test"])]):
        raise UserError(
            f"{table} has too few {split or 'test'} papers that differ in '{tasks[0].column}', so "
            "nothing can be measured"
        )
    labels, task, known = each[0], each[0].task, {row.paper.id for row in rows}
    first, *further = (_results(scores, own, known, is_first=own is labels) for own in each)
    measured = scores.predictions(task, labels.splits["test"])
    results = {"run": str(scores.path), "table": str(table), **first, **curve(task, measured)}
    results["targets"] = {own["target"]: own for own in further}
    results["left_out"] = _left_out(labels, rows, first["gaps"])

    scaled = score_tables.on_the_labels_scale(scores, task, measured.scores, labels.to_fit_on)
    results["calibration"] = [] if scaled is None else _calibration(task, measured.labels, scaled)
    papers, groups = _scored(scores, task, rows, measured.ids), []
    if cut_off := _cut_off(scores, labels, rows, layout, options):
        scored = [(own.groups(options.group), own.score.score, "") for own in papers]
        groups = cutoffs.by_group(cut_off, scored, papers, options.group)
        results["cut_off"] = {"max_loss": cut_off.max_loss, **groups[-1].as_json()}
    if options.group:
        results["groups"] = _by_group(task, measured, papers, options.group, groups)

    done = Evaluation(None, [own.task for own in each], results, cut_off, groups)
    if scaled is not None and not task.has_classes:
        measured = dataclasses.replace(measured, scores=scaled)
    evaluation_folder.write(written, done, measured, _sheet(task, papers, cut_off, options.group))
    return done


def _labels(table: str | Path, task: Task, rows: Sequence[Row], split: str) -> Labels:
    """With the papers to measure as its test split."""
    labels = Labels.of_rows(Path(table).name, task, rows)
    splits = {**labels.splits, "test": labels.splits[split or "test"]}
    return dataclasses.replace(labels, splits=splits)


def _results(
    scores: ScoreTable, labels: Labels, known: set[str], *, is_first: bool
) -> dict[str, Any]:
    """The figures of `compare`, laid out as in a run's results.json."""
    found = standings(labels, [Method(scores.name, tables=[scores])], "test", known)
    (record,), task = found.results, labels.task
    for warning in found.warnings if is_first else ():
        _log.warning("Warning: %s", warning)
    miss = f"Warning: in {metrics.NAMES[record['metric']]}, the table is {baselines.NO_BETTER}."
    results = {
        "target": task.column,
        "scale": record["scale"],
        "test": {"n": record["n"], **{name: record[name] for name in record["seeds"]}},
        "intervals": {"test": record["intervals"]},
        "baseline": {"test": {name: record["baseline"][name] for name in record["seeds"]}},
        "beats_baseline": record["beats_baseline"],
        "warnings": [] if record["beats_baseline"] else [miss],
        "gaps": record["gaps"][str(scores.path)],
    }
    if task.classes:
        own = scores.predictions(task, labels.splits["test"])
        counts = metrics.confusion_matrix(own.labels, own.scores)
        results["confusion"] = {"classes": task.classes, "test": counts.tolist()}
    return results


def _left_out(
    labels: Labels, rows: Sequence[Row], gaps: Mapping[str, list[str]]
) -> dict[str, list[str]]:
    reasons, wanted = collections.defaultdict(list), set(labels.splits["test"].ids)
    for row in (row for row in rows if row.paper.id not in wanted):
        has_label = labels.task.label(row.paper) is not None
        reasons["in another split" if has_label else "no label"].append(row.paper.id)
    found = {**reasons, "no row of scores": gaps["missing"], "an empty score": gaps["empty"]}
    return {reason: ids for reason, ids in found.items() if ids}


def _calibration(task: Task, labels: np.ndarray, scores: np.ndarray) -> list[dict[str, Any]]:
    if task.classes:
        return calibration.bins(1.0 * (scores.argmax(axis=1) == labels), scores.max(axis=1))
    return calibration.bins(labels, scores)


def _scored(
    scores: ScoreTable, task: Task, rows: Sequence[Row], ids: Sequence[str]
) -> list[Labelled]:
    """The rows with these ids and a score."""
    own = scores.scores(task)
    wanted = own.keys() & set(ids)
    papers = [(row, row.paper.id) for row in rows if row.paper.id in wanted]
    if not task.classes:
        return [Labelled(row, Score(name, own[name]), (0, 0)) for row, name in papers]
    shares = {name: dict(zip(task.classes, own[name], strict=True)) for _, name in papers}
    return [Labelled(row, Score(name, probabilities=shares[name]), (0, 0)) for row, name in papers]


def _cut_off(
    scores: ScoreTable,
    labels: Labels,
    rows: Sequence[Row],
    layout: TableLayout,
    options: CutOffOptions,
) -> cutoffs.CutOff | None:
    """Set on the validation or past papers that the table scores, and never on measured ones."""
    max_loss, task, ids = options.max_loss, labels.task, labels.to_fit_on.ids
    is_asked = max_loss is not None or options.per_group or options.past
    if is_asked and not task.is_decision:
        raise UserError(f"a safe cut-off needs decisions, and the target is '{task.column}'")
    if not 0 < (loss := USUAL_LOSS if max_loss is None else max_loss) < 1:
        raise UserError(f"the loss must be a share between 0 and 1, such as 0.05, not {loss}")
    if options.per_group and not options.group:
        raise UserError("--per-group needs --group=COLUMN")
    within = options.group if options.per_group else ""
    if options.past:
        plain = TableLayout(encoding=layout.encoding, usual_columns=layout.columns)
        rows = labelled.read(options.past, plain, task.column, group=within)[1]
        ids = list({row.paper.id for row in rows} - set(labels.splits["test"].ids))
    past = _scored(scores, task, rows, ids) if task.is_decision else []
    good, needed = sum(bool(each.row.paper.accepted) for each in past), triage.papers_needed(loss)
    if good < needed and is_asked:
        raise UserError(
            f"a loss of at most {loss:g} needs scores for {needed} accepted papers, of the "
            f"validation split or of --past, that are not measured here; {scores.path} has {good}"
        )
    return cutoffs.from_past(past, loss, within) if good >= needed else None


def _by_group(
    task: Task,
    measured: Predictions,
    papers: Sequence[Labelled],
    column: str,
    groups: Sequence[cutoffs.Group],
) -> list[dict[str, Any]]:
    metric, found = next(iter(task.also_compared), task.headline), []  # which needs no scale
    outcome = {group.name: group.as_json() for group in groups}
    for name, own in cutoffs.members(papers, column).items():
        figure, part = {}, among(measured, [each.score.id for each in own])
        if score_tables.can_measure(part):
            value = float(task.metric(metric, part.labels, part.scores, part.cohorts))
            interval = task.interval(metric, part.labels, [part.scores], part.cohorts)
            figure = {"n": len(part.ids), metric: value, "interval": interval}
        found.append({"group": name, **figure, **outcome.get(name, {})})
    return found


def _sheet(
    task: Task, papers: Sequence[Labelled], cut_off: cutoffs.CutOff | None, column: str
) -> list[list[Any]]:
    if task.classes:
        rows = ([each.score.id, *each.score.raw, task.stated(each.row.paper)] for each in papers)
        return [["id", *map(probability_column, task.classes), "true_label"], *rows]
    sheet: list[list[Any]] = [["id", "score", "label", "flagged"]]
    for each in papers:
        flagged = cut_off.flags(each.score.raw, each.groups(column)) if cut_off else None
        sheet.append([each.score.id, each.score.raw, task.stated(each.row.paper), flagged])
    return sheet
