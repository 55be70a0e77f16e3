"""Figures of one experiment over its seeds. Intervals resample the papers, and not the seeds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gestalt_jax.evaluation.significance import Difference
from gestalt_jax.runs.run_folder import Run


class Figure(NamedTuple):
    mean: float
    deviation: float  # NaN for a single seed
    interval: list[float]  # of the mean


def stacked(seeds: Sequence[Run], split: str) -> np.ndarray:
    """The scores as [seeds, papers, ...], in the order of the papers' ids."""
    return np.stack([run.predictions(split).by_id().scores for run in seeds])


def values(seeds: Sequence[Run], split: str, metric: str) -> list[float]:
    task, truth = seeds[0].task, seeds[0].predictions(split).by_id()
    return [
        float(task.metric(metric, truth.labels, s, truth.cohorts)) for s in stacked(seeds, split)
    ]


def figure(seeds: Sequence[Run], split: str, metric: str) -> Figure:
    each = values(seeds, split, metric)
    if len(seeds) == 1:  # with the interval that the run itself and its report show
        return Figure(each[0], math.nan, seeds[0].results["intervals"][split][metric])
    truth, shares = seeds[0].predictions(split).by_id(), [1 / len(seeds)] * len(seeds)
    scores = list(stacked(seeds, split))
    interval = seeds[0].task.interval(metric, truth.labels, scores, truth.cohorts, shares)
    return Figure(float(np.mean(each)), float(np.std(each, ddof=1)), interval)


def difference(first: Sequence[Run], second: Sequence[Run], split: str, metric: str) -> Difference:
    """The first experiment's mean less the second's, paired on their papers."""
    truth, pair = (
        first[0].predictions(split).by_id(),
        (stacked(first, split), stacked(second, split)),
    )
    return first[0].task.difference_of_means(metric, truth.labels, *pair, truth.cohorts)
