"""The author's report: one HTML page that needs no other file and runs no script."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from gestalt_jax.desk.marks import data_url
from gestalt_jax.desk.scores import Score, rounded
from gestalt_jax.evaluation import metrics
from gestalt_jax.training.families import registry
from gestalt_jax.training.families.base import Contribution
from gestalt_jax.training.run_folder import Run

_BINS = 24


def verdict(run: Run, score: Score, evidence: dict[str, Any]) -> dict[str, Any]:
    """Everything that the page says about one run."""
    assert score.score is not None
    task = run.task
    validation, _ = task.as_number(run.predictions("validation"), score.raw)
    heights, edges = np.histogram(validation.scores, _BINS, weights=validation.weights)
    baseline, intervals = run.results["baseline"]["test"], run.results["intervals"]["test"]
    test = run.results["test"]
    # A sample that is not representative may flatter the plain figures.
    for name, figure in run.results.get("weighted", {}).get("test", {}).items():
        test, intervals = test | {name: figure["value"]}, intervals | {name: figure["interval"]}
    columns = [each.score_column for each, _ in run.validations()]
    return {
        **_identity(run),
        "title": registry.title(run),
        "score": score,
        "predictions": [each.wording(known, score.raw) for each, known in run.validations()],
        "trust": task.trust(test, intervals),
        "columns": {name: rounded(score, name) for name in ("score", *columns, "percentile")},
        "validation_size": len(validation.ids),
        "histogram": np.sqrt(heights / heights.max()).tolist(),
        "marker": float(np.interp(score.score, edges[[0, -1]], [0, 1])),
        "reads_abstract_only": run.dataset.get("has_bodies") is False
        and "size" not in run.config.data,
        "test_size": run.results["test"]["n"],
        "baseline_name": task.baseline_name,
        "quality": [
            (metrics.NAMES[name], test[name], *intervals[name], baseline[name])
            for name in task.metrics
        ],
        "no_better_than_chance": not run.results["beats_baseline"],
        **_parts(run, score, evidence.get("contributions", [])),
        "unit": "points of chance" if task.has_classes else task.label_name,
        "page_grid": _activation_map(evidence),
        "sentences": evidence.get("sentences", []),
        # Single words and letters would mislead, but a model of structure names its measures.
        "names_measures": run.config.model.name == "structure",
        "raising": evidence.get("raising", []),
        "lowering": evidence.get("lowering", []),
    }


def translation(run: Run, before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    return {
        **_identity(run),
        "before": data_url(Image.fromarray(before)),
        "after": data_url(Image.fromarray(after)),
    }


def _identity(run: Run) -> dict[str, Any]:
    return {
        "name": run.name,
        "dataset": run.dataset_title,
        "synthetic": run.dataset["synthetic"],
    }


def _parts(run: Run, score: Score, parts: Sequence[Contribution]) -> dict[str, Any]:
    """On the headline's scale, so that they lead from a usual paper's figure to this one's."""
    scale = 100 if run.task.has_classes else 1
    if not parts or not run.task.is_decision:
        return {"contributions": _bars(parts, scale, 1 if scale > 1 else 2), "ends": None}
    total = sum(part.effect for part in parts if not part.name) or 1e-9
    calibrated = run.task.interpreter(run.predictions("validation"))
    usual, own = calibrated(score.raw - total), calibrated(score.raw)
    bars = _bars(parts, scale * (own - usual) / total, digits=1)
    return {"contributions": bars, "ends": [f"{usual:.1%}", f"{own:.1%}"]}


def _bars(parts: Sequence[Contribution], scale: float, digits: int) -> list[dict[str, Any]]:
    """Each with its bar and its margin's line, from 0 at the left end to 100 at the right."""
    reach = max([abs(part.effect) + part.margin for part in parts] + [1e-9])
    return [
        {
            "part": part,
            "figure": f"{scale * part.effect:+z.{digits}f}"
            + f" ± {scale * part.margin:.{digits}f}" * bool(part.margin),
            "bar": sorted([50, 50 + 50 * part.effect / reach]),
            "line": [50 + 50 * (part.effect + side * part.margin) / reach for side in (-1, 1)],
        }
        for part in parts
    ]


def _activation_map(evidence: dict[str, Any]) -> str | None:
    if "activation_map" not in evidence:
        return None
    from gestalt_jax import figures  # it imports Matplotlib

    grid = np.asarray(figures.proportioned(evidence["sheet"], 1360))
    return data_url(Image.fromarray(figures.overlay(grid, evidence["activation_map"])))
