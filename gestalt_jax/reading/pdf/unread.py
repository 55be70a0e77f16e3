"""The pages of a PDF that show text which was not read."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pypdfium2 as pdfium

from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.reading import scans, wording
from gestalt_jax.reading.document import Place, Unread
from gestalt_jax.reading.pdf import visibility
from gestalt_jax.reading.pdf.graphics import Graphics
from gestalt_jax.reading.pdf.lines import Line
from gestalt_jax.reading.pdf.words import MATHS_LETTERS, Frame

_FULL_PAGE, _SOME_PARAGRAPHS, _STAMP = 2500, 1000, 200  # characters
_NUMBER = re.compile(r"(?<![^\s(±+-])\d[\d.,]*(?![^\s)%±])")
_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z]{3,}(?!\S)")
_OCR = "Export the PDF with its text, or run OCR on it."


def pictured_lines(page: pdfium.PdfPage, frame: Frame, read: Sequence[Line]) -> int:
    """How many lines of text the page shows besides those. Under a caption they are a figure's."""
    if _has_caption(read) or _length(read) > _FULL_PAGE or not 50 < frame.width < 4000:
        return 0
    grey = visibility.picture(page, frame, scans.PIXELS_PER_POINT)
    ground = np.median(grey[::4, ::4])
    for line in read:
        box = line.baseline - line.size, line.baseline + 0.3 * line.size, line.left, line.right
        top, bottom, left, right = (max(round(x * scans.PIXELS_PER_POINT), 0) for x in box)
        grey[top:bottom, left:right] = ground
    return scans.lines_of_text(grey)


def find(
    pages: Sequence[list[Line]],
    pictured: Sequence[int],
    drawings: Sequence[Graphics],
    count: int,
) -> Iterator[Unread]:
    """`pages` are those that were opened, of `count`."""
    bare = {n for n, page in enumerate(pages) if _length(page) < _STAMP}
    of_text = {n for n, lines in enumerate(pictured) if lines >= scans.LEAST_LINES}
    # One page may be a figure with its caption overleaf, but most of a paper's are not.
    pictures = {n for n in bare if drawings[n].is_scan}
    scanned = {n for n in of_text & bare if pictured[n] >= 2 * scans.LEAST_LINES}
    scanned |= pictures if 2 * len(pictures) > len(pages) else set()
    yield from _ranges(scanned, "a scan or a picture", _OCR, is_sure=True)
    yield from _ranges(of_text - scanned, "text in a picture that has no caption", _OCR)
    garbled = (n for n, page in enumerate(pages) if _is_garbled(page))
    remedy = "If it is English, export the PDF again with its fonts."
    yield from _ranges(garbled, "fonts that give garbage, or another language", remedy)
    past = range(len(pages), count)
    yield from _ranges(past, f"past the limit of {len(pages)}", "Split the PDF.", is_sure=True)


def _length(lines: Sequence[Line]) -> int:
    return sum(len(line.text) for line in lines)


def _is_garbled(page: Sequence[Line]) -> bool:
    """It has much text, with none of the small words of English, and is no table or formula."""
    text = " ".join(line.text for line in page)
    if len(text) < _SOME_PARAGRAPHS or _has_caption(page):
        return False
    small_words = (word for word in text.split() if word[1:] and word in FUNCTION_WORDS)
    if len(list(itertools.islice(small_words, 3))) == 3:
        return False
    numbers, words = (sum(map(len, each.findall(text))) / len(text) for each in (_NUMBER, _WORD))
    has_columns = sum(len(line.parts) > 1 for line in page) > 0.3 * len(page)
    is_table = numbers > 0.15 or (words > 0.1 and has_columns)
    return not is_table and not any(MATHS_LETTERS.search(line.font) for line in page)


def _has_caption(lines: Sequence[Line]) -> bool:
    return any(wording.caption_label(part) for line in lines for part in line.parts)


def _ranges(pages: Iterable[int], why: str, remedy: str, is_sure: bool = False) -> Iterator[Unread]:
    """One for each run of pages, which count from 0."""
    for _, run in itertools.groupby(enumerate(sorted(pages)), lambda each: each[1] - each[0]):
        first, *rest = (index + 1 for _, index in run)
        what, verb = (f"Pages {first} to {rest[-1]}", "were") if rest else (f"Page {first}", "was")
        yield Unread(Place(page=first), what, f"{what} {verb} not read ({why}).", remedy, is_sure)
