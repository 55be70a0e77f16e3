"""Measures a finished run, or anyone's table of scores, on other labelled papers."""

import collections
import dataclasses
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gestalt_jax import files
from gestalt_jax.data import fingerprints
from gestalt_jax.desk import cutoffs, evaluation_folder
from gestalt_jax.desk.cutoffs import Labelled
from gestalt_jax.desk.evaluation_folder import USUAL_LOSS, Evaluation
from gestalt_jax.desk.scores import ABSTRACT, WHOLE_PAPER, Score, rounded
from gestalt_jax.desk.scoring import Scorer
from gestalt_jax.desk.table_evaluation import CutOffOptions, evaluate_table
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import calibration, cohorts
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.evaluation.tasks import Task
from gestalt_jax.paper import SPLITS
from gestalt_jax.reading import tables
from gestalt_jax.reading.tables import TableLayout
from gestalt_jax.training import score_tables
from gestalt_jax.training.results import curve, summarise, summarise_auxiliary
from gestalt_jax.training.run_folder import Run

_TOO_OLD = "Warning: this run is too old to tell which papers it was trained on."
_MEASURABLE = 10  # papers in a group, for a figure of its own


def evaluate(
    run: Run | str | Path,
    table: str | Path,
    out: str | Path = "evaluation",
    *,
    split: str = "",
    target: str = "",
    cohort: str | None = None,
    max_loss: float | None = None,
    group: str = "",
    per_group: bool = False,
    past: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str = "",
    pdfs: str | Path = "",
    precision: str = "",
) -> Evaluation:
    """Writes results.json, each paper's score and the plots into the folder `out`."""
    if split not in ("", *SPLITS):
        raise UserError(f"the split must be train, validation or test, not '{split}'")
    if score_tables.is_table(run):
        scores, given = score_tables.read(str(run)), TableLayout(columns or {}, encoding)
        options = CutOffOptions(max_loss, group, per_group, past)
        named = {"split": split, "target": target, "cohort": cohort or ""}
        return evaluate_table(scores, table, out, given, options=options, **named)
    if target:
        raise UserError("--target is for a table of scores; a run is measured on all its targets")
    scorer = Scorer(run, precision)
    run, layout = scorer.run, scorer.layout(columns, encoding, pdfs)
    written = evaluation_folder.claim(out, (table, past, run.config.data.path))
    if max_loss is not None or per_group or past:
        scorer.check_cut_off(max_loss := USUAL_LOSS if max_loss is None else max_loss)
    column = run.config.data.cohort if cohort is None else cohort
    labels = [task.column for task, _ in run.validations()] + ["split"] * bool(split)
    labels += _further_targets(run, table, layout)
    rows = cutoffs.labelled_rows(table, layout, labels, group, column, scorer.predictor.columns)
    papers = list(cutoffs.with_scores(scorer, (r for r in rows if not split or r.split == split)))
    if not papers:
        raise UserError(f"no row of {table} has '{split}' in a split column")
    if cohort and not any(each.row.paper.cohort for each in papers):
        raise UserError(f"--cohort is '{cohort}', but no paper has a value in that column")

    every, trained_on = papers, _trained_on(run, papers)
    # They would flatter every figure, and so count only if their split is asked for.
    known = {name for its, names in trained_on.items() if its != split for name in names}
    papers = [each for each in every if each.score.id not in known]
    bases = collections.Counter(each.score.basis for each in papers)
    basis = WHOLE_PAPER if bases[WHOLE_PAPER] > bases[ABSTRACT] else ABSTRACT
    of_most = [each for each in papers if each.score.basis in ("", basis)]
    measured = predictions_of(run, run.task, papers)
    if len(np.unique(measured.labels)) < 2:
        raise UserError(
            f"of the {len(every):,} papers in {table}, {len(measured.ids):,} are new to the run "
            f"and have a score and '{run.task.column}', and these do not differ in it, so nothing "
            "can be measured"
        )
    results: dict[str, Any] = {
        "run": str(run.name if run.is_shipped else run.path),
        "table": str(table),
    }
    results |= summarise(run.task, {"test": measured}, run.dataset["training_mean"])
    results |= {
        "left_out": _left_out(run.task, every, known),
        "also": _second_task(scorer.on(basis).run, of_most),
    }
    results |= curve(run.task, measured)
    further = [run.for_target(name) for name in run.targets[1:] if name in labels]
    results["targets"] = {
        own.task.column: found for own in further if (found := _of_target(own, papers))
    }
    results["warnings"] += [
        said.replace("Warning: ", f"Warning: for '{name}', ", 1)
        for name, found in results["targets"].items()
        for said in found["warnings"]
    ]
    results["trained_on"] = trained_on
    if not trained_on:
        results["warnings"].append(_TOO_OLD)
    results["calibration"] = calibration.bins(*_observed_and_expected(scorer, measured, papers))

    cut_off, groups = None, []
    if run.task.is_decision and (max_loss or cutoffs.supports(scorer, USUAL_LOSS)):
        own = {key for each in papers for key in each.keys}
        within = group if per_group else ""
        loss, plain = max_loss or USUAL_LOSS, dataclasses.replace(layout, pdfs="")
        cut_off, _ = cutoffs.choose(scorer, loss, past, plain, within, per_group, own)
        scored = [
            (p.groups(group), p.score.score, p.score.basis) for p in papers if not p.score.error
        ]
        groups = cutoffs.by_group(cut_off, scored, papers, group)
        results["cut_off"] = {"max_loss": loss, **groups[-1].as_json()}
    if group:
        results["groups"] = _by_group(run, papers, group, groups)
    tasks = [run.task, *(run.for_target(name).task for name in results["targets"])]
    done = Evaluation(run, tasks, results, cut_off, groups)
    evaluation_folder.write(written, done, measured, _sheet(scorer, every, cut_off, group))
    return done


def predictions_of(run: Run, task: Task, papers: Sequence[Labelled]) -> Predictions:
    """The papers with a label and a score. Labels count within cohorts, if they have any."""
    usable = [p for p in papers if task.label(p.row.paper) is not None and not p.score.error]
    labels = np.array([task.label(each.row.paper) for each in usable], float)
    names = [each.row.paper.cohort for each in usable]
    codes = cohorts.codes(names) if any(names) else None
    if task.has_classes and len({each.score.basis for each in usable}) > 1:
        # Whole papers and abstracts have a model each, and their scores do not compare.
        codes = cohorts.codes([f"{each.row.paper.cohort} {each.score.basis}" for each in usable])
    if codes is not None and task.has_classes and not cohorts.class_weights(labels, codes).any():
        codes = None  # no cohort has both classes
    if usable and not task.has_classes and (any(names) or "cohorts" in run.dataset):
        labels = _on_the_runs_scale(run, task, labels, np.array(names))
    scores = np.array([each.score.raw for each in usable], float)
    return Predictions(
        [each.score.id for each in usable], labels, scores, codes, scaling=run.scaling
    )


def _on_the_runs_scale(run: Run, task: Task, labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    """A cohort that training knew is moved as it was then, and a new one by its own mean."""
    known = run.dataset.get("cohorts", {}) if task is run.task else {}
    scales = known.get("scales", {})
    validation = dict(run.validations())[task].labels
    target = scales.get(known.get("reference"), (validation.mean(), validation.std()))
    groups = {name: labels[names == name] for name in np.unique(names).tolist()}
    scales = {name: (own.mean(), own.std() or 1) for name, own in groups.items()} | scales
    return cohorts.rescaled(labels, names.tolist(), scales, target, by_spread=task.scales_differ)


def _observed_and_expected(
    scorer: Scorer, measured: Predictions, papers: Sequence[Labelled]
) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and the scores as estimates of them. A count's score already is one.

    For a user's classes: whether the likeliest was right, and its probability.
    """
    task, labels, scores = scorer.run.task, measured.labels, measured.scores
    if task.classes:
        return 1.0 * (scores.argmax(axis=1) == labels), scores.max(axis=1)
    if task.score_column == "citations":
        return labels, scores
    written = {each.score.id: getattr(each.score, task.score_column) for each in papers}
    return labels, np.array([written[name] for name in measured.ids])


def _further_targets(run: Run, table: str | Path, layout: TableLayout) -> list[str]:
    """Those after the first, if the table has their labels."""
    if not run.targets[1:]:
        return []
    survey = tables.survey(files.existing(table, "the table"), layout)
    columns = {*survey.fields, *map(tables.columns.key, survey.header)}
    return [name for name in run.targets[1:] if name in columns]


def _of_target(run: Run, papers: Sequence[Labelled]) -> dict[str, Any]:
    """The results of a run's view of one target. Empty if the papers do not differ in it."""
    scored = [
        dataclasses.replace(each, score=Score(each.score.id, each.score.targets[run.task.column]))
        for each in papers
        if not each.score.error
    ]
    measured = predictions_of(run, run.task, scored)
    if len(np.unique(measured.labels)) < 2:
        return {}
    return summarise(run.task, {"test": measured}, run.dataset["training_mean"])


def _second_task(run: Run, papers: Sequence[Labelled]) -> dict[str, Any]:
    found = {}
    for task, validation in run.validations()[1:]:
        measured = predictions_of(run, task, papers)
        if len(np.unique(measured.labels)) > 1:
            found[task.name] = summarise_auxiliary(task, validation, {"test": measured})
    return found


def _left_out(
    task: Task, papers: Sequence[Labelled], known: Container[str]
) -> dict[str, list[str]]:
    reasons = collections.defaultdict(list)
    for each in papers:
        if task.label(each.row.paper) is None:
            status = each.row.status if task.is_decision else ""
            reasons[status or task.why_unlabelled(each.row.paper)].append(each.score.id)
        elif each.score.error:
            reasons[each.score.error].append(each.score.id)
        elif each.score.id in known:
            reasons["the run was trained or tuned on them"].append(each.score.id)
    return dict(reasons)


def _trained_on(run: Run, papers: Sequence[Labelled]) -> dict[str, list[str]]:
    """The ids of those that the run learnt from, by split. Empty if it cannot tell."""
    seen = fingerprints.Seen(run.path)
    if not seen:
        return {}
    splits = [seen.split(each.keys) for each in papers]
    return {
        split: [each.score.id for each, its in zip(papers, splits, strict=True) if its == split]
        for split in ("train", "validation")
    }


def _headline(
    run: Run, papers: Sequence[Labelled], among: Predictions | None = None
) -> dict[str, Any]:
    task, part = run.task, predictions_of(run, run.task, papers).by_id()
    if among:  # with the labels as they were rescaled for the whole table
        rescaled = dict(zip(among.ids, among.labels, strict=True))
        part = dataclasses.replace(part, labels=np.array([rescaled[i] for i in part.ids]))
    if len(part.ids) < _MEASURABLE or len(np.unique(part.labels)) < 2:
        return {}
    scores = part.scores_for(task.headline)
    value = float(task.metric(task.headline, part.labels, scores, part.cohorts))
    interval = task.interval(task.headline, part.labels, [scores], part.cohorts)
    return {"n": len(part.ids), task.headline: value, "interval": interval}


def _by_group(
    run: Run, papers: Sequence[Labelled], column: str, groups: Sequence[cutoffs.Group]
) -> list[dict[str, Any]]:
    outcome = {group.name: group.as_json() for group in groups}
    among = None if run.task.has_classes else predictions_of(run, run.task, papers)
    return [
        {"group": name, **_headline(run, own, among), **outcome.get(name, {})}
        for name, own in cutoffs.members(papers, column).items()
    ]


def _sheet(
    scorer: Scorer, papers: Sequence[Labelled], cut_off: cutoffs.CutOff | None, column: str
) -> list[list[Any]]:
    task = scorer.run.task
    ours = [name for name in scorer.columns if name != "source"]
    rows: list[list[Any]] = [[*ours, "true_label" if task.classes else "label", "flagged"]]
    for each in papers:
        score, label = each.score.score, task.stated(each.row.paper)
        flagged = None
        if cut_off and score is not None:
            flagged = cut_off.flags(score, each.groups(column), each.score.basis)
        rows.append([*(rounded(each.score, name) for name in ours), label, flagged])
    return rows
