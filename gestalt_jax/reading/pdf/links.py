"""The addresses that a page's links lead to."""

import ctypes
from collections.abc import Iterator, Sequence

import pypdfium2 as pdfium
from pypdfium2 import raw

from gestalt_jax.reading.pdf.lines import Line
from gestalt_jax.reading.pdf.words import Frame


def unprinted(page: pdfium.PdfPage, frame: Frame, lines: Sequence[Line]) -> Iterator[str]:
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
        if address.partition("://")[2][:30].rstrip("/") not in printed:
            raw.FPDFLink_GetAnnotRect(link, box)
            left, top, right, bottom = frame.box(box.left, box.bottom, box.right, box.top)
            under = (
                " ".join(each.text for each in lines[max(index - 1, 0) : index + 1])
                for index, line in enumerate(lines)
                if top < line.baseline < bottom + 2 and line.left < right and left < line.right
            )
            yield f"{next(under, '')} ({address})"
