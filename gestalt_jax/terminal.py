"""What is shown in a terminal: papers' text made safe to print, and progress bars."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def printable(text: str) -> str:
    """Without control characters, through which a text could send commands to the terminal."""
    return "".join(filter(str.isprintable, text))


def bar(items: Iterable[Any] | None, label: str, *, shown: bool = True, **options: Any) -> tqdm:
    """A progress bar, which appears in a terminal and never in a log file."""
    options = {"leave": False, "delay": 1, "unit": " papers"} | options
    return tqdm(items, label, disable=None if shown else True, **options)
