"""How a PDF's text is set, and where it leaves that pattern. No venue's rule is known here."""

import itertools
import re
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from gestalt_jax.reading import heuristics
from gestalt_jax.reading.document import Layout, Measured, Place
from gestalt_jax.reading.pdf.lines import Line, Typography
from gestalt_jax.reading.pdf.words import Words

Page = Sequence[Line]
_LEAST_LINES = 10  # of prose, for a page to show the text block
_LEAST_OVERHANG, _NUMBERS_WITHIN = 5, 45  # points
_LINE_NUMBER = re.compile(r"\d{1,5}")
_SMALL, _LEAST_LETTERS = 5.0, 40  # points, and letters of that size


def measure(pages: Sequence[Page], size: tuple[float, float], usual: Typography) -> Layout | None:
    """Of the usual page, so that one wide table or overfull line changes nothing."""
    if not (texts := _texts(pages, usual)):
        return None
    scale, width = size[1] / 792, statistics.median(np.ptp(_edges(text)) for text in texts)
    # On most pages a float or a heading takes the top or the foot.
    tops, feet = (sorted(end(x.baseline for x in text) for text in texts) for end in (min, max))
    odd = int(len(texts) > 3)
    height = feet[-1 - odd] - tops[odd] + usual.size
    line_widths = [line.right - line.left for text in texts for line in text]
    columns = max(1, round(width / float(np.quantile(line_widths, 0.75))))
    pages_steps = ([b.baseline - a.baseline for a, b in itertools.pairwise(t)] for t in texts)
    steps = [[step for step in own if 0.5 < step / usual.size < 3] for own in pages_steps]
    full = [own for own in steps if len(own) >= 2 * _LEAST_LINES] or [sum(steps, [usual.pitch])]
    leading = min(map(statistics.median, full))  # as it may be tightened on only some pages
    block = scale * float(width), scale * float(height)
    return Layout(size, block, columns, scale * usual.size, scale * leading, usual.font)


def _prose(page: Page, usual: Typography) -> list[Line]:
    plain = (line for line in page if abs(line.size - usual.size) < 0.04 * usual.size)
    return [line for line in plain if heuristics.is_prose(line.text)]


def _texts(pages: Sequence[Page], usual: Typography) -> list[list[Line]]:
    return [text for page in pages if len(text := _prose(page, usual)) >= _LEAST_LINES]


def _edges(text: Sequence[Line]) -> tuple[float, float]:
    return sorted(line.left for line in text)[2], sorted(line.right for line in text)[-3]


def overhangs(pages: Sequence[Page], main: Sequence[Page], usual: Typography) -> Iterator[Measured]:
    """On each page, the line that runs furthest out of the `main` pages' block, and by how much."""
    if not (texts := _texts(main, usual)):
        return
    # Facing pages may have different margins, and ragged text seldom reaches the right one.
    lefts, rights = np.transpose(list(map(_edges, texts)))
    left, right = float(np.quantile(lefts, 0.25)), float(np.quantile(rights, 0.75))

    def overhang(line: Line) -> float:
        if "\\" in line.text:  # a formula's source, which some templates add for screen readers
            return 0
        # A line's number may have stayed with it, and stands a little outside the block.
        sides = ((line.parts[0], left - line.left), (line.parts[-1], line.right - right))
        least = (
            _NUMBERS_WITHIN if line.parts[1:] and line.right - right > left - line.left else np.inf
        )
        own = (far for part, far in sides if far > least or not _LINE_NUMBER.fullmatch(part))
        return max(own, default=0)

    for page in pages:
        outside = [x for x in page if max(left - x.left, x.right - right) > _LEAST_OVERHANG]
        if (line := max(outside, key=overhang, default=None)) and overhang(line) > _LEAST_OVERHANG:
            yield Measured(line.text, Place(page=line.page + 1), float(overhang(line)))


def full_width(pages: Sequence[Page], width: float, usual: Typography) -> Iterator[Measured]:
    """Each heading under which the prose is over three quarters of this wide, with that width."""
    for page in pages:
        for index, line in enumerate(page):  # a question is of a checklist that the venue adds
            if line.bold and heuristics.split_heading(line.text)[0] and "?" not in line.text:
                widths = [x.right - x.left for x in _prose(page[index + 1 : index + 5], usual)]
                if widths[1:] and statistics.median(widths) > 0.75 * width:
                    yield Measured(line.text, Place(page=line.page + 1), max(widths))


def small_print(words: Words, page: int) -> Iterator[Measured]:
    """Some of a page's smallest words, if it has many, and the size that they do not exceed."""
    small = np.flatnonzero((words.size < _SMALL) & (words.length > 3))
    small = small[[bool(words.font[index]) and words.text[index].isalpha() for index in small]]
    small = small[np.argsort(words.size[small], kind="stable")]
    letters = np.cumsum(words.length[small])
    if len(small) and letters[-1] >= _LEAST_LETTERS:
        smallest = words[small[: letters.searchsorted(_LEAST_LETTERS) + 1]]
        yield Measured(" ".join(smallest.text), Place(page=page + 1), float(smallest.size[-1]))
