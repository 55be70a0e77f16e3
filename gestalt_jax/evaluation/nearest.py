"""Finds the training sheet that a generated one is most like, to show whether it is a copy."""

from collections.abc import Sequence

import numpy as np

_AT_ONCE = 256


def nearest(sheets: np.ndarray, known: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each sheet, the index of the known one most like it, and their likeness: 1 for a copy.

    Likeness is the cosine between their departures from the mean known sheet. By plain distance,
    the same few pages of bare text would be nearest to everything.
    """
    mean = sum(sheet / len(known) for sheet in known)

    def directions(some: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        departures = (np.asarray(some) - mean).reshape(len(some), -1)
        return departures / (np.linalg.norm(departures, axis=1, keepdims=True) + 1e-9)

    own, starts = directions(sheets), range(0, len(known), _AT_ONCE)
    likeness = np.hstack([own @ directions(known[at : at + _AT_ONCE]).T for at in starts])
    return likeness.argmax(axis=1), likeness.max(axis=1)
