"""Several models' scores as one: a sum with non-negative weights, of log odds for acceptance."""

import numpy as np
from scipy import optimize
from scipy.special import expit

from gestalt_jax.evaluation.calibration import log_odds

_RIDGE = 1.0  # against a summed loss, so it matters only for few or separable papers


def combine(task: str, weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """[models, papers] to [papers]. The last weight is the bias."""
    linear = weights @ _features(task, scores)
    return expit(linear) if task == "accept" else linear


def fit(task: str, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The weights with the least cross entropy, or the least squared error."""
    features = _features(task, scores)
    ridge = _RIDGE * np.append(np.ones(len(scores)), 0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        linear, errors = weights @ features, combine(task, weights, scores) - labels
        losses = np.logaddexp(0, linear) - labels * linear if task == "accept" else errors**2 / 2
        return losses.sum() + ridge @ weights**2 / 2, features @ errors + ridge * weights

    bounds = [(0, None)] * len(scores) + [(None, None)]
    return optimize.minimize(loss, np.zeros(len(features)), jac=True, bounds=bounds).x


def _features(task: str, scores: np.ndarray) -> np.ndarray:
    return np.vstack([log_odds(scores) if task == "accept" else scores, np.ones(scores.shape[1])])
