"""What is measured on a PDF's pages: how many the main text fills, and with what."""

import statistics
from collections.abc import Sequence

import numpy as np

from gestalt_jax.reading import wording
from gestalt_jax.reading.document import Layout, Pages
from gestalt_jax.reading.pdf.graphics import Graphics
from gestalt_jax.reading.pdf.lines import Line
from gestalt_jax.reading.pdf.prose import Typography

_LEAST_LINES = 10  # of prose, for a page to show the text block
_CELL = 4  # points, the side of the squares in which pictures are measured


def measure(
    main: Sequence[Line],
    pages: Sequence[Sequence[Line]],
    graphics: Sequence[Graphics],
    usual: Typography,
    sizes: Sequence[tuple[float, float]],
    count: int,
) -> Pages:
    """`main` runs from the title to the references, in a PDF of `count` pages of these `sizes`."""
    text = [line for line in main if line.size > 0.9 * usual.size] or main
    first, last = main[0].page, text[-1].page
    on_pages = [line for page in pages[first : last + 1] for line in page]
    fill = _fill(text[-1], [line for line in on_pages if wording.is_prose(line.text)] or text)
    shares = [_picture_share(graphics[n], pages[n], usual) for n in range(first, last + 1)]
    layout = _layout(pages[first : last + 1], statistics.mode(sizes[first : last + 1]), usual)
    length = last - first + fill
    return Pages(count, first + 1, length, fill, statistics.fmean(shares), layout)


def _layout(
    pages: Sequence[Sequence[Line]], size: tuple[float, float], usual: Typography
) -> Layout | None:
    """Of the usual page, so that one wide table or overfull line changes nothing."""
    widths, heights, line_widths = [], [], []
    for page in pages:
        plain = [x for x in page if abs(x.size - usual.size) < 0.04 * usual.size]
        if len(text := [line for line in plain if wording.is_prose(line.text)]) >= _LEAST_LINES:
            lefts, rights = sorted(x.left for x in text), sorted(x.right for x in text)
            widths.append(rights[-3] - lefts[2])
            heights.append(np.ptp([line.baseline for line in text]) + usual.size)
            line_widths += [line.right - line.left for line in text]
    if not widths:
        return None
    scale, width = size[1] / 792, statistics.median(widths)
    height = sorted(heights)[-1 - (len(heights) > 3)]  # on most pages a float takes some of it
    columns = max(1, round(width / float(np.quantile(line_widths, 0.75))))
    return Layout(size, (scale * width, scale * float(height)), columns, scale * usual.size)


def _fill(last: Line, text: Sequence[Line]) -> float:
    """How far through its page's columns this line is."""
    top, bottom = min(line.baseline for line in text), max(line.baseline for line in text)
    left, right = (
        float(np.quantile([getattr(x, side) for x in text], q))
        for side, q in (("left", 0.05), ("right", 0.95))
    )
    width = statistics.median(line.right - line.left for line in text)
    columns = max(1, int((right - left) / width + 0.1))
    column = np.clip(int((last.left - left + 10) / (right - left) * columns), 0, columns - 1)
    return float((column + np.clip((last.baseline - top) / max(bottom - top, 1), 0, 1)) / columns)


def _picture_share(graphics: Graphics, lines: Sequence[Line], usual: Typography) -> float:
    covered = np.zeros((792 // _CELL, int(graphics.page_area / 792) // _CELL + 1), bool)
    text = [line for line in lines if line.size > 0.85 * usual.size and len(line.text) > 25]
    for shape in graphics.figures:
        # A frame or a tint behind text is no picture.
        if shape.is_picture or shape.area < 300 or not any(map(shape.holds, text)):
            top, bottom, left, right = (
                max(0, round(x / _CELL)) for x in (shape.top, shape.bottom, shape.left, shape.right)
            )
            covered[top:bottom, left:right] = True
    return float(covered.mean())
