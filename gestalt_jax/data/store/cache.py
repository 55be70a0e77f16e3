"""Folders of prepared data, named by a hash of everything that went into them."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import filelock


def root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "gestalt_jax"
    return Path(os.environ.get("GESTALT_CACHE") or default).expanduser().resolve()


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()[:20]


def fingerprint(paths: Iterable[Path]) -> str:
    """A hash that changes when any of these files does, even if its mtime is then set back."""
    states = []
    for path in paths:
        inside = sorted(path.rglob("*")) if path.is_dir() else [path]
        for file in filter(Path.is_file, inside):
            stat = file.stat()
            states.append((str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return digest(states)


def entry(name: str, key: Any, build: Callable[[Path], None]) -> Path:
    """The folder for `key`, which `build` fills on first use. It appears only once complete."""
    folder = root() / name / digest(key)
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)  # left by a killed build
            draft.mkdir()
            try:
                build(draft)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder
