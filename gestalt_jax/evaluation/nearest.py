"""The training image nearest to each of some others, which shows whether a generator copies."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial.distance import cdist

from gestalt_jax.data.store.examples import blocks


def nearest(images: np.ndarray, known: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each image's nearest known one: its index, and their RMS distance in grey levels."""
    flat = images.reshape(len(images), -1)
    rows = [cdist(np.reshape(block, (len(block), -1)), flat) for block in blocks(known)]
    distances = np.concatenate(rows) / flat.shape[1] ** 0.5
    return distances.argmin(axis=0), distances.min(axis=0)
