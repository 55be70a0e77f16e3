"""The papers' metrics, and their bootstrap intervals.

Each metric works along the last axis, so that all resamples are measured at once.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from gestalt_jax.evaluation.cohorts import class_weights

Metric = Callable[[np.ndarray, np.ndarray], np.ndarray]
RESAMPLES = 2000


def accuracy(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.mean((scores > 0.5) == labels, axis=-1)


def auc(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The chance that an accepted paper outranks a rejected one, by the rank-sum identity."""
    good = labels.sum(axis=-1)
    wins = (scipy.stats.rankdata(scores, axis=-1) * labels).sum(axis=-1) - good * (good + 1) / 2
    return wins / (good * (labels.shape[-1] - good))


def accuracy_within(labels: np.ndarray, scores: np.ndarray, cohorts: np.ndarray) -> np.ndarray:
    """Accuracy with the papers weighted so that all cohorts have one acceptance rate."""
    weights = class_weights(labels, cohorts)
    return np.sum(weights * ((scores > 0.5) == labels), axis=-1) / weights.sum(axis=-1)


def auc_within(labels: np.ndarray, scores: np.ndarray, cohorts: np.ndarray) -> np.ndarray:
    """The chance that an accepted paper outranks a rejected one of its own cohort."""
    # These ranks run through one cohort after the other.
    size = labels.shape[-1]
    ranks = scipy.stats.rankdata(cohorts * size + scipy.stats.rankdata(scores, axis=-1), axis=-1)
    wins, pairs = np.zeros((2, *labels.shape[:-1]))
    for cohort in np.unique(cohorts):
        members, earlier = cohorts == cohort, np.sum(cohorts < cohort, axis=-1)
        good = np.sum(labels * members, axis=-1)
        wins += np.sum(ranks * labels * members, axis=-1) - good * (earlier + (good + 1) / 2)
        pairs += good * (members.sum(axis=-1) - good)
    return wins / pairs


def mse(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.mean(np.square(labels - scores), axis=-1)


def mae(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.mean(np.abs(labels - scores), axis=-1)


def r2(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return 1 - mse(labels, scores) / labels.var(axis=-1)


def mean(values: np.ndarray) -> np.ndarray:
    return values.mean(axis=-1)


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    x, y = (scipy.stats.rankdata(values, axis=-1) for values in (first, second))
    covariance = (x * y).mean(axis=-1) - x.mean(axis=-1) * y.mean(axis=-1)
    # A model that gives every paper the same score has no correlation with anything.
    return covariance / (x.std(axis=-1) * np.where(y.std(axis=-1) > 0, y.std(axis=-1), np.inf))


NAMES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "macro_f1": "macro-F1",
    "macro_auc": "macro-AUC",
    "r2": "R²",
    "spearman": "ρ",
    "mse": "MSE",
    "mae": "MAE",
}
LOWER_IS_BETTER = ("mse", "mae")
OF_PREDICTED_CLASSES = ("accuracy", "macro_f1")
# The others lie between 0 and 1.
RANGES = {"r2": (-np.inf, 1), "spearman": (-1, 1), "mse": (0, np.inf), "mae": (0, np.inf)}


def interval(statistic: Callable[..., np.ndarray], *columns: np.ndarray) -> list[float]:
    """The 95% percentile bootstrap interval of a statistic of these columns, one row per paper.

    Resamples on which the statistic is undefined, such as those of one class, are left out.
    """
    return percentile_interval(resampled(statistic, *columns))


def percentile_interval(drawn: np.ndarray) -> list[float]:
    return np.quantile(drawn[np.isfinite(drawn)], [0.025, 0.975]).tolist()


def resampled(statistic: Callable[..., np.ndarray], *columns: np.ndarray) -> np.ndarray:
    """Every call with as many papers draws the same ones, so that results can be paired."""
    if len(columns[0]) == 1:  # SciPy refuses to resample one paper
        return np.array([statistic(*columns)])
    with warnings.catch_warnings(action="ignore"):
        return scipy.stats.bootstrap(
            columns,
            lambda *rows, axis: statistic(*rows),
            n_resamples=RESAMPLES,
            batch=100,
            paired=True,
            method="percentile",
            rng=np.random.default_rng(0),
        ).bootstrap_distribution


# For several classes, `labels` [..., papers] index `scores` [..., papers, classes]. A class that no
# paper has, and none is given, does not count in a mean over classes.
def class_accuracy(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> Any:
    return np.average(scores.argmax(axis=-1) == labels, axis=-1, weights=weights)


def f1(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Of each class, [..., classes]."""
    classes, share = np.arange(scores.shape[-1]), 1 if weights is None else weights[..., None]
    true, given = (each[..., None] == classes for each in (labels, scores.argmax(axis=-1)))
    right, trues, givens = (np.sum(share * each, axis=-2) for each in (true & given, true, given))
    with np.errstate(invalid="ignore"):
        return 2 * right / (trues + givens)


def macro_f1(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> Any:
    return np.nanmean(f1(labels, scores, weights), axis=-1)


def macro_auc(labels: np.ndarray, scores: np.ndarray, cohorts: np.ndarray | None = None) -> Any:
    """The mean AUC of each class against the rest, within cohorts if there are any."""
    measure = auc if cohorts is None else functools.partial(auc_within, cohorts=cohorts)
    with np.errstate(invalid="ignore"):
        each = [measure(1.0 * (labels == k), scores[..., k]) for k in range(scores.shape[-1])]
    return np.nanmean(each, axis=0)


def class_accuracy_within(labels: np.ndarray, scores: np.ndarray, cohorts: np.ndarray) -> Any:
    weights = class_weights(labels, cohorts)
    return np.sum(weights * (scores.argmax(axis=-1) == labels), axis=-1) / weights.sum(axis=-1)


def macro_f1_within(labels: np.ndarray, scores: np.ndarray, cohorts: np.ndarray) -> Any:
    return macro_f1(labels, scores, class_weights(labels, cohorts))


def confusion_matrix(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Counts of papers, [true class, predicted class]."""
    count = scores.shape[-1]
    cells = labels.astype(int) * count + scores.argmax(axis=-1)
    return np.bincount(cells, minlength=count**2).reshape(count, count)


def balanced(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The papers' weights, changed so that every class has the same total."""
    totals = np.bincount(classes := labels.astype(int), weights)
    return weights * weights.sum() / (np.count_nonzero(totals) * totals[classes])
