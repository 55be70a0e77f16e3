"""The order in which the fragments of a page's lines are read, in any number of columns."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_WIDE = 45  # points. A column is wider, and a bullet or an equation's number is not.
_BASELINE, _LEFT = map(operator.attrgetter, ("baseline", "left"))


class Fragment(NamedTuple):
    """Words that follow one another on a line, with no wide gap."""

    baseline: float
    left: float
    right: float
    size: float
    letters: int
    number: int


Row = list[Fragment]  # on one baseline, from left to right


def in_reading_order(fragments: Sequence[Fragment]) -> list[Row]:
    return _in_reading_order(list(_rows(fragments)))


def _in_reading_order(rows: list[Row]) -> list[Row]:
    """Cuts the rows into columns at the clearest gutter, and then each part in the same way."""
    edges = {round(part.left) - 3 for row in rows for part in row if part.right - part.left > _WIDE}
    leftmost = min(edges, default=0)
    cuts = [(_bands(rows, x), x) for x in sorted(edges) if x > leftmost + _WIDE]

    def letters_in_columns(cut: tuple[list[tuple[bool, list[Row]]], int]) -> int:
        return sum(p.letters for split, band in cut[0] if split for row in band for p in row)

    best = max(cuts, key=letters_in_columns, default=None)
    if best is None or not letters_in_columns(best):
        return rows
    (bands, gutter), ordered = best, []
    for is_split, band in bands:
        sides = [
            [p for row in band for p in row if (p.left < gutter) == left] for left in (True, False)
        ]
        for part in [list(_rows(side)) for side in sides] if is_split else [band]:
            ordered += _in_reading_order(part)
    return ordered


def _bands(rows: list[Row], gutter: float) -> list[tuple[bool, list[Row]]]:
    """Runs of rows, and whether each has a column on both sides of this gutter."""
    crossing: list[bool] = []
    for index, row in enumerate(rows):
        crosses = False
        for part in row:  # a third of the time that any() takes, and this is the busiest loop
            if part.left < gutter < part.right:
                crosses = True
                break
        if not crosses and index and crossing[-1] and row[-1].left < gutter:
            # The short last line of a paragraph stays with the paragraph.
            above = rows[index - 1][-1]
            crosses = above.right > gutter and row[0].baseline - above.baseline < 1.6 * above.size
        crossing.append(crosses)
    for index in range(1, len(rows) - 1):  # and a short heading stays with the text under it
        before, own, after = (rows[index + step][0].baseline for step in (-1, 0, 1))
        if (
            crossing[index + 1]
            and rows[index][-1].left < gutter
            and after - own < 0.7 * (own - before)
        ):
            crossing[index] = True
    bands: list[tuple[bool, list[Row]]] = []
    for crosses, run in itertools.groupby(zip(crossing, rows, strict=True), lambda pair: pair[0]):
        band = [row for _, row in run]
        wide = [] if crosses else [p.left for row in band for p in row if p.right - p.left > _WIDE]
        is_split = len(band) > 2 and sum(x < gutter for x in wide) > 1
        right = [x for x in wide if x >= gutter]
        is_split = is_split and sum(x < gutter + 25 for x in right) > 0.25 * len(right)
        if bands and not is_split and not bands[-1][0]:
            bands[-1][1].extend(band)
        else:
            bands.append((is_split, band))
    return bands


def _rows(parts: Sequence[Fragment]) -> Iterator[Row]:
    row: Row = []
    for part in sorted(parts, key=_BASELINE):
        if row and part.baseline - row[0].baseline > 0.45 * min(max(part.size, row[0].size), 12):
            yield sorted(row, key=_LEFT)
            row = []
        row.append(part)
    if row:
        yield sorted(row, key=_LEFT)
