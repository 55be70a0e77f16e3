"""A PDF's text, and its pages as a picture.

`words` and `graphics` ask PDFium what a page says and draws, through `bulk`. `visibility` drops
what cannot be seen, and `lines` joins the rest, with `strays` and `columns`. `front_matter` and
`parts` tell what each line is, and `reader` makes a `Document` of them. `layout`, `properties` and
`unresolved` find what only the checks need. `pages` draws the page grid.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pypdfium2 as pdfium

from gestalt_jax.errors import UserError


@contextlib.contextmanager
def open_pdf(path: Path) -> Iterator[pdfium.PdfDocument]:
    """Within this, PDFium's errors are put into words for the file's owner."""
    try:
        with pdfium.PdfDocument(path) as document:
            yield document
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UserError("the PDF is encrypted") from None
        raise UserError("the file is damaged or is not a PDF") from None
