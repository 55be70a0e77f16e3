"""A PDF as a page grid: its first 8 pages in 2 rows of 4, with the tell-tale margins whitened.

This is Section 3.2 and Figure 2 of Deep Paper Gestalt.
"""

import io
import math
from pathlib import Path

import numpy as np
import pdf2image
import pypdfium2 as pdfium
from PIL import Image, ImageOps
from pypdfium2 import raw

from gestalt_jax.errors import UserError
from gestalt_jax.reading import isolation
from gestalt_jax.reading.formats import IMAGE_SUFFIXES as IMAGE_SUFFIXES
from gestalt_jax.reading.pdf import open_pdf

ROWS, COLUMNS = 2, 4
PAGES = ROWS * COLUMNS
WIDTH, HEIGHT = 680, 440  # the published grids, and a grid's true proportions
# Shares of a page's height. On Letter, banners end above 52 points and page numbers begin at 732.
HEAD, FOOT = 56 / 792, 728 / 792
_CELL = {"pdfium": (340, 440), "poppler": (850, 1100)}  # Letter at 40 dpi, and at the paper's 100


def page_grid(
    path: Path, size: tuple[int, int], renderer: str, mask: str, min_pages: int = 0
) -> tuple[np.ndarray, int]:
    """The grid as uint8 [height, width, 3], and the PDF's number of pages."""
    cell = _CELL[renderer]
    is_image = path.suffix.lower() in IMAGE_SUFFIXES
    pages, count = _cut_grid(path) if is_image else _pages(path, renderer)
    if count < min_pages:
        raise UserError(f"under {min_pages} pages")
    grid = Image.new("RGB", (COLUMNS * cell[0], ROWS * cell[1]), "white")
    for index, page in enumerate(pages):
        fitted = ImageOps.pad(_masked(page, index, mask), cell, color="white")
        grid.paste(fitted, (index % COLUMNS * cell[0], index // COLUMNS * cell[1]))
    return np.asarray(grid.resize(size, Image.Resampling.BILINEAR)), count


def _pages(path: Path, renderer: str) -> tuple[list[Image.Image], int]:
    cell = _CELL[renderer]
    with open_pdf(path) as document:
        count = len(document)
        if renderer == "pdfium":
            document.init_forms()
            return [_render(document[index], cell) for index in range(min(count, PAGES))], count
        content = io.BytesIO()
        if sum(_remove_markup(document[index]) for index in range(min(count, PAGES))):
            document.save(content)
    try:
        return pdf2image.convert_from_bytes(
            content.getvalue() or path.read_bytes(),
            last_page=PAGES,
            size=cell[1],
            use_cropbox=True,
            timeout=isolation.SECONDS - 5,
        ), count
    except pdf2image.exceptions.PDFPopplerTimeoutError:
        raise UserError("the PDF took Poppler too long to read") from None


def _render(page: pdfium.PdfPage, cell: tuple[int, int]) -> Image.Image:
    _remove_markup(page)
    scale = min(limit / side for limit, side in zip(cell, page.get_size(), strict=True))
    # PDFium rounds sizes up, and a page one pixel too large would have to be resampled.
    return page.render(scale=scale * (1 - 1e-6), rev_byteorder=True).to_pil()


def _cut_grid(path: Path) -> tuple[list[Image.Image], int]:
    """The pages of a ready grid, and how many there are up to the last with any ink."""
    with Image.open(path) as image:
        if abs(image.width / image.height - WIDTH / HEIGHT) > 0.02:
            raise UserError(f"the image is not a {WIDTH}×{HEIGHT} sheet of pages")
        paper = Image.new("RGBA", image.size, "white")
        grid = Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    rows = np.array_split(np.asarray(grid), ROWS)
    cells = [cell for row in rows for cell in np.array_split(row, COLUMNS, axis=1)]
    count = max((index for index, cell in enumerate(cells, 1) if cell.min() < 200), default=0)
    return list(map(Image.fromarray, cells)), count


def _masked(page: Image.Image, index: int, mask: str) -> Image.Image:
    page = page.convert("RGB")
    if mask == "margins" or (mask == "banner" and index == 0):
        page.paste("white", (0, 0, page.width, math.ceil(HEAD * page.height)))
    if mask == "margins":
        page.paste("white", (0, math.floor(FOOT * page.height), page.width, page.height))
    return page


def _remove_markup(page: pdfium.PdfPage) -> bool:
    """Removes a reader's highlights and notes from the open page, and says if there were any."""
    removed = False
    for index in reversed(range(raw.FPDFPage_GetAnnotCount(page))):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_WIDGET):
            removed |= bool(raw.FPDFPage_RemoveAnnot(page, index))
    return removed
