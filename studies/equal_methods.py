"""How often `compare` calls two simulated methods different: python -m studies.equal_methods

Each method has its own errors on each paper. Each seed adds more, and has its own skill.
"""

import itertools
from collections.abc import Sequence
from unittest import mock

import numpy as np
from scipy.special import expit

from gestalt_jax.desk import tables
from gestalt_jax.evaluation import metrics, significance
from gestalt_jax.evaluation.tasks import TASKS

PAPERS, RESAMPLES = 200, 100
TASK_OF = {"auc": "accept", "accuracy": "accept", "r2": "citations"}
Counts = Sequence[tuple[int, int]]  # of the two methods' seeds


def simulated(
    rng: np.random.Generator, metric: str, labels: np.ndarray, skill: float, spread: float
) -> np.ndarray:
    """Five seeds' scores. `spread` is the standard deviation of their skill."""
    noise = rng.normal(size=PAPERS) * 0.5 + rng.normal(size=(5, PAPERS)) * 0.3
    shared = np.sin(np.arange(PAPERS))  # the errors that all methods make
    signal = rng.normal(skill, spread, (5, 1)) * (labels - 0.5)
    linear = signal + noise + shared
    return 0.5 + 0.2 * linear if metric == "r2" else expit(linear)


def rejections(
    metric: str, counts: Counts, spread: float, gain: float, trials: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `counts`, the share of trials with p < 0.05; and that if seeds were ignored."""
    rng, task, p_values = np.random.default_rng(0), TASKS[TASK_OF[metric]], []
    for _ in range(trials):
        labels = rng.normal(0.5, 0.5, PAPERS) if metric == "r2" else rng.integers(2, size=PAPERS)
        pair = [simulated(rng, metric, labels, skill, spread) for skill in (1 + gain, 1)]
        with mock.patch.object(metrics, "RESAMPLES", RESAMPLES):
            sides = {
                (side, count): task.measured(metric, labels, pair[side][:count])
                for side, count in {each for both in counts for each in enumerate(both)}
            }
        for first, second in ((sides[0, a], sides[1, b]) for a, b in counts):
            found = significance.difference_of_means(first, second)
            of_papers = significance.difference(found.value, first.resampled - second.resampled)
            p_values.append((found.p_value, of_papers.p_value))
    ours, without_seeds = (np.reshape(p_values, (trials, -1, 2)) < 0.05).mean(axis=0).T
    return ours, without_seeds


def main() -> None:
    counts = ((2, 2), (3, 3), (5, 5), (2, 5), (3, 5))
    print("By the seeds on each side. In brackets: if only the papers were resampled.\n")
    rows = [["metric", "gain", "spread", "trials", *(f"{a} and {b}" for a, b in counts)]]
    cases = [(0.0, spread, 1000) for spread in (0.0, 0.1, 0.5)] + [(0.6, 0.1, 500)]
    for metric, (gain, spread, trials) in itertools.product(TASK_OF, cases):
        shares = zip(*rejections(metric, counts, spread, gain, trials), strict=True)
        cells = (f"{ours:.1%} ({former:.1%})" for ours, former in shares)
        rows.append([metrics.NAMES[metric], str(gain), str(spread), str(trials), *cells])
    print(tables.markdown(rows))


if __name__ == "__main__":
    main()
