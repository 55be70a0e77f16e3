"""How like real images a GAN's are: the sliced Wasserstein distance, and the nearest real image.

The distance is that of Karras et al. (2018).
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

_AT_ONCE = 256
PATCH, PATCHES_PER_IMAGE, DIRECTIONS, QUANTILES = 7, 128, 512, 1024
_BLUR = np.array([1, 4, 6, 4, 1], np.float32) / 16


def signature(images: Iterable[np.ndarray]) -> np.ndarray:
    """For each pyramid level and random direction, the quantiles of the projected patches."""
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(DIRECTIONS, 3 * PATCH * PATCH)).astype(np.float32)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    by_image = [[_patches(level, rng) for level in _laplacian_pyramid(image)] for image in images]
    levels = []
    for patches in map(np.concatenate, zip(*by_image, strict=True)):
        patches -= patches.mean(axis=(0, 2, 3), keepdims=True)
        patches /= patches.std(axis=(0, 2, 3), keepdims=True) + 1e-8
        projected = np.sort(directions @ patches.reshape(len(patches), -1).T)
        levels.append(
            projected[:, ((np.arange(QUANTILES) + 0.5) * len(patches) / QUANTILES).astype(int)]
        )
    return np.array(levels)


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """Between two signatures: the mean over levels, times 1000 as is customary."""
    return float(1000 * np.abs(first - second).mean())


def _laplacian_pyramid(image: np.ndarray) -> Iterator[np.ndarray]:
    level = image.astype(np.float32)
    while len(level) > 16:
        smaller, restored = _blur(level)[::2, ::2], np.zeros_like(level)
        restored[::2, ::2] = 4 * smaller
        yield level - _blur(restored)
        level = smaller
    yield level


def _blur(image: np.ndarray) -> np.ndarray:
    return ndimage.convolve1d(
        ndimage.convolve1d(image, _BLUR, 0, mode="mirror"), _BLUR, 1, mode="mirror"
    )


def _patches(level: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    windows = sliding_window_view(level, (PATCH, PATCH), axis=(0, 1))
    rows, columns = rng.integers(len(windows), size=(2, PATCHES_PER_IMAGE))
    return windows[rows, columns]


def nearest(grids: np.ndarray, known: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each grid, the index of the known one most like it, and their likeness: 1 for a copy.

    Likeness is the cosine between their departures from the mean known grid. By plain distance,
    the same few pages of bare text would be nearest to everything.
    """
    mean = sum(grid / len(known) for grid in known)

    def directions(some: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        departures = (np.asarray(some) - mean).reshape(len(some), -1)
        return departures / (np.linalg.norm(departures, axis=1, keepdims=True) + 1e-9)

    own, starts = directions(grids), range(0, len(known), _AT_ONCE)
    likeness = np.hstack([own @ directions(known[at : at + _AT_ONCE]).T for at in starts])
    return likeness.argmax(axis=1), likeness.max(axis=1)
