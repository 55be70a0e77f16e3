"""Platt scaling, for two classes or more: from a model's own probabilities to calibrated ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

# The slope stays positive, so that scaling keeps the papers' order and can be undone.
_LEAST_SLOPE = 1e-3
_RIDGE = 0.04  # on the slope of standardised logits, against few or separable papers


@dataclass(frozen=True)
class Scaling:
    """calibrated = softmax(slope * log(own) + intercepts).

    Scores are [..., classes], or with `is_binary` the second class's probability alone.
    """

    slope: float
    intercepts: Sequence[float]
    is_binary: bool

    @classmethod
    def fit(
        cls, labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
    ) -> "Scaling":
        """A model that ranks these papers backwards knows nothing, and gets the classes' shares."""
        logits = _logits(scores, is_binary := scores.ndim == 1)
        centre = logits.mean(axis=0)
        spread = max((logits - centre).std(), 1e-6)  # a constant model's is rounding error
        standard, targets = (logits - centre) / spread, _softened(labels, len(centre))
        shares = 1 if weights is None else weights[:, None] / weights.mean()

        # Not scikit-learn's logistic regression, which has a slope for each pair of classes.
        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            slope, intercepts = line[0], line[1:]
            fitted = scipy.special.log_softmax(slope * standard + intercepts, axis=-1)
            errors = shares * (np.exp(fitted) - targets)
            gradient = np.append(np.sum(errors * standard) + _RIDGE * slope, errors.sum(axis=0))
            return _RIDGE * slope**2 / 2 - np.sum(shares * targets * fitted), gradient

        bounds = [(_LEAST_SLOPE, None), *[(None, None)] * len(centre)]
        line = scipy.optimize.minimize(
            loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-12
        ).x
        slope = float(line[0] / spread)
        return cls(slope, (line[1:] - slope * centre).tolist(), is_binary)

    def apply(self, own: Any) -> np.ndarray:
        return self._scores(self.slope * _logits(own, self.is_binary) + self.intercepts)

    def undo(self, calibrated: Any) -> np.ndarray:
        return self._scores((_logits(calibrated, self.is_binary) - self.intercepts) / self.slope)

    def _scores(self, logits: np.ndarray) -> np.ndarray:
        probabilities = scipy.special.softmax(logits, axis=-1)
        return probabilities[..., 1] if self.is_binary else probabilities


def _logits(scores: Any, is_binary: bool) -> np.ndarray:
    """[..., classes], with mean 0. Only probabilities that were rounded to 0 or 1 are clipped."""
    scores = np.clip(scores, 1e-38, 1 - 1e-15)
    logits = np.log(np.stack([1 - scores, scores], axis=-1) if is_binary else scores)
    return logits - logits.mean(axis=-1, keepdims=True)


def _softened(labels: np.ndarray, classes: int) -> np.ndarray:
    """Platt's targets [papers, classes], which keep a few papers from claiming certainty.

    Each class gives about one paper's worth to the others, so their shares hardly change.
    """
    indices = labels.astype(int)
    doubt = 1 / (np.bincount(indices)[indices, None] + 2)
    return np.where(np.eye(classes)[indices], 1 - doubt, doubt / (classes - 1))
