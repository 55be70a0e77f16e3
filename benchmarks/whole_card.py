"""Prints models' figures as means over the test cohorts, and the first model's gain over the rest.

python -m benchmarks.whole_card MODEL OTHER_MODEL...

A model is a run, or the runs MODEL-seed0, MODEL-seed1 and so on, whose figures are averaged. The
first must have learnt `also=rating`, since it gives the ratings.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from gestalt_jax import open_run
from gestalt_jax.desk import tables
from gestalt_jax.evaluation import baselines, metrics, significance, weighted
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.training.seeds import FITTED_MODELS

Metric = Callable[..., np.ndarray]


def resampled(
    metric: Metric, labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, cohorts: np.ndarray
) -> np.ndarray:
    """[cohorts, 1 + resamples]: the metric, and then its bootstrap. Every call draws alike."""
    found = []
    for code in np.unique(cohorts):
        own = np.flatnonzero(cohorts == code)
        drawn = np.random.default_rng(code).choice(own, (metrics.RESAMPLES, len(own)))
        rows = np.vstack([own, drawn])
        found.append(metric(labels[rows], scores[rows], weights[rows], 0 * rows))
    return np.array(found)


def figures(model: Path, decided: Predictions, ratings: np.ndarray) -> np.ndarray:
    """[seeds, figures, cohorts, 1 + resamples]."""
    assert decided.cohorts is not None and decided.weights is not None
    found = []
    for run in sorted(model.parent.glob(f"{model.name}-seed*")) or [model]:
        own = open_run(run).predictions("test").by_id()
        assert list(own.ids) == list(decided.ids)
        found.append(
            [
                resampled(metric, labels, own.scores, weights, decided.cohorts)
                for metric, labels in ((weighted.auc, decided.labels), (weighted.spearman, ratings))
                for weights in (np.ones(len(labels)), decided.weights)
            ]
        )
    return np.array(found)


def rows(models: Sequence[Path]) -> Iterator[list[str]]:
    first = open_run(next(models[0].parent.glob(f"{models[0].name}-seed*"), models[0]))
    decided, rated = (first.predictions(split).by_id() for split in ("test", "also_test"))
    assert list(decided.ids) == list(rated.ids) and decided.cohorts is not None
    measured = [figures(model, decided, rated.labels) for model in models]

    def over_seeds(values: np.ndarray) -> list[significance.Measured]:
        """Each figure's mean over the cohorts."""
        each = values.mean(axis=2).swapaxes(0, 1)
        return [significance.Measured(seeds[:, 0], seeds[:, 1:].mean(axis=0)) for seeds in each]

    def cells(values: np.ndarray) -> Iterator[str]:
        each = over_seeds(values)
        intervals = list(map(significance.interval_of_mean, each))
        for (seeds, _), (low, high) in zip(each, intervals, strict=True):
            spread = f" ± {seeds.std(ddof=1):.3f}" if len(seeds) > 1 else ""
            yield f"{seeds.mean():.3f}{spread} ({low:.3f} to {high:.3f})"
        yield baselines.NO_BETTER * any(low <= 0.5 for low, _ in intervals[:2])

    def gains(ours: np.ndarray, theirs: np.ndarray) -> Iterator[str]:
        for gain in map(significance.difference_of_means, over_seeds(ours), over_seeds(theirs)):
            yield "{:+.3f} ({:+.3f} to {:+.3f})".format(gain.value, *gain.interval)
        yield FITTED_MODELS * (min(len(ours), len(theirs)) == 1)

    yield [f"n = {len(decided.ids):,}", "AUC", "AUC, weighted", "ρ", "ρ, weighted", "note"]
    for model, values in zip(models, measured, strict=True):
        yield [model.name, *cells(values)]
    for model, values in zip(models[1:], measured[1:], strict=True):
        yield [f"{models[0].name} less {model.name}", *gains(measured[0], values)]
    for index, code in enumerate(np.unique(decided.cohorts)):
        yield [first.dataset["cohorts"]["names"][code], *cells(measured[0][:, :, [index]])]


if __name__ == "__main__":
    print(tables.markdown(list(rows(list(map(Path, sys.argv[1:]))))))
