"""Tells a picture of text from any other picture, without reading it."""

import math

import numpy as np

PIXELS_PER_POINT = 1.5
LEAST_LINES = 10  # for a picture to count as one of text
# In pixels. A strip is narrow enough for a slanted scan's lines to stay apart in it.
_STRIP, _WIDEST_SPACE, _LETTER_HEIGHTS = 144, 18, range(4, 16)
_LEAST_STROKES = 12  # that a row of a strip crosses, where it runs through small letters


def lines_of_text(grey: np.ndarray) -> int:
    """In uint8 [height, width] at `PIXELS_PER_POINT`: how many stand in one column, or sideways."""
    ground = np.median(grey[::4, ::4])
    ink = (grey < math.ceil(ground - 70)) | (grey > math.floor(ground + 70))
    return max(_in_a_column(ink), _in_a_column(ink.T))


def _in_a_column(ink: np.ndarray) -> int:
    """A line runs through two strips that overlap, which a chart's labels seldom do."""
    starts = range(0, ink.shape[1] - _STRIP + 1, _STRIP // 3)
    counts = [_in_a_strip(ink[:, start : start + _STRIP]) for start in starts]
    return max(map(min, zip(counts, counts[2:], strict=False)), default=0)


def _in_a_strip(ink: np.ndarray) -> int:
    strokes = np.sum(ink[:, 1:] & ~ink[:, :-1], axis=1)
    count = 0
    for top, bottom in runs(strokes >= _LEAST_STROKES):
        if bottom - top in _LETTER_HEIGHTS:
            spaces = runs(ink[top:bottom].sum(axis=0) == 0)
            has_words = len(spaces) > 1 and 3 <= np.diff(spaces).max() <= _WIDEST_SPACE
            around = strokes[max(top - 6, 0) : top + 1], strokes[bottom - 1 : bottom + 6]
            count += has_words and all(each.min() < _LEAST_STROKES / 3 for each in around)
    return int(count)


def runs(flags: np.ndarray) -> np.ndarray:
    """The start and stop of each run of True, as [runs, 2]."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
