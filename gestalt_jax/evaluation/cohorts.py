"""Labels within a cohort, such as a year or a venue, so that recognising the cohort earns nothing.

A number is moved onto one cohort's scale. A class cannot be moved, so papers are weighted instead,
until every cohort has the same mix of classes.
"""

import collections
import re
from collections.abc import Mapping, Sequence

import numpy as np

Scale = Sequence[float]  # a cohort's mean and standard deviation


def codes(cohorts: Sequence[str]) -> np.ndarray:
    """The names as the integers 0, 1, 2, …"""
    return np.unique(cohorts, return_inverse=True)[1]


def largest(cohorts: Sequence[str]) -> str:
    counts = collections.Counter(cohorts)
    return max(counts, key=lambda name: (counts[name], name))


def recency(cohorts: Sequence[str], yearly_weight: float) -> np.ndarray:
    """`yearly_weight` for each year by which a cohort is older than the newest.

    The year is taken from the cohort's name. One without a year counts as the newest.
    """
    years = list(map(_year, cohorts))
    latest = max(years, default=0)
    return yearly_weight ** np.array([latest - year if year else 0 for year in years])


def newest(cohorts: Sequence[str]) -> str:
    """By the year in its name, and then by its size."""
    counts = collections.Counter(cohorts)
    return max(counts, key=lambda name: (_year(name), counts[name], name))


def _year(cohort: str) -> int:
    found = re.search(r"(?<!\d)(19|20)\d\d(?!\d)", cohort)
    return int(found[0]) if found else 0


def standardised(values: np.ndarray, cohorts: np.ndarray) -> np.ndarray:
    """With mean 0 and standard deviation 1 in each cohort."""
    sizes = np.bincount(cohorts)
    centred = values - (np.bincount(cohorts, values) / sizes)[cohorts]
    return centred / np.maximum(np.sqrt(np.bincount(cohorts, centred**2) / sizes), 1e-9)[cohorts]


def rescaled(
    values: np.ndarray,
    cohorts: Sequence[str],
    scales: Mapping[str, Scale],
    target: Scale,
    *,
    by_spread: bool,
) -> np.ndarray:
    """Moves each value from its cohort's mean to the target's, and `by_spread` stretches it too."""
    mean, spread = np.array([scales[name] for name in cohorts]).T
    if not by_spread:
        return target[0] + (values - mean)
    return target[0] + target[1] * (values - mean) / spread


def class_weights(labels: np.ndarray, cohorts: np.ndarray) -> np.ndarray:
    """Under these weights each cohort has the overall mix of classes. Works along the last axis.

    A cohort with only one class says nothing about its papers, and gets weight 0.
    """
    classes = [labels == each for each in np.unique(labels)]

    def share_of_own_class(members: np.ndarray) -> np.ndarray:
        return members * sum(own * _mean(own, members) for own in classes)

    found = sum(share_of_own_class(cohorts == cohort) for cohort in np.unique(cohorts))
    return share_of_own_class(np.less(found, 1)) / found


def _mean(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    count = members.sum(axis=-1, keepdims=True)
    return (values * members).sum(axis=-1, keepdims=True) / np.maximum(count, 1)
