"""Metrics for a sample that over-represents some papers, whose weights restore the real mix.

As in `metrics`, each works along the last axis.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import scipy

from gestalt_jax.evaluation import metrics
from gestalt_jax.evaluation.predictions import Predictions


def auc(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, cohorts: np.ndarray) -> Any:
    """A pair of one cohort counts with the product of its papers' weights."""
    wins = pairs = 0.0
    for cohort in np.unique(cohorts):
        good, bad = (weights * (cohorts == cohort) * (labels == each) for each in (1, 0))
        wins += np.sum(good * _weight_below(scores, bad), axis=-1)
        pairs += good.sum(axis=-1) * bad.sum(axis=-1)
    return wins / pairs


def spearman(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, _: np.ndarray) -> Any:
    x, y = (_centred(_weight_below(each, weights), weights) for each in (labels, scores))
    spreads = np.sqrt(np.sum(weights * x**2, axis=-1) * np.sum(weights * y**2, axis=-1))
    return np.sum(weights * x * y, axis=-1) / np.where(spreads > 1e-9, spreads, np.inf)


def r2(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, _: np.ndarray) -> Any:
    errors, variation = (weights * e**2 for e in (labels - scores, _centred(labels, weights)))
    return 1 - errors.sum(axis=-1) / variation.sum(axis=-1)


def macro_f1(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, _: np.ndarray) -> Any:
    return metrics.macro_f1(labels, scores, weights)


METRICS: dict[str, Callable[..., Any]] = {
    metric.__name__: metric for metric in (auc, spearman, r2, macro_f1)
}


def measure(names: Iterable[str], part: Predictions) -> dict[str, dict[str, Any]]:
    """Those of these metrics that have a weighted form, each with its `value` and `interval`."""
    weights = part.weights
    assert weights is not None
    cohorts = np.zeros(len(part.ids)) if part.cohorts is None else part.cohorts

    def measured(name: str) -> dict[str, Any]:
        metric, papers = METRICS[name], np.arange(len(part.ids))
        columns = (part.labels, part.scores_for(name), weights, cohorts)
        interval = metrics.interval(lambda drawn: metric(*(c[drawn] for c in columns)), papers)
        return {"value": float(metric(*columns)), "interval": interval}

    return {name: measured(name) for name in names if name in METRICS}


def _weight_below(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each value, the weight of the smaller ones and half that of the equal ones."""
    ordered = np.take_along_axis(weights, np.argsort(values, axis=-1), axis=-1)
    totals = np.cumulative_sum(ordered, axis=-1, include_initial=True)
    first, last = (scipy.stats.rankdata(values, end, axis=-1).astype(int) for end in ("min", "max"))
    return (np.take_along_axis(totals, first - 1, -1) + np.take_along_axis(totals, last, -1)) / 2


def _centred(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values - np.average(values, axis=-1, weights=weights, keepdims=True)
