"""The end of a run: predictions, metrics, plots and the closing table."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gestalt_jax import files
from gestalt_jax.data.store.examples import Examples
from gestalt_jax.evaluation import metrics, triage
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.experiment.runs import Run
from gestalt_jax.reports import plots, tables
from gestalt_jax.tasks import TASKS, Task

if TYPE_CHECKING:
    from gestalt_jax.experiment.datasets import Dataset
    from gestalt_jax.training.loop import Progress

HELD_OUT = ("validation", "test")


def predict(dataset: "Dataset", score: Callable[[Examples], np.ndarray]) -> dict[str, Predictions]:
    parts = {split: dataset.splits[split] for split in HELD_OUT}
    return {
        split: Predictions(part.ids, part.labels, score(part), dataset.cohorts(split))
        for split, part in parts.items()
    }


def plot_path(run: Run, name: str) -> Path:
    (run.path / "plots").mkdir(exist_ok=True)
    return run.path / "plots" / name


def record_training(run: Run, progress: "Progress") -> dict[str, Any]:
    assert progress.best
    kept = progress.best["epoch"]
    plots.learning_curve(progress.history, kept, plot_path(run, "learning_curve.png"))
    return {"epoch": kept}


def summarise(
    task: Task, predictions: dict[str, Predictions], training_mean: float
) -> dict[str, Any]:
    """Each split's metrics, with their intervals and the constant baseline."""
    results: dict[str, Any] = {"intervals": {}, "baseline": {}}
    for split, part in predictions.items():
        part = part.by_id()  # so that an interval does not depend on the order of the papers
        results[split] = {
            "n": len(part.ids),
            **task.measure(part.labels, part.scores, part.cohorts),
        }
        results["intervals"][split] = task.intervals(part.labels, part.scores, part.cohorts)
        results["baseline"][split] = task.baseline(part.labels, training_mean, part.cohorts)
    return results


def finish(
    run: Run,
    predictions: dict[str, Predictions],
    chosen: dict[str, Any],
    also: dict[str, Predictions] | None = None,
) -> None:
    """Writes results.json last, since it marks the run as finished.

    `also` holds the run's scores with the labels of its second task.
    """
    task, test = run.task, predictions["test"]
    results = summarise(task, predictions, run.dataset["training_mean"]) | {"chosen": chosen}
    for split, part in predictions.items():
        run.write_predictions(split, part)
    if also:
        results["also"] = {run.config.also: _second_task(run, also)}
    draw(task, test, run.path / "plots")
    files.write_json(run.path / "results.json", results | curve(task, test))


def draw(task: Task, test: Predictions, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    if task.has_classes:
        plots.trade_off(test, folder / "trade_off.png")
    else:
        plots.scatter(test, folder / "predictions.png", task.label_name)


def curve(task: Task, test: Predictions) -> dict[str, Any]:
    """The trade-off curve's operating points, as results.json has them."""
    if not task.has_classes:
        return {}
    losses = triage.OPERATING_POINTS
    removed = {str(loss): triage.removed_at(test.labels, test.scores, loss) for loss in losses}
    return {"bad_removed_at_good_lost": removed}


def _second_task(run: Run, predictions: dict[str, Predictions]) -> dict[str, Any]:
    task, validation = TASKS[run.config.also], predictions["validation"]
    interpreter, converted = task.interpreter(validation), {}
    for split, part in predictions.items():
        run.write_predictions(f"also_{split}", part)
        scores = np.array(list(map(interpreter, part.scores)))
        converted[split] = dataclasses.replace(part, scores=scores)
    return summarise(task, converted, validation.labels.mean())


def closing_table(run: Run) -> str:
    table = _predictor_table(run) if "baseline" in run.results else _gan_table(run.results)
    return "\n".join([table, *run.shortfalls()])


def _gan_table(results: dict[str, Any]) -> str:
    rows = [
        [name, *(f"{results[split][name]:.4g}" for split in HELD_OUT)] for name in results["test"]
    ]
    return tables.text([["", *HELD_OUT], *rows])


def metrics_table(task: Task, results: dict[str, Any]) -> str:
    rows = [["split", "n", "metric", "model", "95% interval", task.baseline_name]]
    for split in (each for each in HELD_OUT if each in results):
        for name in task.metrics:
            low, high = results["intervals"][split][name]
            value, baseline = results[split][name], results["baseline"][split][name]
            figures = [f"{value:.3f}", f"{low:.3f} to {high:.3f}", f"{baseline:z.3f}"]
            rows.append([split, f"{results[split]['n']:,}", metrics.NAMES[name], *figures])
    return tables.text(rows)


def _predictor_table(run: Run) -> str:
    results = run.results
    chosen = ", ".join(f"{name} {value:.3g}" for name, value in results["chosen"].items())
    lines = [metrics_table(run.task, results), ""]
    for name, also in results.get("also", {}).items():
        lines += [f"And for the task {name}:", metrics_table(TASKS[name], also), ""]
    if "folds" in results["chosen"]:
        lines.append(f"Every paper is tested once, in one of {run.config.folds} folds.")
    else:
        lines.append(f"Chosen on validation: {chosen}.")
    lines += [
        f"Test curve: losing up to {float(loss):.1%} of good papers removes {share:.0%} of bad."
        for loss, share in results.get("bad_removed_at_good_lost", {}).items()
    ]
    return "\n".join(lines)
