"""Intervals and paired tests on the same papers, for fitted models and for methods.

A method's figure is the mean over its seeds. Its margin of error joins that of the papers, from the
bootstrap, with Student's margin for each method's seeds, as the root of their squares (Banerjee,
1961). Welch's approximation is narrower, but calls equal methods different too often with 2 to 5
seeds, since a variance that is small by chance also earns more degrees of freedom.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from gestalt_jax.evaluation import metrics

_LEVEL = 0.05
_LEAST_P = 1e-100


class Measured(NamedTuple):
    """One metric of one model or method."""

    seeds: np.ndarray  # its value for each
    resampled: np.ndarray  # their mean on each bootstrap resample of the papers


@dataclass(frozen=True)
class Paired:
    difference: float  # in the task's headline metric: the first model's minus the second's
    interval: list[float]
    p_value: float  # of the paper's test, on accuracy or absolute error, with the seeds merged


@dataclass(frozen=True)
class Difference:
    """Between two models in one metric: the first model's minus the second's."""

    value: float
    interval: list[float]
    p_value: float


def interval_of_mean(measured: Measured) -> list[float]:
    """With one seed, this is the percentile interval."""
    mean, ends = measured.seeds.mean(), metrics.percentile_interval(measured.resampled)
    if not (of_seeds := _seed_margin(_LEVEL, [measured.seeds])):
        return ends
    below, above = np.hypot(np.subtract(ends, mean), of_seeds)
    return [float(mean - below), float(mean + above)]


def difference_of_means(first: Measured, second: Measured) -> Difference:
    value = float(first.seeds.mean() - second.seeds.mean())
    with np.errstate(invalid="ignore"):
        return difference(value, first.resampled - second.resampled, [first.seeds, second.seeds])


def difference(value: float, resampled: np.ndarray, seeds: Sequence[np.ndarray] = ()) -> Difference:
    """Tests a difference against its bootstrap standard error, as DeLong's test does for AUCs.

    `seeds` are each side's values. The p-value is the level at which the interval reaches zero.
    """
    error = resampled[np.isfinite(resampled)].std()

    def margin(level: float) -> float:
        return float(np.hypot(scipy.stats.norm.isf(level / 2) * error, _seed_margin(level, seeds)))

    def excess(log_level: float) -> float:
        return margin(np.exp(log_level)) - abs(value)

    if abs(value) < 1e-12:  # equal models' means may differ by rounding
        p_value = 1.0
    elif excess(np.log(_LEAST_P)) <= 0:
        p_value = _LEAST_P
    else:
        p_value = float(np.exp(scipy.optimize.brentq(excess, np.log(_LEAST_P), 0)))
    return Difference(value, [value - margin(_LEVEL), value + margin(_LEVEL)], p_value)


def _seed_margin(level: float, sides: Sequence[np.ndarray]) -> float:
    """A side with one seed adds nothing: it stands for that fitted model."""
    margins = [
        scipy.special.stdtrit(len(seeds) - 1, level / 2) * seeds.std(ddof=1) / np.sqrt(len(seeds))
        for seeds in sides
        if np.ptp(seeds)
    ]
    return float(np.linalg.norm(margins))


def vote(scores: np.ndarray) -> np.ndarray:
    """The majority decision of [runs, papers] scores. The mean probability breaks a tie."""
    share = (scores > 0.5).mean(axis=0)
    return np.where(share == 0.5, scores.mean(axis=0) > 0.5, share > 0.5)


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact test: among the papers on which two models differ, is either right more often?"""
    wins, differing = np.sum(first_right & ~second_right), np.sum(first_right != second_right)
    return float(scipy.stats.binomtest(int(wins), int(differing)).pvalue) if differing else 1.0


def wilcoxon(first_errors: np.ndarray, second_errors: np.ndarray) -> float:
    differences = first_errors - second_errors
    return float(scipy.stats.wilcoxon(differences).pvalue) if differences.any() else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction of p-values for testing several pairs at once."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)].tolist()
