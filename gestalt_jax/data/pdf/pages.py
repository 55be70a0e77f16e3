"""A PDF as a sheet: its first 8 pages in 2 rows of 4, with the tell-tale margins whitened."""

import dataclasses
import io
import math
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pdf2image
import pypdfium2 as pdfium
from PIL import Image, ImageOps

from gestalt_jax.data.paper import Paper
from gestalt_jax.data.pdf import isolation
from gestalt_jax.data.pdf.graphics import remove_markup
from gestalt_jax.data.store.examples import Example
from gestalt_jax.errors import Unreadable, UserError

ROWS, COLUMNS = 2, 4
PAGES = ROWS * COLUMNS
WIDTH, HEIGHT = 680, 440  # the published sheets, and a sheet's true proportions
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
# Shares of a page's height. On Letter, banners end above 52 points and page numbers begin at 732.
HEAD, FOOT = 56 / 792, 728 / 792
_CELL = {"pdfium": (340, 440), "poppler": (850, 1100)}  # Letter at 40 dpi, and at the paper's 100


@dataclasses.dataclass(frozen=True)
class SheetReader:
    """Gives `sheet`, uint8 [height, width, 3], and the number of `pages`."""

    width: int
    height: int
    renderer: str = "pdfium"
    mask: str = "margins"  # or "banner", on page 1 only as in the paper, or "none"
    min_pages: int = 0

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        if self.renderer == "poppler" and not shutil.which("pdftoppm"):
            raise UserError(
                "data.renderer=poppler needs Poppler: install it with 'apt-get install "
                "poppler-utils' or 'brew install poppler', or train with data.renderer=pdfium"
            )
        return isolation.map_pdfs(self.read, papers)

    def read(self, path: Path) -> Example:
        pages, count = self._pages(path)
        if count < self.min_pages:
            raise isolation.PdfError(f"under {self.min_pages} pages")
        width, height = _CELL[self.renderer]
        sheet = Image.new("RGB", (COLUMNS * width, ROWS * height), "white")
        for index, page in enumerate(pages):
            cell = ImageOps.pad(_masked(page, index, self.mask), (width, height), color="white")
            sheet.paste(cell, (index % COLUMNS * width, index // COLUMNS * height))
        sheet = sheet.resize((self.width, self.height), Image.Resampling.BILINEAR)
        return {"sheet": np.asarray(sheet), "pages": np.array([count], np.int32)}

    def _pages(self, path: Path) -> tuple[list[Image.Image], int]:
        if path.suffix.lower() in IMAGE_SUFFIXES:
            return _cut_sheet(path)
        cell = _CELL[self.renderer]
        with pdfium.PdfDocument(path) as document:
            count = len(document)
            if self.renderer == "pdfium":
                document.init_forms()
                return [_render(document[index], cell) for index in range(min(count, PAGES))], count
            content = io.BytesIO()
            if sum(remove_markup(document[index]) for index in range(min(count, PAGES))):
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
            raise isolation.PdfError("the PDF took Poppler too long to read") from None


def _render(page: pdfium.PdfPage, cell: tuple[int, int]) -> Image.Image:
    remove_markup(page)
    scale = min(limit / side for limit, side in zip(cell, page.get_size(), strict=True))
    # PDFium rounds sizes up, and a page one pixel too large would have to be resampled.
    return page.render(scale=scale * (1 - 1e-6), rev_byteorder=True).to_pil()


def _cut_sheet(path: Path) -> tuple[list[Image.Image], int]:
    """The pages of a ready sheet, and how many there are up to the last with any ink."""
    with Image.open(path) as image:
        if abs(image.width / image.height - WIDTH / HEIGHT) > 0.02:
            raise isolation.PdfError(f"the image is not a {WIDTH}×{HEIGHT} sheet of pages")
        paper = Image.new("RGBA", image.size, "white")
        sheet = Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    rows = np.array_split(np.asarray(sheet), ROWS)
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
