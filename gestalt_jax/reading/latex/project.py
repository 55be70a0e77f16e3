"""The files of a LaTeX project in a folder, a zip or a tarball, and which is the main one.

Nothing outside the project is read, since its source may be a stranger's.
"""

import dataclasses
import functools
import hashlib
import os
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from gestalt_jax.errors import UserError
from gestalt_jax.reading.document import Doubt

ARCHIVE_SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar")
MAX_FILES, MAX_UNPACKED_MEGABYTES = 10_000, 500
MAX_SOURCE_MEGABYTES = 5  # of one .tex file. A long thesis has 1.
_NOT_SOURCE = (".pdf", ".png", ".jpg", ".jpeg", ".eps", ".gif", ".svg", ".mp4", ".zip", ".gz")
_CLASS = re.compile(r"\\document(?:class|style)\s*(?:\[[^\]]{0,2000}\])?\s*\{([^{}]*)\}")
_COMMENT = re.compile(r"(?<!\\)%.*")
_NOT_PAPERS = ("standalone", "subfiles", "beamer", "letter", "tikzposter", "a0poster", "minimal")
_SIDE_DOCUMENT = re.compile(r"(?i)rebuttal|response|reply|supp|appendi|cover|poster|slides|templ")

Loader = Callable[[], bytes]


@dataclasses.dataclass(frozen=True)
class Project:
    path: Path  # as the user named it
    loader: Callable[[str], Loader | None]  # of a file, by its path within the project
    main: str
    doubts: tuple[Doubt, ...] = ()
    sought: set[str] = dataclasses.field(default_factory=set)  # so far, whether found or not

    def find(self, name: str, suffixes: Sequence[str], beside: str = "") -> str | None:
        """TeX looks in the main file's folder, and Overleaf also at the project's top."""
        for folder in (posixpath.dirname(self.main), posixpath.dirname(beside), ""):
            for suffix in suffixes:
                candidate = posixpath.normpath(posixpath.join(folder, name + suffix))
                self.sought.add(candidate)
                if self.loader(candidate):
                    return candidate
        return None

    def read(self, name: str) -> str:
        """Bytes that are not UTF-8 are kept as surrogates: in a comment they do no harm."""
        self.sought.add(name)
        load = self.loader(name)
        assert load
        return _decoded(load())


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_SUFFIXES)


def open_project(path: Path) -> Project:
    """`path` is the main file, a folder or an archive."""
    if is_archive(path) and not path.is_dir():
        members = _archive(path)
        return _with_main(path, members.get, list(members))
    folder = path if path.is_dir() else path.parent
    loader = functools.partial(_in_folder, folder.resolve())
    if path.is_dir():
        return _with_main(path, loader, _listing(path))
    return Project(path, lambda n: path.read_bytes if n == path.name else loader(n), path.name)


def is_unpacked(path: Path) -> bool:
    """Whether it is a project whose text lies in other files too."""
    return path.is_dir() or path.suffix.lower() == ".tex"


def hashed(path: Path, names: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """These files of an unpacked project, each with a hash. A picture's content is not read."""
    root = (path if path.is_dir() else path.parent).resolve()
    loaders = ((name, _in_folder(root, name)) for name in sorted(names) if is_unpacked(path))
    return tuple(
        (name, hashlib.sha256(load() if _is_source(name) else b"").hexdigest()[:16] if load else "")
        for name, load in loaders
    )


def is_main(source: bytes) -> bool:
    text = _COMMENT.sub("", _decoded(source))
    named = _CLASS.search(text)
    return named[1].strip() not in _NOT_PAPERS if named else r"\begin{document}" in text


def _decoded(source: bytes) -> str:
    return source.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").replace("\r", "\n")


def _in_folder(root: Path, name: str) -> Loader | None:
    try:
        path = (root / name).resolve()
        if not (path.is_relative_to(root) and path.is_file()):
            return None
    except (OSError, ValueError, RuntimeError):  # a name that no file can have, or a loop of links
        return None
    _check_size(path, 1, path.stat().st_size)
    return path.read_bytes


def _listing(folder: Path) -> list[str]:
    names: list[str] = []
    for parent, children, inside in os.walk(folder):
        children[:] = [child for child in children if not child.startswith(".")]
        names += [Path(parent, name).relative_to(folder).as_posix() for name in inside]
        _check_size(folder, len(names), 0)
    return names


def _archive(path: Path) -> dict[str, Loader]:
    """Its files, with the content of those that can be source. Nothing is written to disk."""
    try:
        members = list(_zip(path) if zipfile.is_zipfile(path) else _tar(path))
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, RuntimeError):
        raise UserError(f"{path} is damaged, has a password, or is no zip or tar archive") from None
    named = {posixpath.normpath(name.replace("\\", "/")): content for name, content in members}
    return {name: functools.partial(bytes, content) for name, content in named.items()}


def _zip(path: Path) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        _check_size(path, len(members), sum(member.file_size for member in members))
        for member in members:
            yield member.filename, archive.read(member) if _is_source(member.filename) else b""


def _tar(path: Path) -> Iterator[tuple[str, bytes]]:
    size = 0
    with tarfile.open(path) as archive:
        for count, member in enumerate(archive, 1):
            _check_size(path, count, size := size + member.size)
            if member.isfile() and (stream := archive.extractfile(member)):  # and so no link
                yield member.name, stream.read() if _is_source(member.name) else b""


def _is_source(name: str) -> bool:
    return not name.lower().endswith(_NOT_SOURCE)


def _check_size(path: Path, count: int, size: int) -> None:
    if count > MAX_FILES:
        raise UserError(f"{path} has over {MAX_FILES:,} files, too many for one paper")
    if size > MAX_UNPACKED_MEGABYTES << 20:
        raise UserError(f"{path} holds over {MAX_UNPACKED_MEGABYTES} MB, too much for one paper")


def _with_main(path: Path, loader: Callable[[str], Loader | None], names: list[str]) -> Project:
    sources = {
        name: load()
        for name in sorted(names)
        if name.lower().endswith(".tex") and not re.search(r"(^|/)(\.|__MACOSX/)", name)
        if (load := loader(name))
    }
    candidates = _likeliest([name for name in sources if is_main(sources[name])], sources)
    if not candidates:
        raise UserError(f"{path} holds no LaTeX paper: no .tex file in it has a \\documentclass")
    # What was last compiled is better evidence than a name.
    compiled = [c for c in candidates if any(loader(c[:-4] + end) for end in (".bbl", ".pdf"))]
    named = [c for c in candidates if PurePosixPath(c).stem.lower() in ("main", "paper", "ms")]
    chosen = next((each for each in (candidates, compiled, named) if len(each) == 1), None)
    remedy = f"{'' if path.is_dir() else 'unpack it and '}name that file"
    if not chosen:
        raise UserError(
            f"{path} has several main files ({_listed(candidates)}); for the one you mean, {remedy}"
        )
    others = _listed(name for name in candidates if name != chosen[0])
    doubt = f"{chosen[0]} was taken for the main file. If it is {others}, {remedy}."
    return Project(path, loader, chosen[0], (Doubt(doubt, "main file"),) * bool(others))


def _likeliest(candidates: list[str], sources: Mapping[str, bytes]) -> list[str]:
    """Each test narrows the candidates down, unless none passes it."""
    tests: list[Callable[[str], object]] = [
        lambda name: rb"\begin{document}" in sources[name],  # and not just a shared preamble
        lambda name: not _SIDE_DOCUMENT.search(name),
        lambda name: name.count("/") == min(other.count("/") for other in candidates),
        lambda name: re.search(rb"(?i)abstract|\\input|\\include", sources[name]),
    ]
    for test in tests:
        candidates = list(filter(test, candidates)) or candidates
    return candidates


def _listed(names: Iterable[str]) -> str:
    listed = list(names)
    return " or ".join(listed[:10]) + f" or {len(listed) - 10:,} more" * (len(listed) > 10)
