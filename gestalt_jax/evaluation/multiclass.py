"""Metrics for several classes: `labels` [..., papers] index `scores` [..., papers, classes].

A class that no paper has, and none is given, does not count in a mean over classes.
"""

import functools
from typing import Any

import numpy as np

from gestalt_jax.evaluation import metrics
from gestalt_jax.evaluation.cohorts import class_weights


def accuracy(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> Any:
    return np.average(scores.argmax(axis=-1) == labels, axis=-1, weights=weights)


def f1(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Of each class, [..., classes]."""
    classes, share = np.arange(scores.shape[-1]), 1 if weights is None else weights[..., None]
    true, given = (each[..., None] == classes for each in (labels, scores.argmax(axis=-1)))
    right, trues, givens = (np.sum(share * each, axis=-2) for each in (true & given, true, given))
    with np.errstate(invalid="ignore"):
        return 2 * right / (trues + givens)


def macro_f1(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> Any:
    return np.nanmean(f1(labels, scores, weights), axis=-1)


def macro_auc(labels: np.ndarray, scores: np.ndarray, cohorts: np.ndarray | None = None) -> Any:
    """The mean AUC of each class against the rest, within cohorts if there are any."""
    auc = metrics.auc if cohorts is None else functools.partial(metrics.auc_within, cohorts=cohorts)
    with np.errstate(invalid="ignore"):
        each = [auc(1.0 * (labels == k), scores[..., k]) for k in range(scores.shape[-1])]
    return np.nanmean(each, axis=0)


def accuracy_within(labels: np.ndarray, scores: np.ndarray, cohorts: np.ndarray) -> Any:
    weights = class_weights(labels, cohorts)
    return np.sum(weights * (scores.argmax(axis=-1) == labels), axis=-1) / weights.sum(axis=-1)


def macro_f1_within(labels: np.ndarray, scores: np.ndarray, cohorts: np.ndarray) -> Any:
    return macro_f1(labels, scores, class_weights(labels, cohorts))


def confusion_matrix(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Counts of papers, [true class, predicted class]."""
    count = scores.shape[-1]
    cells = labels.astype(int) * count + scores.argmax(axis=-1)
    return np.bincount(cells, minlength=count**2).reshape(count, count)


def balanced(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The papers' weights, changed so that every class has the same total."""
    totals = np.bincount(classes := labels.astype(int), weights)
    return weights * weights.sum() / (np.count_nonzero(totals) * totals[classes])
