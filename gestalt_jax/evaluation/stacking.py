"""Combines several models' scores as a sum with non-negative weights.

For classes the sum is of log odds or log probabilities, and the weights minimise the cross entropy.
"""

import numpy as np
import scipy

from gestalt_jax.evaluation.tasks import TASKS, Task

_RIDGE = 1.0  # the loss is a sum over papers, so this matters only for few or separable ones


def combine(task: str | Task, weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """From scores of shape [models, papers, ...] to [papers, ...]. The last weight is the bias."""
    task = _task(task)
    return task.from_linear(np.tensordot(weights, _features(task, scores), 1))


def fit(
    task: str | Task, scores: np.ndarray, labels: np.ndarray, shares: np.ndarray | float = 1.0
) -> np.ndarray:
    """The weights with the least loss on these papers, each of which counts with its share."""
    task = _task(task)
    features = _features(task, scores)
    ridge = _RIDGE * np.append(np.ones(len(scores)), 0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses = shares * task.linear_loss(np.tensordot(weights, features, 1), labels)
        errors = (shares * (combine(task, weights, scores) - task.targets(labels)).T).T
        gradient = np.tensordot(features, errors, errors.ndim)
        return losses.sum() + ridge @ weights**2 / 2, gradient + ridge * weights

    bounds = [(0, None)] * len(scores) + [(None, None)]
    return scipy.optimize.minimize(loss, np.zeros(len(features)), jac=True, bounds=bounds).x


def _task(task: str | Task) -> Task:
    return TASKS[task] if isinstance(task, str) else task


def _features(task: Task, scores: np.ndarray) -> np.ndarray:
    return np.concatenate([task.to_linear(scores), np.ones_like(scores[:1])])
