"""PDF to sheet: ours on all cores, and the paper's recipe on one."""

from pathlib import Path

import numpy as np
import pdf2image
from PIL import Image

from benchmarks.work import Work
from gestalt_jax.data.paper import Paper
from gestalt_jax.data.pdf.pages import SheetReader

_SIDE = 224


def ours(paths: list[Path]) -> Work:
    def sheets() -> list[np.ndarray]:
        read = SheetReader(_SIDE, _SIDE, mask="none")([Paper(p.stem, pdf=str(p)) for p in paths])
        return [example["sheet"] for example in read]  # type: ignore[index]

    return Work(lambda: _brightness(sheets()), sheets, len(paths))


def recipe(paths: list[Path]) -> Work:
    def sheet(path: Path) -> np.ndarray:
        whole = Image.new("RGB", (3400, 2200), "white")
        for index, page in enumerate(pdf2image.convert_from_path(path, 100, last_page=8)):
            whole.paste(page.resize((850, 1100)), (index % 4 * 850, index // 4 * 1100))
        return np.asarray(whole.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))

    return Work(
        lambda: _brightness(list(map(sheet, paths))), lambda: list(map(sheet, paths)), len(paths)
    )


def _brightness(sheets: list[np.ndarray]) -> np.ndarray:
    """Of each page. Two renderers cannot agree to the pixel."""
    return np.reshape(sheets, (-1, 2, _SIDE // 2, 4, _SIDE // 4, 3)).mean((2, 4, 5)).ravel() / 255
