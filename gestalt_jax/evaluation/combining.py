"""Combines several models' scores as a sum with non-negative weights.

For classes the sum is of log odds or log probabilities, and the weights minimise the cross entropy.
"""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy

from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.evaluation.tasks import Task

_RIDGE = 1.0  # the loss is a sum over papers, so this matters only for few or separable ones


def combine(task: Task, weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """From scores of shape [models, papers, ...] to [papers, ...]. The last weight is the bias."""
    return task.from_linear(np.tensordot(weights, _features(task, scores), 1))


def fit_weights(
    task: Task, scores: np.ndarray, labels: np.ndarray, shares: np.ndarray | float = 1.0
) -> np.ndarray:
    """The weights with the least loss on these papers, each of which counts with its share."""
    features = _features(task, scores)
    ridge = _RIDGE * np.append(np.ones(len(scores)), 0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses = shares * task.linear_loss(np.tensordot(weights, features, 1), labels)
        errors = (shares * (combine(task, weights, scores) - task.targets(labels)).T).T
        gradient = np.tensordot(features, errors, errors.ndim)
        return losses.sum() + ridge @ weights**2 / 2, gradient + ridge * weights

    bounds = [(0, None)] * len(scores) + [(None, None)]
    return scipy.optimize.minimize(loss, np.zeros(len(features)), jac=True, bounds=bounds).x


def _features(task: Task, scores: np.ndarray) -> np.ndarray:
    return np.concatenate([task.to_linear(scores), np.ones_like(scores[:1])])


@dataclasses.dataclass(frozen=True)
class CommonScale:
    """Brings the scores of a cross-validation's models to one scale.

    Each fold chooses its own penalty or epoch, so one's probabilities may spread fifty times as
    widely as another's. Pooled as they are, they would neither rank papers nor set a cut-off.
    """

    """Each fold's log odds on its validation papers get the folds' average mean and spread.

    A regression's scores are already on the scale of its label, and stay as they are. So do the
    probabilities of a user's classes, which set no cut-off.
    """

    task: Task
    means: np.ndarray
    spreads: np.ndarray
    agreement: float  # the correlation between two folds on papers that neither trained on

    @classmethod
    def fit(
        cls, task: Task, validation: Sequence[Predictions], test: Sequence[Predictions]
    ) -> "CommonScale":
        linear = [task.to_linear(part.by_id().scores) for part in validation]
        means, spreads = np.array([(each.mean(), each.std() or 1) for each in linear]).T
        # Each fold validates on papers that others test on: the next one, or with cohorts, all.
        tested = [
            dict(zip(part.ids, _standardised(task.to_linear(part.scores)), strict=True))
            for part in test
        ]
        again = []
        for fold, part in enumerate(validation, 1):
            others = collections.ChainMap(*tested[fold:], *tested[:fold])
            again.append(np.array([others[paper] for paper in part.by_id().ids]))
        pairs = zip(linear, again, strict=True)
        products = [np.mean(_standardised(a) * _standardised(b)) for a, b in pairs]
        return cls(task, means, spreads, float(np.clip(np.mean(products), 0, 1)))

    def of_fold(self, fold: int, scores: np.ndarray) -> np.ndarray:
        return self._score(self._standard(fold, scores)) if self.task.is_decision else scores

    def mean(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """The folds' mean, widened by as much as averaging narrows it."""
        if not self.task.is_decision:
            return np.mean(scores, axis=0)
        standard = np.mean([self._standard(*each) for each in enumerate(scores)], axis=0)
        variance = self.agreement + (1 - self.agreement) / len(scores)
        return self._score(standard / np.sqrt(variance))

    def _standard(self, fold: int, scores: np.ndarray) -> np.ndarray:
        return (self.task.to_linear(scores) - self.means[fold]) / self.spreads[fold]

    def _score(self, standard: np.ndarray) -> np.ndarray:
        return self.task.from_linear(self.means.mean() + self.spreads.mean() * standard)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
