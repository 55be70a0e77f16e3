"""When each module was imported, which tells whether its file still holds the code that runs."""

import sys
import time
from pathlib import Path
from typing import Any

_STARTED = time.time_ns()
_times: dict[str, int] = {}


class _Recorder:
    """A finder that finds nothing. Python asks it at each import, and at each reload."""

    def find_spec(self, name: str, *_: Any) -> None:
        note(name)


def note(name: str) -> None:
    _times[name] = time.time_ns()


def record() -> None:
    sys.meta_path.insert(0, _Recorder())


def is_edited_since_import(name: str, path: Path) -> bool:
    # A time in the future comes from a file server's clock, and not from an edit.
    edited = path.stat().st_mtime_ns
    return name in sys.modules and _times.get(name, _STARTED) < edited <= time.time_ns()
