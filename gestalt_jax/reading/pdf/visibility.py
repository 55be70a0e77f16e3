"""Where a page's look and its text differ: hidden words, links, comments and text in pictures."""

import ctypes
import itertools
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.reading import heuristics, scans
from gestalt_jax.reading.document import SMALLEST_LEGIBLE, Place, Property, Unread
from gestalt_jax.reading.pdf.graphics import Graphics, Shape
from gestalt_jax.reading.pdf.lines import Line, follows, spaced
from gestalt_jax.reading.pdf.words import MATHS_LETTERS, TYPEWRITER, Frame, Words

_MOST_SHAPES = 100  # that each word is compared with
_FAINTEST = 0.06  # the least contrast that can be seen, where black on white is 1
_FULL_PAGE, _SOME_PARAGRAPHS, _STAMP = 2500, 1000, 200  # characters
_NUMBER = re.compile(r"(?<![^\s(±+-])\d[\d.,]*(?![^\s)%±])")
_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z]{3,}(?!\S)")
_NO_COMMENTS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_POPUP)
_OCR = "Export the PDF with its text, or run OCR on it."


def visible(
    page: pdfium.PdfPage, words: Words, frame: Frame, graphics: Graphics, order: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Which words can be seen, and the hidden passages that read like a message.

    `order` is `graphics.order_of(words)`.
    """
    # A scan's text layer is never painted, and is the only text that it has.
    is_text_layer = graphics.is_scan and np.sum(~words.painted) > 0.5 * len(words)
    # Where a page's own text is that small, its sizes have been misjudged.
    smallest = min(SMALLEST_LEGIBLE, 0.4 * words.size.max(initial=0))
    is_seen = (words.painted | is_text_layer) & (words.size >= smallest)
    is_seen &= (words.left >= 0) & (words.left <= frame.width)
    is_seen &= (words.baseline >= 0) & (words.baseline <= 792)
    suspects = np.flatnonzero(_is_suspect(words, graphics, order) & is_seen)
    # Some scans have their text under the image instead.
    if words.length[suspects].sum() > 8 and not is_text_layer:
        unseen = suspects[_has_no_effect(page, words[suspects], frame)]
        is_seen[unseen] = graphics.is_scan and len(unseen) > 0.8 * len(words)
    runs = scans.runs(~is_seen)
    messages = (_message(words[start:stop], is_in_figure=order[start] < 0) for start, stop in runs)
    return is_seen, list(filter(None, messages))


def _is_suspect(words: Words, graphics: Graphics, order: np.ndarray) -> np.ndarray:
    """Pale words, those under something drawn later, and those on a fill of their own shade."""
    opaque = [s for s in graphics.shapes if (s.is_picture or s.fill is not None) and s.area > 200]
    opaque = sorted(opaque, key=lambda shape: -shape.area)
    if rest := opaque[_MOST_SHAPES:]:  # one box around them stands for them all, on top
        corners = np.array([each[:4] for each in rest])
        (left, top, _, _), (_, _, right, bottom) = corners.min(axis=0), corners.max(axis=0)
        opaque[_MOST_SHAPES:] = [Shape(left, top, right, bottom, 0, True, None, sys.maxsize)]
    grey, x, y = words.grey, (words.left + words.right) / 2, words.baseline - 0.3 * words.size
    is_suspect = grey > 1 - 2 * _FAINTEST
    for shape in opaque:
        is_alike = shape.fill is not None and abs(shape.fill - grey) < 0.2
        is_suspect |= shape.holds(x, y) & ((shape.order > order) | is_alike)
    # A figure's own lettering is often white on a colour.
    white = np.flatnonzero((order < 0) & (grey > 1 - _FAINTEST))
    telling = [index for index in white if words.text[index].lower() in FUNCTION_WORDS]
    is_suspect &= order >= 0
    return is_suspect | np.isin(words.owner, words.owner[telling]) if telling else is_suspect


def _picture(page: pdfium.PdfPage, frame: Frame, pixels_per_point: float = 1) -> np.ndarray:
    """The page in grey, as uint8 [height, width] in the coordinates of `Words`."""
    turn = round(np.angle(frame.turn, deg=True) - page.get_rotation()) % 360
    drawn = page.render(frame.scale * pixels_per_point, turn, draw_annots=False, grayscale=True)
    return np.array(drawn.to_pil())


def _has_no_effect(page: pdfium.PdfPage, suspects: Words, frame: Frame) -> list[bool]:
    """Whether each one's place on the page looks the same with the suspects and without them."""
    with_them = _picture(page, frame).astype(np.int16)
    for owner in set(suspects.owner.tolist()):
        raw.FPDFPageObj_SetIsActive(ctypes.cast(owner, raw.FPDF_PAGEOBJECT), False)
    change = np.abs(with_them - _picture(page, frame))
    corners = np.maximum([suspects.baseline - 0.7 * suspects.size, suspects.left], 0)
    boxes = np.vstack([corners, suspects.baseline, suspects.right]).astype(int).T.tolist()
    patches = (change[top : base + 2, left : right + 2] for top, left, base, right in boxes)
    return [patch.max(initial=0) < 255 * _FAINTEST for patch in patches]


def _message(run: Words, is_in_figure: bool) -> str:
    """The run as text, if it reads like a message. Figures often hold stray, cropped labels."""
    text = "".join(spaced(run.text.tolist(), run.glued.tolist())).strip()
    spelled = [word for word in text.lower().split() if word.strip(".,:;!").isalpha()]
    if not run.font[0] or len(spelled) < 0.6 * len(text.split()):  # a formula, or garbage
        return ""
    distinct, grammar = len(set(spelled)), sum(word in FUNCTION_WORDS for word in spelled)
    if is_in_figure:
        is_legible = run.size[0] >= SMALLEST_LEGIBLE
        return text if distinct >= 8 and grammar >= 3 and is_legible else ""
    # A message runs along its lines, and a diagram's labels are scattered.
    return text if distinct >= 3 and np.sum(~follows(run)) <= len(run) / 6 else ""


def pictured_lines(page: pdfium.PdfPage, frame: Frame, read: Sequence[Line]) -> int:
    """How many lines of text the page shows besides those. Under a caption they are a figure's."""
    if _has_caption(read) or _length(read) > _FULL_PAGE or not 50 < frame.width < 4000:
        return 0
    grey = _picture(page, frame, scans.PIXELS_PER_POINT)
    ground = np.median(grey[::4, ::4])
    for line in read:
        box = line.baseline - line.size, line.baseline + 0.3 * line.size, line.left, line.right
        top, bottom, left, right = (max(round(x * scans.PIXELS_PER_POINT), 0) for x in box)
        grey[top:bottom, left:right] = ground
    return scans.lines_of_text(grey)


def unread_pages(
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
    """It has much text, none of the small words of English, and is no table, code or formula."""
    text = " ".join(line.text for line in page)
    if len(text) < _SOME_PARAGRAPHS or _has_caption(page):
        return False
    if 2 * sum(bool(TYPEWRITER.search(line.font)) for line in page) > len(page):
        return False
    small_words = (word for word in text.split() if word[1:] and word in FUNCTION_WORDS)
    if len(list(itertools.islice(small_words, 3))) == 3:
        return False
    numbers, words = (sum(map(len, each.findall(text))) / len(text) for each in (_NUMBER, _WORD))
    has_columns = sum(len(line.parts) > 1 for line in page) > 0.3 * len(page)
    is_table = numbers > 0.15 or (words > 0.1 and has_columns)
    return not is_table and not any(MATHS_LETTERS.search(line.font) for line in page)


def _has_caption(lines: Sequence[Line]) -> bool:
    return any(heuristics.caption_label(part) for line in lines for part in line.parts)


def _ranges(pages: Iterable[int], why: str, remedy: str, is_sure: bool = False) -> Iterator[Unread]:
    """One for each run of pages, which count from 0."""
    for _, run in itertools.groupby(enumerate(sorted(pages)), lambda each: each[1] - each[0]):
        first, *rest = (index + 1 for _, index in run)
        what, verb = (f"Pages {first} to {rest[-1]}", "were") if rest else (f"Page {first}", "was")
        yield Unread(Place(page=first), what, f"{what} {verb} not read ({why}).", remedy, is_sure)


def unprinted_links(page: pdfium.PdfPage, frame: Frame, lines: Sequence[Line]) -> Iterator[str]:
    """Each link that hides its address behind other words, as "the words before it (address)"."""
    position, link, box = ctypes.c_int(), raw.FPDF_LINK(), raw.FS_RECTF()
    printed = ""
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        if not action or raw.FPDFAction_GetType(action) != raw.PDFACTION_URI:
            continue
        buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(page.pdf, action, None, 0))
        raw.FPDFAction_GetURIPath(page.pdf, action, buffer, len(buffer))
        address = buffer.value.decode(errors="replace")
        printed = printed or "".join(line.text for line in lines).replace(" ", "")
        if re.sub(r"^\w+:/*", "", address)[:30].rstrip("/") not in printed:
            raw.FPDFLink_GetAnnotRect(link, box)
            left, top, right, bottom = frame.box(box.left, box.bottom, box.right, box.top)
            under = (
                " ".join(each.text for each in lines[max(index - 1, 0) : index + 1])
                for index, line in enumerate(lines)
                if top < line.baseline < bottom + 2 and line.left < right and left < line.right
            )
            yield f"{next(under, '')} ({address})"


def comments(page: pdfium.PdfPage, place: Place) -> Iterator[Property]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note, found = raw.FPDFPage_GetAnnot(page, index), []
        if raw.FPDFAnnot_GetSubtype(note) not in _NO_COMMENTS:
            found = [_string(note, b"T"), _string(note, b"Contents")]
        raw.FPDFPage_CloseAnnot(note)
        for name, text in zip(("A comment's author", "A comment"), found, strict=False):
            yield from [Property(name, text, place, name.endswith("author"))] * bool(text)


def _string(note: Any, key: bytes) -> str:
    buffer = (ctypes.c_ushort * (raw.FPDFAnnot_GetStringValue(note, key, None, 0) // 2))()
    raw.FPDFAnnot_GetStringValue(note, key, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "replace").strip("\0 ")[:5000]
