"""The papers' metrics, and their bootstrap intervals.

Each metric works along the last axis, so that all resamples are measured at once.
"""

import warnings
from collections.abc import Callable

import numpy as np
import scipy

Metric = Callable[[np.ndarray, np.ndarray], np.ndarray]
RESAMPLES = 2000


def accuracy(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.mean((scores > 0.5) == labels, axis=-1)


def auc(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The chance that an accepted paper outranks a rejected one, by the rank-sum identity."""
    good = labels.sum(axis=-1)
    wins = (scipy.stats.rankdata(scores, axis=-1) * labels).sum(axis=-1) - good * (good + 1) / 2
    return wins / (good * (labels.shape[-1] - good))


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
    return covariance / (x.std(axis=-1) * y.std(axis=-1))


NAMES = {"accuracy": "accuracy", "auc": "AUC", "r2": "R²", "mse": "MSE", "mae": "MAE"}
LOWER_IS_BETTER = ("mse", "mae")


def interval(statistic: Callable[..., np.ndarray], *columns: np.ndarray) -> list[float]:
    """The 95% percentile bootstrap interval of a statistic of these columns, one row per paper.

    Resamples on which the statistic is undefined, such as those of one class, are left out.
    """
    if len(columns[0]) == 1:  # SciPy refuses to resample one paper
        return [float(statistic(*columns))] * 2
    with warnings.catch_warnings(action="ignore"):
        drawn = scipy.stats.bootstrap(
            columns,
            lambda *resampled, axis: statistic(*resampled),
            n_resamples=RESAMPLES,
            batch=100,
            paired=True,
            method="percentile",
            rng=np.random.default_rng(0),
        ).bootstrap_distribution
    return np.quantile(drawn[np.isfinite(drawn)], [0.025, 0.975]).tolist()
