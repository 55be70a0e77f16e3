"""When each module was imported, which tells whether its file still holds the code that runs."""

import sys
import time
from pathlib import Path
from typing import Any

_STARTED = time.time_ns()
_imported: dict[str, int] = {}
_reloaded: dict[str, int] = {}


class _Recorder:
    """A finder that finds nothing. Python asks it at each import, and at each reload."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        note(name)
        if target:
            _reloaded[name] = _imported[name]


def record() -> None:
    sys.meta_path.insert(0, _Recorder())


def note(name: str) -> None:
    _imported[name] = time.time_ns()


def of(name: str) -> int:
    return _imported.get(name, _STARTED)


def is_edited_since(name: str, path: Path) -> bool:
    # A time in the future comes from a file server's clock, and not from an edit.
    return name in sys.modules and of(name) < path.stat().st_mtime_ns <= time.time_ns()


def is_reloaded_since(name: str, imported: str) -> bool:
    """If so, the module `name` may still hold what it took from the other before."""
    return name in sys.modules and of(name) < _reloaded.get(imported, 0)
