"""Separates the words that a reader can see from those hidden in the page."""

import itertools
import sys

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.reading.document import SMALLEST_LEGIBLE
from gestalt_jax.reading.pdf.graphics import Drawn, Graphics
from gestalt_jax.reading.pdf.lines import follows
from gestalt_jax.reading.pdf.words import Frame, Span

_MOST_SHAPES = 100  # that each word is compared with
_FAINTEST = 0.06  # the least contrast that can be seen, where black on white is 1


def visible(
    page: pdfium.PdfPage, words: list[Span], frame: Frame, graphics: Graphics
) -> tuple[list[Span], list[str]]:
    """The words that can be seen, and the hidden passages that read like a message."""
    # A scan's text layer is never painted, and is the only text that it has.
    unpainted = [word for word in words if word.ink and not word.ink.painted]
    is_text_layer = graphics.is_scan and len(unpainted) > 0.5 * len(words)
    hidden = set() if is_text_layer else set(map(id, unpainted))
    # Where a page's own text is that small, its sizes have been misjudged.
    smallest = min(SMALLEST_LEGIBLE, 0.4 * max((word.size for word in words), default=0))
    for word in words:
        on_page = 0 <= word.left <= frame.width and 0 <= word.baseline <= 792
        if word.size < smallest or not on_page:
            hidden.add(id(word))
    suspects = [word for word in _suspects(words, graphics) if id(word) not in hidden]
    # Some scans have their text under the image instead.
    if sum(len(word.text) for word in suspects) > 8 and not is_text_layer:
        unseen = _without_effect(page, suspects, frame)
        if not (graphics.is_scan and len(unseen) > 0.8 * len(words)):
            hidden |= set(map(id, unseen))
    if not hidden:
        return words, []

    passages = []
    for is_hidden, run in itertools.groupby(words, lambda word: id(word) in hidden):
        if is_hidden and (passage := _message(list(run), graphics)):
            passages.append(passage)
    return [word for word in words if id(word) not in hidden], passages


def _suspects(words: list[Span], graphics: Graphics) -> list[Span]:
    """Pale words, those under something drawn later, and those on a fill of their own shade."""
    opaque = [s for s in graphics.shapes if (s.is_picture or s.fill is not None) and s.area > 200]
    opaque = sorted(opaque, key=lambda shape: -shape.area)
    if rest := opaque[_MOST_SHAPES:]:  # one box around them stands for them all, on top
        corners = np.array([(each.left, each.top, each.right, each.bottom) for each in rest])
        (left, top, _, _), (_, _, right, bottom) = corners.min(axis=0), corners.max(axis=0)
        opaque[_MOST_SHAPES:] = [Drawn(left, top, right, bottom, sys.maxsize, True, None)]
    top = min((shape.top for shape in opaque), default=0)
    bottom = max((shape.bottom for shape in opaque), default=0)
    found = []
    for word in words:
        assert word.ink
        grey, order = word.ink.grey, graphics.text_order.get(word.ink.address)
        if order is None:  # a figure's own lettering, which is often white on a colour
            if grey > 1 - _FAINTEST and word.text.lower() in FUNCTION_WORDS:
                found += [other for other in words if other.ink is word.ink]
        elif grey > 1 - 2 * _FAINTEST or (
            top < word.baseline - 0.3 * word.size < bottom
            and any(_may_hide(shape, order, grey) for shape in opaque if shape.holds(word))
        ):
            found.append(word)
    return found


def _may_hide(shape: Drawn, order: int, grey: float) -> bool:
    return shape.order > order or (shape.fill is not None and abs(shape.fill - grey) < 0.2)


def picture(page: pdfium.PdfPage, frame: Frame, pixels_per_point: float = 1) -> np.ndarray:
    """The page in grey, as uint8 [height, width] in the coordinates of a `Span`."""
    turn = round(np.angle(frame.turn, deg=True) - page.get_rotation()) % 360
    drawn = page.render(frame.scale * pixels_per_point, turn, draw_annots=False, grayscale=True)
    return np.array(drawn.to_pil())


def _without_effect(page: pdfium.PdfPage, suspects: list[Span], frame: Frame) -> list[Span]:
    """Those suspects whose place on the page looks the same with them and without them."""

    with_them = picture(page, frame).astype(np.int16)
    for ink in {word.ink for word in suspects if word.ink}:
        raw.FPDFPageObj_SetIsActive(ink.handle, False)
    change = np.abs(with_them - picture(page, frame))

    def is_unseen(word: Span) -> bool:
        top, left = max(0, int(word.baseline - 0.7 * word.size)), max(0, int(word.left))
        patch = change[top : int(word.baseline) + 2, left : int(word.right) + 2]
        return patch.max(initial=0) < 255 * _FAINTEST

    return list(filter(is_unseen, suspects))


def _message(run: list[Span], graphics: Graphics) -> str:
    """The run as text, if it reads like a message. Figures often hold stray, cropped labels."""
    text = "".join(word.text if word.glued else f" {word.text}" for word in run).strip()
    spelled = [word for word in text.lower().split() if word.strip(".,:;!").isalpha()]
    assert run[0].ink
    if not run[0].font or len(spelled) < 0.6 * len(text.split()):  # a formula, or garbage
        return ""
    distinct, grammar = len(set(spelled)), sum(word in FUNCTION_WORDS for word in spelled)
    if run[0].ink.address not in graphics.text_order:
        return text if distinct >= 8 and grammar >= 3 and run[0].size >= SMALLEST_LEGIBLE else ""
    # A message runs along its lines, and a diagram's labels are scattered.
    jumps = sum(not follows(*pair) for pair in itertools.pairwise(run))
    return text if distinct >= 3 and jumps <= len(run) / 6 else ""
