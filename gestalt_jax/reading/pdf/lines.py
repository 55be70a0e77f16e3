"""A page's words as lines in reading order, and lines as prose."""

import dataclasses
import itertools
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium

from gestalt_jax.reading import mending
from gestalt_jax.reading.heuristics import NUMBERED_HEADING, is_prose
from gestalt_jax.reading.pdf import columns, strays
from gestalt_jax.reading.pdf.words import Words, layers

_MARK = re.compile(r"[\d,–−*∗†‡§¶⋆-]+")  # of a footnote or a citation, when raised


@dataclasses.dataclass(slots=True)  # a frozen one takes four times as long to make
class Line:
    """Lengths are as in `Words`. Its baseline, size and font are those of most of its letters."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    font: str
    bold: bool
    parts: tuple[str, ...]  # its text, divided at wide gaps
    opening_font: str
    bold_share: float
    page: int


def lines(page: pdfium.PdfPage) -> list[Line]:
    """All of a page's upright text, whether or not it can be seen."""
    words, _ = layers(page)[0]
    return arrange(words, 0)


def arrange(words: Words, page: int) -> list[Line]:
    if not len(words := strays.settled(words)):
        return []
    starts = np.flatnonzero(np.append(True, ~follows(words)))
    fragments = list(itertools.pairwise([*starts.tolist(), len(words)]))
    texts = _texts(words, fragments)
    alone = _lines(words, fragments, texts, [[n] for n in range(len(fragments))], page)
    rows = columns.in_reading_order(
        [
            columns.Fragment(each.baseline, each.left, each.right, each.size, len(each.text), n)
            for n, each in enumerate(alone)
        ]
    )
    several = [[part.number for part in row] for row in rows if row[1:]]
    joined = iter(_lines(words, fragments, texts, several, page) if several else ())
    return [next(joined) if row[1:] else alone[row[0].number] for row in rows]


def follows(words: Words) -> np.ndarray:
    """Whether each word after the first goes on from the one before it, with no wide gap."""
    size = np.maximum(words.size[1:], words.size[:-1])
    gap = words.left[1:] - words.right[:-1]
    is_level = (abs(np.diff(words.baseline)) < 0.6 * size) | words.glued[1:]
    return is_level & (-size < gap) & (gap < 1.2 * size)


def spaced(texts: Sequence[str], glued: Sequence[bool]) -> list[str]:
    return [text if is_glued else f" {text}" for text, is_glued in zip(texts, glued, strict=True)]


class _Texts(NamedTuple):
    words: list[str]
    glued: list[bool]
    fragments: list[str]


def _texts(words: Words, fragments: Sequence[tuple[int, int]]) -> _Texts:
    texts, glued = words.text.tolist(), words.glued.tolist()
    pieces = spaced(texts, glued)
    joined = [texts[start] + "".join(pieces[start + 1 : stop]) for start, stop in fragments]
    fonts, lengths = words.font_number.tolist(), words.length.tolist()
    places = words.left, words.right, words.baseline, words.size
    for index, (start, stop) in enumerate(fragments):
        if stop - start > 1 and joined[index].isupper() and len(set(fonts[start:stop])) == 1:
            own = slice(start, stop)
            is_within = _within_words(lengths[own], *(each[own].tolist() for each in places))
            glued[start + 1 : stop] = map(max, glued[start + 1 : stop], is_within)
            joined[index] = texts[start] + "".join(spaced(texts[own], glued[own])[1:])
    return _Texts(texts, glued, joined)


def _within_words(
    lengths: list[int], left: list[float], right: list[float], base: list[float], size: list[float]
) -> list[bool]:
    """Which gaps are no spaces. Capitals that are set far apart come as words of one letter."""
    gaps, widest = [after - before for before, after in zip(right, left[1:], strict=False)], 0.0
    if len(lengths) >= 5 and sum(length <= 2 for length in lengths) >= 0.8 * len(lengths):
        usual = statistics.median(gaps)
        widest = 2 * usual if usual <= 0.25 * size[0] else 0.0
    # A space is a quarter of the type's size, so less than that only ends a word's initial.
    return [
        gap < widest
        or (a != b and gap < 0.24 * max(a, b) and abs(base[index + 1] - base[index]) < 0.5)
        for index, (gap, a, b) in enumerate(zip(gaps, size, size[1:], strict=False))
    ]


def _lines(
    words: Words,
    fragments: Sequence[tuple[int, int]],
    texts: _Texts,
    rows: Sequence[Sequence[int]],
    page: int,
) -> list[Line]:
    """A line for each row of fragments. `taken` are their words, of which each has its `line`."""
    used = [number for row in rows for number in row]
    firsts, stops = np.array(fragments)[used].T
    counts = stops - firsts
    taken = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
    line = np.repeat(np.arange(len(rows)), list(map(len, rows))).repeat(counts)
    starts = np.flatnonzero(_changes(line))
    sizes, baselines, lengths = words.size[taken], words.baseline[taken], words.length[taken]

    # Small capitals are capitals in a smaller size of the font, and count at the full one.
    largest = np.maximum.reduceat(sizes, starts)[line]
    full = np.minimum.reduceat(np.where(sizes == largest, np.arange(len(line)), len(line)), starts)
    is_small = (sizes < largest) & (sizes > 0.65 * largest)
    is_small &= abs(baselines - baselines[full][line]) < 0.1 * sizes
    is_small[is_small] = [texts.words[index].isupper() for index in taken[is_small].tolist()]
    nominal = np.where(is_small, largest, sizes)
    size, baseline = (each[_commonest(each, lengths, line)] for each in (nominal, baselines))
    is_upper = ["".join([texts.fragments[number] for number in row]).isupper() for row in rows]
    size = np.where(is_upper, np.maximum.reduceat(sizes * (sizes < 1.4 * size[line]), starts), size)

    printed = list(texts.fragments)
    is_raised = (sizes < 0.88 * size[line]) & (baselines < (baseline - 0.15 * size)[line])
    marks = {index for index in taken[is_raised].tolist() if _MARK.fullmatch(texts.words[index])}
    for number in set(np.repeat(used, counts)[is_raised].tolist()) if marks else ():
        printed[number] = _without_marks(texts, range(*fragments[number]), marks)
    parts = [tuple([printed[number] for number in row]) for row in rows]
    bold = np.add.reduceat(lengths * words.bold[taken], starts) / np.add.reduceat(lengths, starts)
    return list(
        map(
            Line,
            map(" ".join, parts),
            np.minimum.reduceat(words.left[taken], starts).tolist(),
            np.maximum.reduceat(words.right[taken], starts).tolist(),
            baseline.tolist(),
            size.tolist(),
            words.font[taken[_commonest(words.font_number[taken], lengths, line)]],
            (bold > 0.7).tolist(),
            parts,
            words.font[taken[starts]],
            bold.tolist(),
            itertools.repeat(page),
        )
    )


def _commonest(values: np.ndarray, lengths: np.ndarray, line: np.ndarray) -> np.ndarray:
    """For each line, its first word with the size, baseline or font that most letters have."""
    order = np.lexsort((values, line))
    opens = np.flatnonzero(_changes(values[order]) | _changes(line))
    firsts = order[opens]
    ranked = firsts[np.lexsort((firsts, -np.add.reduceat(lengths[order], opens), line[opens]))]
    return ranked[_changes(line[opens])]


def _changes(values: np.ndarray) -> np.ndarray:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _without_marks(texts: _Texts, fragment: range, marks: set[int]) -> str:
    """Without raised marks after a word or a stop. Those in x², 10³ and ¹⁴C belong to the text."""
    text, (words, glued, _) = "", texts
    for index in fragment:
        if index in marks and re.search(r"([^\W\d_]{3}|\D[.,;:?”])$", text[-3:]):
            opens_word = (
                index + 1 in fragment and glued[index + 1] and words[index + 1][0].isalpha()
            )
            if glued[index] or not opens_word:
                continue
        text += words[index] if glued[index] or not text else f" {words[index]}"
    return text


@dataclasses.dataclass(frozen=True)
class Typography:
    """What the paper's ordinary text is like."""

    size: float
    pitch: float  # from one baseline to the next
    font: str
    words: frozenset[str]  # its `mending.spellings`

    @classmethod
    def of(cls, pages: Sequence[Sequence[Line]]) -> "Typography":
        every = [line for page in pages for line in page]
        # The first pages, since references and appendices may outweigh the text in other type.
        early = [line for page in pages[:6] for line in page if is_prose(line.text)] or every
        size = statistics.median(line.size for line in early)
        plain = [line for line in early if abs(line.size - size) < 0.04 * size]
        steps = [b.baseline - a.baseline for a, b in itertools.pairwise(plain)]
        pitch = statistics.median(
            [step for step in steps if size < step < 3 * size] or [1.2 * size]
        )
        words = mending.spellings(line.text for line in every)
        return cls(size, pitch, statistics.mode(line.font for line in plain or early), words)

    def is_heading(self, line: Line) -> bool:
        stands_out = line.size > 1.07 * self.size or (line.bold and not line.text.endswith("-"))
        short = len(line.text) < 60 and line.text[:1].isupper() and not is_prose(line.text)
        return (stands_out and short) or bool(NUMBERED_HEADING.match(line.text))


def paragraphs(lines: Sequence[Line], usual: Typography) -> list[list[Line]]:
    blocks = [[line] for line in lines[:1]]
    for before, line in itertools.pairwise(lines):
        gap = line.baseline - before.baseline > 1.4 * usual.pitch
        same_column = abs(line.left - before.left) < 4 * usual.size
        set_off = gap or (same_column and before.right < line.right - usual.size)
        if (
            usual.is_heading(line)
            or usual.is_heading(before)
            or (before.text.endswith(".") and set_off)
        ):
            blocks.append([])
        blocks[-1].append(line)
    return blocks


def join_lines(lines: Sequence[Line], usual: Typography) -> str:
    """Joins lines, and mends the words that were broken at their ends."""
    return mending.joined((line.text for line in lines), usual.words)
