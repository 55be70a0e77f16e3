"""Removes what surrounds the text: running heads, page numbers, banners and stamps."""

import collections
import re

from gestalt_jax.data.pdf.lines import Line
from gestalt_jax.data.pdf.prose import Typography, squeezed

_HEAD, _FOOT = 72, 715
_BANNER = re.compile(
    r"proceedings of|published (as|in|at|by)\b|under review|accepted (at|to|for|as)\b|^preprint"
    r"|arxiv:|©|copyright|open access version|ieee xplore|except for this watermark"
    r"|(conference|workshop) on .*\d{4}|confidential review|do not distribute|licen[cs]ed under",
    re.IGNORECASE,
)


def without_furniture(pages: list[list[Line]], usual: Typography) -> list[list[Line]]:
    def signature(line: Line) -> str | None:
        """The letters of a line that could be furniture, which repeat from page to page."""
        in_margin = not _HEAD < line.baseline < _FOOT and line.size < 1.15 * usual.size
        near_edge = not 110 < line.baseline < 690 and line.size <= 1.01 * usual.size
        is_stamp = line.size > 2.5 * usual.size and line.baseline > 200
        return squeezed(line.text) if in_margin or near_edge or is_stamp else None

    def place(line: Line) -> tuple[str | None, bool]:
        return signature(line), line.baseline < 396

    repeats = collections.Counter(mark for page in pages for mark in set(map(place, page)))

    def is_furniture(line: Line) -> bool:
        mark = signature(line)
        is_page_number = mark == "" and not line.text.startswith("(")
        if is_page_number or (mark and repeats[place(line)] >= min(3, max(2, len(pages) - 1))):
            return True
        if line.page == 0 and line.baseline > 728:
            return line.size < 0.95 * usual.size or bool(_BANNER.search(line.text))
        return (
            mark is not None and not 110 < line.baseline < _FOOT and bool(_BANNER.search(line.text))
        )

    return [[line for line in page if not is_furniture(line)] for page in pages]
