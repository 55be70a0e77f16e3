"""A PDF page's text as lines in reading order, with their places and sizes."""

import cmath
import collections
import ctypes
import dataclasses
import itertools
import math
import statistics
from collections.abc import Iterator, Sequence

import pypdfium2 as pdfium
from pypdfium2 import raw

# Old TeX fonts leave their ligatures at control codes, and PDFium marks a line's last hyphen.
_GLYPHS = {
    **dict(zip(b"\x0b\x0c\x0e\x0f", ("ff", "fi", "ffi", "ffl"), strict=True)),
    **dict(zip(range(0x1B, 0x20), ("ff", "fi", "fl", "ffi", "ffl"), strict=True)),
    **dict.fromkeys((0x02, 0xAD, 0xFFFE), "-"),
}
_X_HEIGHT_LETTERS = frozenset("acegmnopqrsuvwxyz")


@dataclasses.dataclass(frozen=True)
class Span:
    """A word or a line. Lengths are in points on a page scaled to Letter's height of 792."""

    text: str
    left: float
    right: float
    baseline: float  # from the top
    size: float


def lines(page: pdfium.PdfPage) -> list[Span]:
    words, width = _upright_words(page)
    fragments = _merge(_without_line_numbers(words), widest_gap=1.2)
    # The gutter is the place near the middle that the least text crosses.
    gutter = min(
        (width * (0.5 + offset / 200) for offset in sorted(range(-16, 17), key=abs)),
        key=lambda x: sum(len(span.text) for span in fragments if span.left < x < span.right),
    )
    ordered: list[Span] = []
    columns: tuple[list[Span], list[Span]] = ([], [])
    for row in _rows(fragments):
        if any(span.left < gutter < span.right for span in row):
            ordered += [*columns[0], *columns[1], _join(row)]
            columns = ([], [])
        else:
            for span in row:
                columns[span.left >= gutter].append(span)
    return _merge([*ordered, *columns[0], *columns[1]], widest_gap=math.inf)


def _upright_words(page: pdfium.PdfPage) -> tuple[list[Span], float]:
    """The words that run the way most do, which leaves out stamps in the margin, and the width."""
    by_direction = collections.defaultdict(list)
    for direction, word in _words(page.get_textpage()):
        by_direction[direction].append(word)
    turn, words = max(by_direction.items(), key=lambda item: len(item[1]), default=(1, []))
    x0, y0, x1, y1 = page.get_bbox()
    corners = complex(x0, y0) / turn, complex(x1, y1) / turn
    left, right = sorted(corner.real for corner in corners)
    bottom, top = sorted(corner.imag for corner in corners)
    scale = 792 / (top - bottom)
    return [
        Span(
            w.text,
            (w.left - left) * scale,
            (w.right - left) * scale,
            (top - w.baseline) * scale,
            w.size * scale,
        )
        for w in words
        if left <= w.left <= right and bottom <= w.baseline <= top
    ], (right - left) * scale


def _words(text: pdfium.PdfTextPage) -> Iterator[tuple[complex, Span]]:
    start, letters = 0, ""
    for index in range(text.count_chars() + 1):
        code = raw.FPDFText_GetUnicode(text, index) if index < text.count_chars() else 32
        letter = _GLYPHS.get(code) or chr(min(code, 0x10FFFF))
        if not letter.isspace():
            start, letters = (start if letters else index), letters + letter
        if letters and (letter.isspace() or code in (0x02, 0xFFFE)):
            # Joins the surrogate pairs in which PDFium gives letters beyond the first plane.
            letters = letters.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            yield _word(text, letters, start, index - letter.isspace())
            letters = ""


def _word(text: pdfium.PdfTextPage, letters: str, first: int, last: int) -> tuple[complex, Span]:
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetMatrix(text, first, matrix)
    raw.FPDFText_GetCharOrigin(text, first, x, y)
    turn = 1j ** (round(cmath.phase(complex(matrix.a, matrix.b)) / (math.pi / 2)) % 4)
    origin = complex(x.value, y.value) / turn
    opening, closing = (
        [complex(*box[:2]) / turn, complex(*box[2:]) / turn]
        for box in (text.get_charbox(first), text.get_charbox(last))
    )
    size = abs(raw.FPDFText_GetFontSize(text, first)) * math.hypot(matrix.c, matrix.d)
    ascent = max(corner.imag for corner in opening) - origin.imag
    drawn = ascent / (0.45 if letters[0] in _X_HEIGHT_LETTERS else 0.68)
    if not drawn / 3 < size < drawn * 20:  # a bitmap font's stated size means nothing
        size = max(drawn, 1)
    return turn, Span(letters, origin.real, max(c.real for c in closing), origin.imag, size)


def _without_line_numbers(words: list[Span]) -> list[Span]:
    """Review copies number their lines: many rising numbers, one below the other."""
    numbers = [word for word in words if word.text.isdecimal() and len(word.text) < 6]
    rulers: set[Span] = set()
    for anchor in {round(word.right / 3) * 3 for word in numbers}:
        column = sorted((w for w in numbers if abs(w.right - anchor) < 5), key=lambda w: w.baseline)
        steps = [int(b.text) - int(a.text) for a, b in itertools.pairwise(column)]
        if sum(step in (1, 5) for step in steps) >= max(5, 0.7 * len(steps)):
            rulers.update(column)
    return [word for word in words if word not in rulers]


def _rows(spans: Sequence[Span]) -> Iterator[list[Span]]:
    row: list[Span] = []
    for span in sorted(spans, key=lambda span: span.baseline):
        if row and span.baseline - row[0].baseline > 0.45 * min(span.size, 12):
            yield sorted(row, key=lambda span: span.left)
            row = []
        row.append(span)
    if row:
        yield sorted(row, key=lambda span: span.left)


def _merge(spans: Sequence[Span], widest_gap: float) -> list[Span]:
    """Joins neighbours on one baseline that are at most `widest_gap` font sizes apart."""
    groups: list[list[Span]] = []
    for span in spans:
        last = groups[-1][-1] if groups else span
        size = max(span.size, last.size)
        level = abs(span.baseline - last.baseline) < 0.6 * size
        if groups and level and -size < span.left - last.right < widest_gap * size:
            groups[-1].append(span)
        else:
            groups.append([span])
    return list(map(_join, groups))


def _join(spans: Sequence[Span]) -> Span:
    by_letter = [span for span in spans for _ in span.text]
    return Span(
        " ".join(span.text for span in spans),
        spans[0].left,
        spans[-1].right,
        statistics.median_low(span.baseline for span in by_letter),
        statistics.median_high(span.size for span in by_letter),
    )
