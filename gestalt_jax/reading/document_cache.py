"""Keeps each file's `Document` in the cache, so that a second family need not read it again.

Only the preparation of training data does. Papers that are scored or checked may be confidential,
and leave no text behind.
"""

import contextlib
import contextvars
import dataclasses
import functools
import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gestalt_jax import cache, files, source_code
from gestalt_jax.errors import UserError
from gestalt_jax.reading import document, formats
from gestalt_jax.reading.document import Document
from gestalt_jax.reading.latex import project
from gestalt_jax.reading.result import Reading

_CLASSES = {
    name: each
    for name, each in vars(document).items()
    if isinstance(each, type) and dataclasses.is_dataclass(each)
}
_folder = contextvars.ContextVar[Path | None]("folder", default=None)


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    """Within this, `reader` keeps what it reads, and uses what was kept."""
    before = _folder.set(cache.root() / "documents" / _code_digest())
    try:
        yield
    finally:
        _folder.reset(before)


def reader() -> Callable[[Path], Reading]:
    """`formats.read` or its like, which can be handed to a worker process."""
    folder = _folder.get()
    return functools.partial(_read, folder) if folder else formats.read


def _read(folder: Path, path: Path) -> Reading:
    if project.is_unpacked(path):
        return Reading.of(formats.name_of(path), _project(folder, path))
    content = files.content_hash(path)
    entry = folder / f"{cache.digest([content, path.name])}.json.gz"  # a `Place` names its file
    if not (found := _load(entry)):
        found = formats.document(path)
        if content == files.content_hash(path):  # it may have been replaced meanwhile
            _save(entry, found)
    return Reading.of(formats.name_of(path), found)


def _project(folder: Path, path: Path) -> Document:
    """Only reading LaTeX tells which files it needs, so the entry itself lists them."""
    entry = folder / f"{cache.digest([str(path.resolve()), cache.fingerprint([path])])}.json.gz"
    found = _load(entry)
    if not found or found.inputs != project.hashed(path, (name for name, _ in found.inputs)):
        _save(entry, found := formats.document(path))
    return found


def _load(entry: Path) -> Document | None:
    """None if it is missing or damaged, which gzip's checksum tells."""
    try:
        found = json.loads(gzip.decompress(entry.read_bytes()), object_hook=_decoded)
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError):
        return None
    return found if isinstance(found, Document) else None


def _save(entry: Path, found: Document) -> None:
    with contextlib.suppress(OSError, UserError), files.drafting(entry) as draft:
        draft.write_bytes(gzip.compress(json.dumps(_encoded(found)).encode(), compresslevel=1))


def _encoded(value: Any) -> Any:
    """As JSON, in which each tuple, set and dataclass is an object whose one key is its type."""
    if isinstance(value, list):
        return list(map(_encoded, value))
    if isinstance(value, tuple | frozenset):
        return {type(value).__name__: list(map(_encoded, value))}
    if (name := type(value).__name__) in _CLASSES:
        return {name: [_encoded(getattr(value, each.name)) for each in dataclasses.fields(value)]}
    return value


def _decoded(encoded: dict[str, list[Any]]) -> Any:
    ((name, values),) = encoded.items()
    if name in _CLASSES:
        return _CLASSES[name](*values)
    return {"tuple": tuple, "frozenset": frozenset}[name](values)


def _code_digest() -> str:
    """Changes with anything that could change a reading, so that no entry is ever stale."""
    code = source_code.digests(source_code.within("gestalt_jax.reading"))
    return cache.digest([code, source_code.reading_libraries()])
