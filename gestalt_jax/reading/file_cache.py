"""Keeps what was worked out from a paper's file: its `Document`, its findings and its score.

Papers may be confidential, so each entry is encrypted with a key that is made from the file's own
bytes and stored nowhere. Only someone who has the file can read what is kept of it.
"""

import contextlib
import dataclasses
import datetime
import functools
import hashlib
import hmac
import json
import os
import pickle
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from gestalt_jax import cache, files, source_code
from gestalt_jax.errors import UserError
from gestalt_jax.reading import formats
from gestalt_jax.reading.document import Document
from gestalt_jax.reading.latex import project
from gestalt_jax.reading.result import Reading

Result = TypeVar("Result")
_PACKAGE = Path(source_code.__file__).parent
# The files of ours that an entry may depend on.
_READERS, _ALL = ("*.py", "reading/**/*.py"), ("**/*.py", "shipped/*.*", "shipped/venues/*")
_LARGEST_BYTES = 200 << 20  # so that hashing does not hold up the refusal of a huge file
_NONCE_BYTES = 12


def read(path: Path) -> Reading:
    """`formats.read`, through the cache."""
    return Reading.of(formats.name_of(path), document(path))


def document(path: Path) -> Document:
    entry = _Entry.of_document(path)
    found = entry.load()
    # Only reading LaTeX tells which files it needs, so the entry itself lists them.
    if found and project.is_unpacked(path):
        names = (name for name, _ in found.inputs)
        found = found if found.inputs == project.hashed(path, names) else None
    if not found:
        entry.save(found := formats.document(path))
    return found


def outcome(path: Path, settings: Any, work: Callable[[], Result]) -> Result:
    """`work()`, which may depend only on the file, the `settings`, our code and the year."""
    if path.suffix.lower() != ".pdf":  # a source also has the files around it
        return work()
    of_document = _Entry.of_document(path)
    settings = [settings, datetime.date.today().year]
    entry = dataclasses.replace(of_document, code=_ALL, settings=settings)
    if (found := entry.load()) is None:
        found = work()
        # A failure to read may be the machine's fault, so what came of one is not kept.
        if os.access(of_document.place, os.F_OK):
            entry.save(found)
    return found


@dataclasses.dataclass(frozen=True)
class _Entry:
    path: Path
    state: str  # of that file, before it was read
    secret: bytes
    code: tuple[str, ...]
    settings: Any

    @classmethod
    def of_document(cls, path: Path) -> "_Entry":
        state, secret = "", os.urandom(32)  # with which nothing is found or kept
        with contextlib.suppress(OSError):  # whatever reads the file reports that
            if path.stat().st_size <= _LARGEST_BYTES:
                state, secret = cache.fingerprint([path]), _secret(path)
        return cls(path, state, secret, _READERS, path.name)  # a `Place` names its file

    @functools.cached_property
    def key(self) -> bytes:
        described = json.dumps([_digest(self.code), self.settings], sort_keys=True, default=_plain)
        return hmac.digest(self.secret, described.encode(), "sha256")

    @property
    def place(self) -> Path:
        name = hashlib.sha256(self.key).hexdigest()[:32]
        return cache.root() / "files" / name[:2] / name

    def load(self) -> Any:
        """None if it is missing or damaged."""
        try:
            sealed = self.place.read_bytes()
            packed = AESGCM(self.key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        except (OSError, ValueError, InvalidTag):
            return None
        return pickle.loads(zlib.decompress(packed))

    def save(self, value: Any) -> None:
        """Unless the file or our code has changed meanwhile, or the cache cannot be written."""
        with contextlib.suppress(OSError, UserError):
            is_edited = any(map(source_code.is_new, _files(self.code)))
            if is_edited or self.state != cache.fingerprint([self.path]):
                return
            packed, nonce = zlib.compress(pickle.dumps(value), level=1), os.urandom(_NONCE_BYTES)
            with files.drafting(self.place) as draft:
                draft.write_bytes(nonce + AESGCM(self.key).encrypt(nonce, packed, None))


def _secret(path: Path) -> bytes:
    """Not the file's plain SHA-256, which submission systems print."""
    hashed = hashlib.sha256(b"the key to a paper's cache")
    for each in sorted(filter(Path.is_file, path.rglob("*.tex"))) if path.is_dir() else [path]:
        with each.open("rb") as stream:
            hashlib.file_digest(stream, lambda: hashed)
    if project.is_unpacked(path):  # two projects may have the same main file
        hashed.update(cache.fingerprint([path]).encode())
    return hashed.digest()


@functools.cache
def _files(patterns: tuple[str, ...]) -> list[Path]:
    return sorted(path for each in patterns for path in _PACKAGE.glob(each) if path.is_file())


@functools.cache
def _digest(patterns: tuple[str, ...]) -> str:
    """Of their bytes, since `source_code.digests` would take longer than reading a paper."""
    versions = [
        source_code.reading_libraries(),
        source_code.versions("pypdf", "scikit-learn", "scipy"),
    ]
    return cache.digest([versions, *map(files.content_hash, _files(patterns))])


def _plain(value: Any) -> Any:
    """For JSON. A `repr` would shorten a pattern, and order a set differently in each process."""
    if dataclasses.is_dataclass(value):
        return [getattr(value, each.name) for each in dataclasses.fields(value)]
    if isinstance(value, set | frozenset):
        return sorted(json.dumps(each, default=_plain) for each in value)
    return [value.pattern, value.flags] if isinstance(value, re.Pattern) else repr(value)
