"""A PDF page's words, each with its place, size and font."""

import cmath
import collections
import ctypes
import dataclasses
import functools
import itertools
import math
import re
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

# Old TeX fonts leave their ligatures at control codes, where TeX's maths fonts have Greek letters.
_LIGATURES = dict(zip(b"\x0b\x0c\x0e\x0f", ("ff", "fi", "ffi", "ffl"), strict=True))
_LIGATURES |= dict(zip(range(0x1B, 0x20), ("ff", "fi", "fl", "ffi", "ffl"), strict=True))
# ACM's template leaves those of its font, Libertine, without a meaning at these codes.
_LIBERTINE = dict(zip(range(0x80, 0x85), ("fi", "ffi", "ff", "fl", "ffl"), strict=True))
_LIBERTINE |= dict(zip(range(0x89, 0x8D), ("ft", "tt", "Qu", "Th"), strict=True))
_GREEK = dict(zip(range(0x0B, 0x20), "αβγδεζηθικλμνξπρστυφχ", strict=True))
_GREEK[ord("ǫ")] = "ε"  # as Ghostscript names it
_SYMBOLS = {0x0E: "∘", 0x0F: "•", 0x11: "≡", 0x14: "≤", 0x15: "≥", 0x18: "∼", 0x19: "≈"}
_MATHS_LETTERS = re.compile(r"cmmi|mathitalic|mathmi|(tx|px|ec|eur)mi|mtmi", re.IGNORECASE)
_MATHS_SYMBOLS = re.compile(r"cmb?sy|cmex|ms[ab]m|mathsym|mathext|[tp]x(sy|ex)|mtsy", re.IGNORECASE)
_BOLD = re.compile(r"(?i:bold|black|heavy|demi|medi|cmb|sfbx)|[-.,]BI?(\+\w+)?$|T[BZ]I?$")
_LINE_END_HYPHENS = "\x02\ufffe"  # PDFium's marks for them
_WORD = re.compile(r"[^ \t\r\n\xa0\u2000-\u200a\x02\ufffe]+[\x02\ufffe]?|[\x02\ufffe]")
_X_HEIGHT = frozenset("acegmnopqrsuvwxyz")


@dataclasses.dataclass(frozen=True, slots=True)
class Span:
    """A word or a line. Lengths are in points on a page scaled to Letter's height of 792."""

    text: str
    left: float
    right: float
    baseline: float  # from the top
    size: float
    font: str = ""
    bold: bool = False
    glued: bool = False  # no space comes before it, as with a subscript
    ink: "Ink | None" = None


@dataclasses.dataclass(frozen=True, eq=False)
class Ink:
    """How one of the page's text objects is drawn."""

    handle: Any
    font: str
    bold: bool
    size: float
    angle: float  # in degrees
    painted: bool
    grey: float  # from black 0 to white 1, as it would look on white paper


@dataclasses.dataclass(frozen=True)
class Frame:
    """Maps the PDF's coordinates to a `Span`'s, turning the page so that its text is upright."""

    turn: complex
    left: float
    top: float
    scale: float
    width: float

    @classmethod
    def of(cls, page: pdfium.PdfPage, quarter_turns: int) -> "Frame":
        turn, (x0, y0, x1, y1) = 1j**quarter_turns, page.get_bbox()
        corners = complex(x0, y0) / turn, complex(x1, y1) / turn
        left, right = sorted(corner.real for corner in corners)
        bottom, top = sorted(corner.imag for corner in corners)
        scale = 792 / (top - bottom)
        return cls(turn, left, top, scale, (right - left) * scale)

    def point(self, x: float, y: float) -> tuple[float, float]:
        turned = complex(x, y) / self.turn
        return (turned.real - self.left) * self.scale, (self.top - turned.imag) * self.scale

    def box(self, x0: float, y0: float, x1: float, y1: float) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        (a, b), (c, d) = self.point(x0, y0), self.point(x1, y1)
        return min(a, c), min(b, d), max(a, c), max(b, d)


def words(page: pdfium.PdfPage) -> tuple[list[Span], Frame]:
    """The words that run the way most do. That leaves out stamps in the margin and watermarks."""
    text = page.get_textpage()
    runs = list(_runs(text))
    directions = collections.Counter(round(ink.angle / 90) % 4 for *_, ink in runs)
    quarter_turns = max(directions, key=directions.__getitem__, default=0)
    frame = Frame.of(page, quarter_turns)
    x, y, *box = (ctypes.c_double() for _ in range(6))
    found, heights = [], collections.defaultdict(list)
    for letters, first, last, glued, ink in runs:
        if abs((ink.angle - 90 * quarter_turns + 180) % 360 - 180) > 5:
            continue
        raw.FPDFText_GetCharOrigin(text.raw, first, x, y)
        raw.FPDFText_GetCharBox(text.raw, last, *box)
        left, baseline = frame.point(x.value, y.value)
        # The box is left, right, bottom, top. This corner is at the top right once upright.
        across, up = ((1, 3), (0, 3), (0, 2), (1, 2))[quarter_turns]
        right, top = frame.point(box[across].value, box[up].value)
        size = ink.size * frame.scale
        if not ink.font and letters[-1].isalnum():
            heights[ink].append((baseline - top) / (0.45 if letters[-1] in _X_HEIGHT else 0.68))
        found.append(Span(letters, left, right, baseline, size, ink.font, ink.bold, glued, ink))
    return _with_measured_sizes(found, heights) if heights else found, frame


def address(handle: Any) -> int:
    """Identifies one of PDFium's objects."""
    return ctypes.addressof(handle.contents) if handle else 0


def _with_measured_sizes(found: list[Span], heights: dict[Ink, list[float]]) -> list[Span]:
    """A bitmap font has no name, and its stated size may mean nothing. Its letters are measured."""
    by_font: dict[tuple[int, float], list[float]] = collections.defaultdict(list)
    for ink, sizes in heights.items():
        by_font[address(raw.FPDFTextObj_GetFont(ink.handle)), ink.size] += sizes
    measured = {font: statistics.median(sizes) for font, sizes in by_font.items()}
    usual = statistics.median(size for sizes in by_font.values() for size in sizes)

    def corrected(word: Span) -> Span:
        assert word.ink
        drawn = measured.get(
            (address(raw.FPDFTextObj_GetFont(word.ink.handle)), word.ink.size), usual
        )
        is_plausible = word.font or drawn / 2 < word.size < drawn * 2
        return word if is_plausible else dataclasses.replace(word, size=max(drawn, 1))

    return list(map(corrected, found))


def _runs(text: pdfium.PdfTextPage) -> Iterator[tuple[str, int, int, bool, Ink]]:
    """Each word, in pieces where its type changes: letters, first and last index, glued, ink."""
    count = text.count_chars()
    codes = map(functools.partial(raw.FPDFText_GetUnicode, text.raw), range(count))
    characters = "".join(map(chr, np.minimum(list(codes), 0x10FFFF).tolist()))
    inks: dict[int, Ink] = {}

    def ink_at(index: int) -> Ink:
        handle = raw.FPDFText_GetTextObject(text.raw, index)
        if (key := address(handle)) not in inks:
            inks[key] = _ink(text, index, handle)
        return inks[key]

    for word in _WORD.finditer(characters):
        start, end = word.span()
        pieces = [(ink_at(start), list(range(start, end)))]
        if end - start > 1 and ink_at(end - 1) is not pieces[0][0]:
            pieces = [(ink, list(run)) for ink, run in itertools.groupby(range(start, end), ink_at)]
        for ink, (first, *rest) in pieces:
            last = first + len(rest)
            if letters := _letters(characters[first : last + 1], ink.font, end - start):
                yield letters, first, last, first > start, ink


def _letters(piece: str, font: str, word_length: int) -> str:
    if piece.isprintable() and "ǫ" not in piece:
        return piece
    table: dict[int, str] = {}
    if _MATHS_LETTERS.search(font):
        table = _GREEK
    elif _MATHS_SYMBOLS.search(font):
        table = _SYMBOLS
    elif word_length > 1:
        # Any other unnamed letter is marked, so that the reading gets a warning.
        table = dict.fromkeys(range(0x80, 0xA0), "\ufffd") if re.search("[a-z]", piece) else {}
        table |= _LIGATURES | (_LIBERTINE if font.startswith("LinLibertine") else {})
    piece = piece.translate(table | dict.fromkeys(map(ord, _LINE_END_HYPHENS + "\xad"), "-"))
    # Joins the surrogate pairs in which PDFium gives letters beyond the first plane.
    piece = piece.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(filter(str.isprintable, piece))


@functools.lru_cache(1000)
def _font(name: bytes) -> tuple[str, bool]:
    """The name without the prefix of an embedded subset, and whether it is of a bold font."""
    font = re.sub(r"^[A-Z]{6}\+", "", name.decode("latin-1"))
    return font, bool(_BOLD.search(font))


def _ink(text: pdfium.PdfTextPage, index: int, handle: Any) -> Ink:
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(128)
    red, green, blue, alpha = (ctypes.c_uint(value) for value in (0, 0, 0, 255))
    raw.FPDFText_GetMatrix(text.raw, index, matrix)
    raw.FPDFText_GetFontInfo(text.raw, index, name, len(name), None)
    mode = raw.FPDFTextObj_GetTextRenderMode(handle)
    stroked = mode == raw.FPDF_TEXTRENDERMODE_STROKE
    colour = raw.FPDFText_GetStrokeColor if stroked else raw.FPDFText_GetFillColor
    colour(text.raw, index, red, green, blue, alpha)
    font, is_bold = _font(name.value)
    darkness = 1 - (0.3 * red.value + 0.59 * green.value + 0.11 * blue.value) / 255
    return Ink(
        handle,
        font,
        bold=is_bold or mode == raw.FPDF_TEXTRENDERMODE_FILL_STROKE,
        size=abs(raw.FPDFText_GetFontSize(text.raw, index)) * math.hypot(matrix.c, matrix.d),
        angle=math.degrees(cmath.phase(complex(matrix.a, matrix.b))),
        painted=mode not in (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP),
        grey=1 - darkness * alpha.value / 255,
    )
