"""What a page draws beside its text, and in which order it draws everything."""

import ctypes
import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from gestalt_jax.reading.pdf import bulk
from gestalt_jax.reading.pdf.words import Frame, Words

# An object with this share of the page is a scan, a background or the page itself.
_WHOLE_PAGE = 0.6
_DEEPEST = 4  # of forms within forms


class Shape(NamedTuple):
    """An object's bounding box, in the coordinates of `Words`."""

    left: float
    top: float
    right: float
    bottom: float
    area: float
    is_picture: bool  # an image or an embedded figure, and not a path
    fill: float | None  # a filled path's grey, from black 0 to white 1
    order: int  # in which it is drawn

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (self.top < y) & (y < self.bottom) & (self.left < x) & (x < self.right)


@dataclasses.dataclass(frozen=True)
class Graphics:
    shapes: list[Shape]  # without rules and other thin lines
    text_order: dict[int, int]  # when each text object is drawn, except those within figures
    page_area: float

    @property
    def is_scan(self) -> bool:
        pictures = [shape.area for shape in self.shapes if shape.is_picture]
        return sum(pictures) > _WHOLE_PAGE * self.page_area

    @property
    def figures(self) -> list[Shape]:
        return [shape for shape in self.shapes if shape.area < _WHOLE_PAGE * self.page_area]

    def order_of(self, words: Words) -> np.ndarray:
        """When each is drawn, or -1 for a figure's own lettering."""
        return np.array([self.text_order.get(owner, -1) for owner in words.owner.tolist()], int)


def find(page: pdfium.PdfPage, frame: Frame) -> Graphics:
    graphics = Graphics([], {}, 792 * frame.width)
    for order, each in enumerate(_drawn(_objects(page.raw), frame, None, 0)):
        if isinstance(each, int):
            graphics.text_order[each] = order
        else:
            graphics.shapes.append(Shape._make((*each, order)))
    return graphics


def _objects(owner: Any) -> np.ndarray:
    """The addresses of what a page or a form holds."""
    count, at = raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject
    if isinstance(owner, raw.FPDF_PAGE):
        count, at = raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject
    return bulk.returned(at, ctypes.c_size_t, *bulk.on(owner, np.arange(count(owner))))


def _drawn(
    objects: np.ndarray, frame: Frame, matrix: pdfium.PdfMatrix | None, depth: int
) -> Iterator[int | tuple]:
    """In order, the address of each text object, and a `Shape`'s other fields for the rest."""
    kinds = bulk.returned(raw.FPDFPageObj_GetType, ctypes.c_int, bulk.handles(objects))
    is_text = kinds == raw.FPDF_PAGEOBJ_TEXT
    # Without much text beside it, a large form is the page itself, wrapped by a stamping tool.
    may_be_wrapped = is_text.sum() <= 8 and depth < _DEEPEST
    others = np.flatnonzero(~is_text)
    boxes = _boxes(objects[others], frame, matrix)
    is_thick = np.minimum(boxes[2] - boxes[0], boxes[3] - boxes[1]) >= 3
    others, boxes, done = others[is_thick], boxes[:, is_thick], 0
    areas, fills = (boxes[2] - boxes[0]) * (boxes[3] - boxes[1]), _fills(objects[others])
    texts, before = objects[is_text].tolist(), np.cumsum(is_text)[others]
    columns = (each.tolist() for each in (others, before, kinds[others], boxes.T, areas))
    for index, texts_before, kind, box, area, fill in zip(*columns, fills, strict=True):
        yield from texts[done:texts_before]
        done = texts_before
        if kind == raw.FPDF_PAGEOBJ_FORM and area > 0.25 * 792 * frame.width and may_be_wrapped:
            form, own = ctypes.cast(int(objects[index]), raw.FPDF_PAGEOBJECT), raw.FS_MATRIX()
            raw.FPDFPageObj_GetMatrix(form, own)
            inner = pdfium.PdfMatrix.from_raw(own).multiply(matrix or pdfium.PdfMatrix())
            yield from _drawn(_objects(form), frame, inner, depth + 1)
        else:
            yield *box, area, kind != raw.FPDF_PAGEOBJ_PATH, fill
    yield from texts[done:]


def _boxes(objects: np.ndarray, frame: Frame, matrix: pdfium.PdfMatrix | None) -> np.ndarray:
    """[4, objects]: left, top, right and bottom."""
    bounds = bulk.written(raw.FPDFPageObj_GetBounds, ctypes.c_float, 4, bulk.handles(objects))
    if matrix:
        x, y = matrix.on_point(bounds[[0, 0, 2, 2]], bounds[[1, 3, 1, 3]])
        bounds = np.array([x.min(axis=0), y.min(axis=0), x.max(axis=0), y.max(axis=0)])
    return np.array(frame.box(*bounds))


def _fills(objects: np.ndarray) -> list[float | None]:
    handles = bulk.handles(objects)
    modes, _ = bulk.written(raw.FPDFPath_GetDrawMode, ctypes.c_int, 2, handles)
    greys = bulk.written(raw.FPDFPageObj_GetFillColor, ctypes.c_uint, 4, handles)[:3].sum(axis=0)
    return [grey / 765 if mode else None for mode, grey in zip(modes, greys.tolist(), strict=True)]
