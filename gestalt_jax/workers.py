"""Worker processes that end when the command does, even if it is killed."""

import itertools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import joblib


def map_on_all_cores(
    function: Callable[[Any], Any], items: Iterable[Any], at_once: int = 16
) -> list[Any]:
    workers = joblib.Parallel(-1, batch_size=at_once, initializer=follow, initargs=(os.getpid(),))
    return workers(map(joblib.delayed(function), items))


def follow(parent: int) -> None:
    """Ends this process soon after `parent` has ended."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def count() -> int:
    """The cores that this process may use."""
    return joblib.cpu_count()


def blocks(items: Iterable[Any], size: int = 0) -> Iterator[list[Any]]:
    """The items in lists long enough to keep every core busy, and short enough to bound memory."""
    iterator = iter(items)
    while block := list(itertools.islice(iterator, size or 32 * (os.cpu_count() or 1))):
        yield block
