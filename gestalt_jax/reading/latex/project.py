"""The files of a LaTeX project in a folder or an archive: the main one, and those that it loads.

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
from gestalt_jax.reading.document import Doubt, Passage, SourceFaults, Unread
from gestalt_jax.reading.latex import tokens
from gestalt_jax.reading.latex.tokens import STOP, Stream, Token, Tokens

ARCHIVE_SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar")
MAX_FILES, MAX_UNPACKED_MEGABYTES = 10_000, 500
MAX_SOURCE_MEGABYTES = 5  # of one text file. A long thesis has 1.
_NOT_SOURCE = (".pdf", ".png", ".jpg", ".jpeg", ".eps", ".gif", ".svg", ".mp4", ".zip", ".gz")
_CLASS = re.compile(r"\\document(?:class|style)\s*(?:\[[^\]]{0,2000}\])?\s*\{([^{}]*)\}")
_COMMENT = re.compile(r"(?<!\\)%.*")
_NOT_PAPERS = ("standalone", "subfiles", "beamer", "letter", "tikzposter", "a0poster", "minimal")
_SIDE_DOCUMENT = re.compile(r"(?i)rebuttal|response|reply|supp|appendi|cover|poster|slides|templ")
_WITH_TEX = ("glyphtounicode", "epsf", "xy", "psfig", "insbox")  # every installation has them
_GRAPHICS = (".pgf", ".tikz", ".pdf_tex", ".eps_tex", ".pdf_t", ".pstex_t")
_FILES = ("includegraphics", "includesvg", "includepdf", "lstinputlisting", "verbatiminput")
_IMAGES = ("", ".pdf", ".png", ".jpg", ".jpeg", ".eps", ".svg", ".PDF", ".PNG", ".JPG", ".JPEG")

Content = Callable[[], bytes]  # of a file, which is read only when it is needed


@dataclasses.dataclass(frozen=True)
class Project:
    path: Path  # as the user named it
    content_of: Callable[[str], Content | None]  # by a path within the project
    main: str
    doubts: tuple[Doubt, ...] = ()
    sought: set[str] = dataclasses.field(default_factory=set)  # so far, whether found or not

    def find(self, name: str, suffixes: Sequence[str], beside: str = "") -> str | None:
        """TeX looks in the main file's folder, and Overleaf also at the project's top."""
        for folder in (posixpath.dirname(self.main), posixpath.dirname(beside), ""):
            for suffix in suffixes:
                candidate = posixpath.normpath(posixpath.join(folder, name + suffix))
                self.sought.add(candidate)
                if self.content_of(candidate):
                    return candidate
        return None

    def read(self, name: str) -> str:
        """Bytes that are not UTF-8 are kept as surrogates: in a comment they do no harm."""
        self.sought.add(name)
        load = self.content_of(name)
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
    content_of = functools.partial(_in_folder, folder.resolve())
    if path.is_dir():
        return _with_main(path, content_of, _listing(path))
    return Project(path, lambda n: path.read_bytes if n == path.name else content_of(n), path.name)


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


def _in_folder(root: Path, name: str) -> Content | None:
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


def _archive(path: Path) -> dict[str, Content]:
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


def _with_main(
    path: Path, content_of: Callable[[str], Content | None], names: list[str]
) -> Project:
    sources = {
        name: load()
        for name in sorted(names)
        if name.lower().endswith(".tex") and not re.search(r"(^|/)(\.|__MACOSX/)", name)
        if (load := content_of(name))
    }
    candidates = _likeliest([name for name in sources if is_main(sources[name])], sources)
    if not candidates:
        raise UserError(f"{path} holds no LaTeX paper: no .tex file in it has a \\documentclass")
    # What was last compiled is better evidence than a name.
    compiled = [c for c in candidates if any(content_of(c[:-4] + end) for end in (".bbl", ".pdf"))]
    named = [c for c in candidates if PurePosixPath(c).stem.lower() in ("main", "paper", "ms")]
    chosen = next((each for each in (candidates, compiled, named) if len(each) == 1), None)
    remedy = f"{'' if path.is_dir() else 'unpack it and '}name that file"
    if not chosen:
        raise UserError(
            f"{path} has several main files ({_listed(candidates)}); for the one you mean, {remedy}"
        )
    others = _listed(name for name in candidates if name != chosen[0])
    doubt = f"{chosen[0]} was taken for the main file. If it is {others}, {remedy}."
    return Project(path, content_of, chosen[0], (Doubt(doubt, "main file"),) * bool(others))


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


class Inputs:
    """Carries out the commands that load a file, and notes which files are missing."""

    def __init__(
        self,
        files: Project,
        stream: Stream,
        next_token: Callable[[], Token],
        expanded: Callable[[Tokens], str],
    ) -> None:
        self.files, self.stream = files, stream
        self._next_token, self._expanded = next_token, expanded  # with macros applied
        self.sources: dict[str, str] = {}  # the text of each file that has been read
        self.doubts: list[Doubt] = []
        self.faults = SourceFaults()
        self.imprint: list[Passage] = []
        self.document_class = ""
        self.encoding = ""  # as the inputenc package is told
        self.in_style = False  # while a package or class is being read
        self.on_style_command: Callable[[Token], object] = lambda token: None
        self._open_files: list[str] = []
        self._styles: set[str] = set()
        self._options: dict[str, str] = {}  # that are passed to each package
        self._own_options = ""  # of the style that is being read
        self._picture_folders = [""]

    def apply(self, token: Token) -> bool:
        """False if the command has nothing to do with loading."""
        name, stream = token.text, self.stream
        if name in tokens.INPUTS:
            self._input(token)
        elif name in ("usepackage", "RequirePackage", "documentclass", "LoadClass"):
            self._packages(token, ".cls" if "lass" in name else ".sty")
        elif name == "PassOptionsToPackage":
            options, package = self._name(), self._name()
            self._options[package] = f"{self._options.get(package, '')},{options}"
        elif name == "DeclareOption" and self.in_style and not stream.flag():
            option, code = stream.name(), stream.argument()
            stream.push(code if option in map(str.strip, self._own_options.split(",")) else [])
        elif name == "IfFileExists":
            file, found, missing = self._name(), stream.argument(), stream.argument()
            stream.push(found if self.files.find(file, (".tex", "")) else missing)
        elif name == "endinput":
            while stream.peek().kind not in ("stop", "end of file"):
                stream.take()
        else:
            return False
        return True

    def include(self, name: str) -> None:
        text, limit = self.files.read(name), MAX_SOURCE_MEGABYTES
        if len(text) > limit << 20:
            raise UserError(f"{name} is over {limit} MB, too long for one paper's text")
        self.stream.spend(1000)
        self.sources[name] = text
        self._open_files.append(name)
        self.stream.push([*tokens.tokenize(text, name), Token("end of file", name, STOP.place)])

    def close(self, name: str) -> None:
        self._open_files = [each for each in self._open_files if each != name]

    def check_picture(self, command: Token, last_argument: Tokens) -> None:
        """A picture or a listing is not read, but its file must exist."""
        name = command.text
        if name in ("graphicspath", "svgpath"):
            self._picture_folders += re.findall(r"\{([^{}]*)\}", self._expanded(last_argument))[:20]
        elif name in _FILES:
            file = re.sub(r'[{}"]', "", self._expanded(last_argument))
            written = Passage(f"\\{name}{{{file}}}", command.place)
            if file.startswith("example-image"):  # a stand-in that comes with TeX
                self.faults.notes.append(written)
            elif not re.search(r"[\\#]", file) and not self._has_picture(file, command.place.file):
                self.faults.missing_files.append(written)
            elif name == "includepdf":
                self.stream.leave_out(command, f"it is in the PDF '{file}'")

    def _has_picture(self, file: str, beside: str) -> bool:
        # \import makes paths relative to the folder of the file that it reads.
        imported = {name.rpartition("/")[0] + "/" for name in self.sources if "/" in name}
        has_imports = any("{import}" in each.text for each in self.imprint)
        folders = [*self._picture_folders, *(imported if has_imports else ())]
        return any(self.files.find(each + file, _IMAGES, beside) for each in folders)

    def _name(self) -> str:
        return self._expanded(self.stream.argument())

    def _input(self, command: Token) -> None:
        stream = self.stream
        stream.flag()
        folder = self._name() + "/" if "import" in command.text or "from" in command.text else ""
        if stream.comes("{", "{"):
            name = folder + self._name().strip('"')
        else:
            name = self._expanded(stream.until(lambda t: t.kind not in ("text", "_"), 100))
        found = self.files.find(name, (".tex", ""), command.place.file)
        written = Passage(f"\\{command.text}{{{name}}}", command.place)
        is_expected = not self.in_style and name not in _WITH_TEX
        if not found:
            self.faults.missing_files.extend([written] * is_expected)
            if is_expected and not name.endswith(_GRAPHICS):
                self.doubts.append(Doubt(f"The input '{name}' was not read.", "input"))
        elif found in self._open_files:
            fault = f"The input '{name}' was not read, since it includes itself."
            stream.unread.append(Unread(command.place, written.text, fault, "Remove it.", True))
        elif not found.endswith(_GRAPHICS):
            self.include(found)

    def _packages(self, command: Token, suffix: str) -> None:
        given = self._expanded(self.stream.option() or [])
        for name in map(str.strip, self._name().split(",")):
            option = (given + self._options.get(name, "")).strip(",")
            if not self.in_style:
                written = f"\\{command.text}{f'[{option}]' * bool(option)}{{{name}}}"
                self.imprint.append(Passage(written, command.place))
            if name == "inputenc":
                self.encoding = option
            self.document_class = self.document_class or name * (suffix == ".cls")
            found = self.files.find(name, (suffix,))
            if found and found not in self._styles:
                self._styles.add(found)
                self._read_style(found, option)

    def _read_style(self, file: str, options: str) -> None:
        """Takes the definitions from a package or class of the project's own, and nothing else."""
        stream, outer = self.stream, (self.in_style, self._own_options, list(self._open_files))
        unclosed, unread = len(stream.unclosed), len(stream.unread)
        self.in_style, self._own_options = True, options
        stream.push([STOP])
        self.include(file)
        for token in iter(self._next_token, STOP):
            if token.kind == "{":
                stream.push([token])
                stream.argument()
            elif token.kind == "command":
                self.on_style_command(token)
        self.in_style, self._own_options, self._open_files = outer
        del stream.unclosed[unclosed:], stream.unread[unread:]
