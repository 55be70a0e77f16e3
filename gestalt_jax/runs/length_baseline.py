"""What the length of a model's input achieves alone. A model can learn it without reading."""

from pathlib import Path
from typing import Any

import numpy as np

from gestalt_jax import files
from gestalt_jax.data.dataset import Dataset
from gestalt_jax.data.store.examples import Examples, example_text
from gestalt_jax.evaluation import multiclass
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.evaluation.task import Task

_FILE = "length_alone.json"
_QUANTILES = np.linspace(0, 1, 5)


def store(run: Path, dataset: Dataset, task: Task) -> None:
    """Fits a curve of characters and pages to the training labels, and keeps held-out scores."""
    sizes = {split: _sizes(part) for split, part in dataset.splits.items()}
    if not sizes["train"].any():
        return
    training = dataset.splits["train"]
    features = {split: _features(own, sizes["train"]) for split, own in sizes.items()}
    weights = training.weights
    if task.classes:  # macro-F1 counts every class alike
        weights = multiclass.balanced(training.labels, weights)
    model = task.linear_model(1.0).fit(features.pop("train"), training.labels, weights)
    slopes, bias = task.coefficients(model)
    scores = {split: task.from_linear(own @ slopes + bias) for split, own in features.items()}
    by_id = {
        split: dict(zip(dataset.splits[split].ids, own.round(6).tolist(), strict=True))
        for split, own in scores.items()
    }
    files.write_json(run / _FILE, by_id)


def figures(run: Path, task: Task, predictions: dict[str, Predictions]) -> dict[str, Any]:
    """Its headline metric on each split, from the scores in the run, its folds or its members."""
    stored, found = [files.read_json(path) for path in sorted(run.rglob(_FILE))], {}
    for split, given in predictions.items():
        part, known = given.by_id(), {i: s for each in stored for i, s in each[split].items()}
        if known.keys() >= set(part.ids):
            scores = np.array([known[paper] for paper in part.ids])
            found[split] = {
                "value": float(task.metric(task.headline, part.labels, scores, part.cohorts)),
                "interval": task.interval(task.headline, part.labels, [scores], part.cohorts),
            }
    return found


def _sizes(part: Examples) -> np.ndarray:
    """[papers, 2]: the characters and the pages, each 0 if the model does not see them."""
    return np.array([(len(example_text(each)), each.get("pages", [0])[0]) for each in part], float)


def _features(sizes: np.ndarray, training: np.ndarray) -> np.ndarray:
    """A linear spline in each size, with knots at the training papers' quartiles."""
    columns = []
    for own, known in zip(sizes.T, training.T, strict=True):
        knots = np.unique(np.quantile(known, _QUANTILES))
        columns += [np.interp(own, knots, peak) for peak in np.eye(len(knots))]
    return np.transpose(columns)
