"""A PDF page's words as arrays, each with its place, size and font."""

import ctypes
import dataclasses
import functools
import re
from typing import Any

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.reading import heuristics
from gestalt_jax.reading.pdf import bulk

# Old TeX fonts leave their ligatures at control codes, where TeX's maths fonts have Greek letters.
_LIGATURES = dict(zip(b"\x0b\x0c\x0e\x0f", ("ff", "fi", "ffi", "ffl"), strict=True))
_LIGATURES |= dict(zip(range(0x1B, 0x20), ("ff", "fi", "fl", "ffi", "ffl"), strict=True))
# ACM's template leaves those of its font, Libertine, without a meaning at these codes.
_LIBERTINE = dict(zip(range(0x80, 0x85), ("fi", "ffi", "ff", "fl", "ffl"), strict=True))
_LIBERTINE |= dict(zip(range(0x89, 0x8D), ("ft", "tt", "Qu", "Th"), strict=True))
_GREEK = dict(zip(range(0x0B, 0x20), "αβγδεζηθικλμνξπρστυφχ", strict=True))
_GREEK[ord("ǫ")] = "ε"  # as Ghostscript names it
_SYMBOLS = {0x0E: "∘", 0x0F: "•", 0x11: "≡", 0x14: "≤", 0x15: "≥", 0x18: "∼", 0x19: "≈"}
MATHS_LETTERS = re.compile(r"cmmi|mathitalic|mathmi|(tx|px|ec|eur)mi|mtmi", re.IGNORECASE)
TYPEWRITER = re.compile(r"(?i)mon[ol]|cour|consol|(cm|sf|tx|x)tt")
_MATHS_SYMBOLS = re.compile(r"cmb?sy|cmex|ms[ab]m|mathsym|mathext|[tp]x(sy|ex)|mtsy", re.IGNORECASE)
_BOLD = re.compile(r"(?i:bold|black|heavy|demi|medi|cmb|sfbx)|[-.,]BI?(\+\w+)?$|T[BZ]I?$")
_LINE_END_HYPHENS = "\x02\ufffe"  # PDFium's marks for them
_IS_SPACE = np.isin(np.arange(0x2010), [*map(ord, " \t\r\n\xa0"), *range(0x2000, 0x200B)])
_X_HEIGHT = frozenset("acegmnopqrsuvwxyz")


@dataclasses.dataclass
class Words:
    """Arrays with an entry for each word, or for each piece of one whose type changes.

    Lengths are in points on a page scaled to Letter's height of 792.
    """

    text: np.ndarray
    length: np.ndarray  # of that
    glued: np.ndarray  # no space comes before it, as with a subscript
    left: np.ndarray
    right: np.ndarray
    baseline: np.ndarray  # from the top
    size: np.ndarray
    font: np.ndarray  # its name, which a bitmap font lacks
    font_number: np.ndarray  # the same for the same name, on one page
    bold: np.ndarray
    painted: np.ndarray
    grey: np.ndarray  # from black 0 to white 1, as it would look on white paper
    owner: np.ndarray  # the address of the text object that draws it

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, index: Any) -> "Words":
        return Words(*(array[index] for array in vars(self).values()))


@dataclasses.dataclass(frozen=True)
class Frame:
    """Maps the PDF's coordinates to those of `Words`, and turns the page's text upright."""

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

    def point(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Of numbers, or of arrays."""
        turned = (x + 1j * y) / self.turn
        return (turned.real - self.left) * self.scale, (self.top - turned.imag) * self.scale

    def box(self, x0: Any, y0: Any, x1: Any, y1: Any) -> tuple[Any, Any, Any, Any]:
        """Left, top, right and bottom."""
        (a, b), (c, d) = self.point(x0, y0), self.point(x1, y1)
        return np.minimum(a, c), np.minimum(b, d), np.maximum(a, c), np.maximum(b, d)


def layers(page: pdfium.PdfPage) -> list[tuple[Words, Frame]]:
    """The words that run the way most do, and then those of any figure or table set sideways.

    That leaves out stamps in the margin and watermarks.
    """
    text = page.get_textpage()
    words, ends, angles = _unplaced(text)
    is_square = abs((angles + 45) % 90 - 45) <= 5
    turns = np.where(is_square & (words.length > 0), np.round(angles / 90) % 4, -1).astype(int)
    kept = {turn: turns == turn for turn in dict.fromkeys(turns.tolist()) if turn >= 0}
    ranked = sorted(kept, key=lambda turn: -kept[turn].sum()) or [0]
    if ranked[0] and sum(word in FUNCTION_WORDS for word in words.text[turns == 0]) > 20:
        ranked.sort(key=bool)  # a large table may have more words than the text beside it
    floats = [t for t in ranked[1:] if heuristics.CAPTION.search(" ".join(words.text[kept[t]]))]
    return [
        _placed(page, text, words[turns == turn], ends[:, turns == turn], turn)
        for turn in (ranked[0], *floats)
    ]


def _unplaced(text: pdfium.PdfTextPage) -> tuple[Words, np.ndarray, np.ndarray]:
    """With the indices of their first and last characters [2, words], and their angles."""
    codes = _codes(text)
    characters = codes.tobytes().decode("utf-32-le", "surrogatepass")
    firsts, lasts, owners, glued, word_lengths = _pieces(text, codes)
    _, met, each = np.unique(owners, return_index=True, return_inverse=True)
    styles = {
        name: values[each] for name, values in _styles(text, owners[met], firsts[met]).items()
    }
    texts = [characters[a:b] for a, b in zip(firsts.tolist(), (lasts + 1).tolist(), strict=True)]
    for index in [i for i, own in enumerate(texts) if not own.isprintable() or "ǫ" in own]:
        texts[index] = _letters(texts[index], styles["font"][index], min(word_lengths[index], 2))
    lengths, angles = np.fromiter(map(len, texts), int), styles.pop("angle")
    left, right, baseline = np.zeros((3, len(texts)))
    words = Words(
        np.array(texts, object), lengths, glued, left, right, baseline, **styles, owner=owners
    )
    return words, np.stack([firsts, lasts]), angles


def _codes(text: pdfium.PdfTextPage) -> np.ndarray:
    """Each character's code point."""
    count = max(text.count_chars(), 0)
    units = np.zeros(2 * count + 1, "<u2")
    pointer = units.ctypes.data_as(ctypes.POINTER(ctypes.c_ushort))
    is_aligned = raw.FPDFText_GetText(text, 0, count, pointer) == count + 1
    codes = units[:count].astype("<u4")
    # The whole text leaves out some control codes, and has one mark for hyphens and unknown codes.
    is_aligned = is_aligned and not np.any(codes >> 11 == 0x1B)  # a surrogate
    unsure = np.flatnonzero((codes == 0xFFFE) | (not is_aligned))
    codes[unsure] = bulk.returned(
        raw.FPDFText_GetUnicode, ctypes.c_uint, *bulk.on(text.raw, unsure)
    )
    return np.minimum(codes, 0x10FFFF)


def _pieces(text: pdfium.PdfTextPage, codes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each piece's first and last index, its object, if it is glued, and its word's length."""

    def owners_at(indices: np.ndarray) -> np.ndarray:
        return bulk.returned(
            raw.FPDFText_GetTextObject, ctypes.c_size_t, *bulk.on(text.raw, indices)
        )

    is_letter = ~_IS_SPACE.take(codes, mode="clip")
    goes_on = (
        is_letter & (codes != ord(_LINE_END_HYPHENS[0])) & (codes != ord(_LINE_END_HYPHENS[1]))
    )
    opens = is_letter & ~np.append(False, goes_on)[:-1]
    starts = np.flatnonzero(opens)
    ends = np.flatnonzero(is_letter & ~(goes_on & np.append(is_letter, False)[1:]))
    # An object's characters follow one another, so few need to be asked about.
    of_starts = owners_at(starts)
    unsure = np.flatnonzero((of_starts != np.append(of_starts, 0)[1:]) & (ends > starts))
    is_mixed = np.zeros(len(starts) + 1, bool)
    is_mixed[unsure] = owners_at(ends[unsure]) != of_starts[unsure]
    word = np.cumsum(opens) - 1
    owners, within = np.append(of_starts, np.uintp(0))[word], is_letter & ~opens & is_mixed[word]
    owners[within] = owners_at(np.flatnonzero(within))
    firsts = np.flatnonzero(opens | (within & (owners != np.roll(owners, 1))))
    lasts = np.minimum(np.append(firsts, len(codes))[1:] - 1, ends[word[firsts]])
    return firsts, lasts, owners[firsts], ~opens[firsts], (ends - starts + 1)[word[firsts]]


def _styles(text: pdfium.PdfTextPage, owners: np.ndarray, at: np.ndarray) -> dict[str, np.ndarray]:
    """How these text objects are drawn. `at` is the index of a character of each."""
    handles, characters = bulk.handles(owners), bulk.on(text.raw, at)
    fonts = bulk.returned(raw.FPDFTextObj_GetFont, ctypes.c_size_t, handles)
    _, met, font = np.unique(fonts, return_index=True, return_inverse=True)
    names = [_font_name(text, index) for index in at[met].tolist()]
    mode = bulk.returned(raw.FPDFTextObj_GetTextRenderMode, ctypes.c_int, handles)
    size = bulk.returned(raw.FPDFText_GetFontSize, ctypes.c_double, *characters)
    a, b, c, d, _, _ = bulk.written(
        raw.FPDFText_GetMatrix, ctypes.c_float, 6, *characters, as_one=True
    )
    colour = bulk.written(raw.FPDFText_GetFillColor, ctypes.c_uint, 4, *characters)
    if (is_outline := mode == raw.FPDF_TEXTRENDERMODE_STROKE).any():
        stroke = bulk.written(raw.FPDFText_GetStrokeColor, ctypes.c_uint, 4, *characters)
        colour = np.where(is_outline, stroke, colour)
    red, green, blue, alpha = colour
    darkness = 1 - (0.3 * red + 0.59 * green + 0.11 * blue) / 255
    has_bold_name = np.array([bool(_BOLD.search(name)) for name in names], bool)[font]
    return {
        "font": np.array(names, object)[font],
        "font_number": np.array(list(map(names.index, names)), int)[font],
        "bold": has_bold_name | (mode == raw.FPDF_TEXTRENDERMODE_FILL_STROKE),
        "size": abs(size) * np.hypot(c, d),
        "angle": np.degrees(np.arctan2(b, a)),
        "painted": (mode != raw.FPDF_TEXTRENDERMODE_INVISIBLE)
        & (mode != raw.FPDF_TEXTRENDERMODE_CLIP),
        "grey": np.where(owners > 0, 1 - darkness * alpha / 255, 0),
    }


def _font_name(text: pdfium.PdfTextPage, index: int) -> str:
    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(text, index, name, len(name), None)
    return re.sub(r"^[A-Z]{6}\+", "", name.value.decode("latin-1"))  # an embedded subset's prefix


def _placed(
    page: pdfium.PdfPage, text: pdfium.PdfTextPage, words: Words, ends: np.ndarray, turns: int
) -> tuple[Words, Frame]:
    frame, (firsts, lasts) = Frame.of(page, turns), (bulk.on(text.raw, each) for each in ends)
    origin = bulk.written(raw.FPDFText_GetCharOrigin, ctypes.c_double, 2, *firsts)
    left, right, bottom, top = bulk.written(raw.FPDFText_GetCharBox, ctypes.c_double, 4, *lasts)
    # This corner of the box is at the top right once upright.
    corner = ((right, top), (left, top), (left, bottom), (right, bottom))[turns]
    (words.left, words.baseline), (words.right, tops) = frame.point(*origin), frame.point(*corner)
    stated, words.size = words.size, words.size * frame.scale
    if len(nameless := np.flatnonzero(words.font == "")):
        heights = (words.baseline - tops)[nameless]
        words.size[nameless] = _measured_sizes(words[nameless], stated[nameless], heights)
    return words, frame


def _measured_sizes(words: Words, stated: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """A bitmap font has no name, and its stated size may mean nothing. Its letters are measured."""
    if not (is_letter := np.array([text[-1].isalnum() for text in words.text])).any():
        return words.size
    sizes = heights / [0.45 if text[-1] in _X_HEIGHT else 0.68 for text in words.text]
    fonts = bulk.returned(raw.FPDFTextObj_GetFont, ctypes.c_size_t, bulk.handles(words.owner))
    drawn = np.full(len(words), np.median(sizes[is_letter]))
    for font, size in set(zip(fonts[is_letter].tolist(), stated[is_letter].tolist(), strict=True)):
        is_own = (fonts == font) & (stated == size)
        drawn[is_own] = np.median(sizes[is_own & is_letter])
    is_plausible = (drawn / 2 < words.size) & (words.size < drawn * 2)
    return np.where(is_plausible, words.size, np.maximum(drawn, 1))


@functools.lru_cache(1000)
def _letters(piece: str, font: str, word_length: int) -> str:
    """Of a piece with control codes, as its font means them."""
    table: dict[int, str] = {}
    if MATHS_LETTERS.search(font):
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
