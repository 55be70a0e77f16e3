"""Progress bars, which appear in a terminal and never in a log file."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def bar(items: Iterable[Any] | None, label: str, *, shown: bool = True, **options: Any) -> tqdm:
    options = {"leave": False, "delay": 1, "unit": " papers"} | options
    return tqdm(items, label, disable=None if shown else True, **options)
