"""Figures of one experiment over its seeds. Intervals cover other papers and other seeds.

One seed says nothing about others, so its figure is that of a fitted model, and not of a method.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import baselines, metrics, significance
from gestalt_jax.evaluation.significance import Difference, Measured
from gestalt_jax.training.run_folder import Run

FITTED_MODELS = "two fitted models, not two methods"


class Figure(NamedTuple):
    mean: float
    deviation: float  # NaN for a single seed
    interval: list[float]  # of the mean


def stacked(seeds: Sequence[Run], split: str, metric: str) -> np.ndarray:
    """The scores that the metric is taken on, [seeds, papers, ...], in the order of the ids."""
    each = [run.predictions(split).by_id() for run in seeds]
    for run, own in zip(seeds, each, strict=True):
        if own.ids != each[0].ids:
            raise UserError(
                f"{run.path} and {seeds[0].path} have different {split} papers, as when a file "
                "has timed out for one; delete the run that has fewer, and repeat the command"
            )
    return np.stack([own.scores_for(metric) for own in each])


def values(seeds: Sequence[Run], split: str, metric: str) -> list[float]:
    task, truth = seeds[0].task, seeds[0].predictions(split).by_id()
    scores = stacked(seeds, split, metric)
    return [float(task.metric(metric, truth.labels, each, truth.cohorts)) for each in scores]


def measured(seeds: Sequence[Run], split: str, metric: str) -> Measured:
    truth, scores = seeds[0].predictions(split).by_id(), stacked(seeds, split, metric)
    return seeds[0].task.measured(metric, truth.labels, scores, truth.cohorts)


def figure(seeds: Sequence[Run], split: str, metric: str) -> Figure:
    results = seeds[0].results
    if len(seeds) == 1 and metric in results[split]:  # as the run itself and its report show it
        return Figure(results[split][metric], math.nan, results["intervals"][split][metric])
    each = measured(seeds, split, metric)
    interval = np.clip(significance.interval_of_mean(each), *metrics.RANGES.get(metric, (0, 1)))
    deviation = float(each.seeds.std(ddof=1)) if len(seeds) > 1 else math.nan
    return Figure(float(each.seeds.mean()), deviation, interval.tolist())


def difference(first: Sequence[Run], second: Sequence[Run], split: str, metric: str) -> Difference:
    """The first experiment's mean less the second's, paired on their papers."""
    return significance.difference_of_means(*(measured(e, split, metric) for e in (first, second)))


def are_methods(first: Sequence[Run], second: Sequence[Run]) -> bool:
    """Whether their `difference` is one between methods."""
    return min(len(first), len(second)) > 1


def beats_baseline(seeds: Sequence[Run], split: str) -> bool:
    task, results = seeds[0].task, seeds[0].results
    if len(seeds) == 1:
        return baselines.beats(task, results, split)
    bars = baselines.bars(task, results["baseline"][split])
    return all(figure(seeds, split, name).interval[0] > bar for name, bar in bars.items())


def shortfall(seeds: Sequence[Run], split: str, is_better: bool) -> str:
    """For a table's cell: that the mean is no better, or else that some of its runs are not."""
    if not is_better:
        return baselines.NO_BETTER
    failed = sum(not baselines.beats(run.task, run.results, split) for run in seeds)
    return f"{failed} of {len(seeds)} runs no better than the baseline" if failed else ""
