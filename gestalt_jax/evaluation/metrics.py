"""The papers' metrics, with bootstrap intervals and the constant baseline.

Each metric works along the last axis, so that all resamples are measured at once.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats

Metric = Callable[[np.ndarray, np.ndarray], np.ndarray]
RESAMPLES = 2000


def accuracy(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.mean((scores > 0.5) == labels, axis=-1)


def auc(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The chance that an accepted paper outranks a rejected one, by the rank-sum identity."""
    good = labels.sum(axis=-1)
    wins = (stats.rankdata(scores, axis=-1) * labels).sum(axis=-1) - good * (good + 1) / 2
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
    x, y = (stats.rankdata(values, axis=-1) for values in (first, second))
    covariance = (x * y).mean(axis=-1) - x.mean(axis=-1) * y.mean(axis=-1)
    return covariance / (x.std(axis=-1) * y.std(axis=-1))


METRICS: dict[str, dict[str, Metric]] = {
    "accept": {"accuracy": accuracy, "auc": auc},
    "citations": {"r2": r2, "mse": mse, "mae": mae},
}
HEADLINE = {"accept": "auc", "citations": "r2"}
NAMES = {"accuracy": "accuracy", "auc": "AUC", "r2": "R²", "mse": "MSE", "mae": "MAE"}
BASELINE_NAMES = {"accept": "majority", "citations": "mean"}


def measure(task: str, labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    return {name: float(metric(labels, scores)) for name, metric in METRICS[task].items()}


def merit(task: str, select: str, measured: dict[str, float]) -> float:
    """The metric that chooses the model, signed so that more is better."""
    name = HEADLINE[task] if select == "auto" else select
    return -measured[name] if name in ("mse", "mae") else measured[name]


def baseline(task: str, labels: np.ndarray, training_mean: float) -> dict[str, float]:
    """Always answering with the training split's majority class, or its mean."""
    return measure(task, labels, np.full(len(labels), training_mean))


def interval(statistic: Callable[..., np.ndarray], *columns: np.ndarray) -> list[float]:
    """The 95% percentile bootstrap over papers, less resamples where it is undefined."""
    rng, size = np.random.default_rng(0), len(columns[0])
    values = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(RESAMPLES // 100):
            draws = rng.integers(size, size=(100, size))
            values.append(statistic(*(column[draws] for column in columns)))
    drawn = np.concatenate(values)
    return np.quantile(drawn[np.isfinite(drawn)], [0.025, 0.975]).tolist()


def intervals(task: str, labels: np.ndarray, scores: np.ndarray) -> dict[str, list[float]]:
    return {name: interval(metric, labels, scores) for name, metric in METRICS[task].items()}
