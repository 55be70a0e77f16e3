"""The code that a result depends on: some modules, and all that they import.

Caches and runs record a digest of each, so that an edit is never answered with an old result.
Comments, docstrings and layout do not count. Installed libraries are not followed.
"""

import ast
import contextlib
import functools
import hashlib
import importlib.metadata
import importlib.util
import site
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gestalt_jax.errors import UserError

_STARTED = time.time_ns()
_imported: dict[str, int] = {}
_reloaded: dict[str, int] = {}
Digests = dict[str, str]  # by the name of the module
PACKAGE = "gestalt_jax"
OWN_FOLDER = "gestalt_user_"  # starts the name of the package that `user_imports` makes
# These change no result, so editing them need not cost one.
_COSMETIC = tuple(f"{PACKAGE}.{name}" for name in ("figures", "terminal", "version"))
_READING_LIBRARIES = ["spacy", "tokenizers", "pypdfium2", "pillow", "pylatexenc", "markdown-it-py"]
_READING_LIBRARIES += ["python-docx", "pyyaml", "numpy"]
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_FRAMEWORKS = (PACKAGE, "jax", "flax", "optax", "numpy")  # which may be installed from a clone
_sources: dict[str, tuple[int, bytes]] = {}  # with the time of the import that they belong to


class _Parsed(NamedTuple):
    digest: str
    imports: tuple[str, ...]  # as written, so a relative one starts with dots


def digests(modules: Iterable[str]) -> Digests:
    """Of these modules and what they import, even within a function."""
    found = {}
    for name, path in closure(modules).items():
        found[plain_name(name)] = digest = _parse(code := path.read_bytes()).digest
        if not _is_edited_since(name, path):
            remember(name, code)
        if (running := source(name)) is None or _parse(running).digest != digest:
            raise UserError(
                f"{path} has been edited since Python imported it, so the edit is not in effect; "
                "restart Python"
            )
        for other in _imports(name, path):
            if _is_reloaded_since(name, other):
                raise UserError(f"{name} still uses {other} as before its reload; restart Python")
    return dict(sorted(found.items()))


def remember(module: str, code: bytes) -> None:
    _sources[module] = _imported_at(module), code


def source(module: str) -> bytes | None:
    """The code that runs, if `digests` or the importer saw it, whatever its file holds by now."""
    imported, code = _sources.get(module, (None, None))
    return code if imported == _imported_at(module) else None


def changed(recorded: Mapping[str, str], now: Mapping[str, str]) -> str:
    """Those that differ, in words, or "". An import that came or went shows in its importer."""
    names = [name for name in recorded if now.get(name, recorded[name]) != recorded[name]]
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)


def edited(recorded: Mapping[str, str]) -> str:
    """`changed`, for those of our own modules whose files are no longer as recorded."""
    ours = {name: _file(name) for name in recorded if name.startswith(f"{PACKAGE}.")}
    now = {name: _parse(path.read_bytes()).digest if path else "" for name, path in ours.items()}
    return changed(recorded, now)


def closure(modules: Iterable[str]) -> dict[str, Path]:
    """The files of these modules and of their imports, as far as they are ours or the user's."""
    found: dict[str, Path] = {}
    waiting, tried = list(modules), set[str]()
    while waiting:
        if (name := waiting.pop()) in tried:  # most are no module, such as typing.Any
            continue
        tried.add(name)
        if name.startswith(_COSMETIC) or not (path := _file(name)):
            continue
        found[name] = path
        waiting += [name.rpartition(".")[0], *_imports(name, path)]
    return found


def _imports(name: str, path: Path) -> Iterator[str]:
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    top = name.partition(".")[0]
    for written in _parse(path.read_bytes()).imports:
        if top.startswith(OWN_FOLDER) and written[0] != ".":
            is_own = is_beside(Path(sys.modules[top].__path__[0]), written.partition(".")[0])
            written = f"{top}.{written}" if is_own else written
        with contextlib.suppress(ImportError):  # Python itself will report it
            yield importlib.util.resolve_name(written, package)


def within(package: str) -> list[str]:
    """Every module of one of our packages, for those that import theirs by name."""
    folder = Path(__file__).parent.joinpath(*package.split(".")[1:])
    paths = (path.relative_to(folder).with_suffix("") for path in folder.rglob("[!_.]*.py"))
    return [".".join([package, *path.parts]) for path in paths]


def plain_name(module: str) -> str:
    """The name under which the user's own code imports it."""
    return module.partition(".")[2] if module.startswith(OWN_FOLDER) else module


def is_users(module: str) -> bool:
    """Whether it is imported from a file that is neither ours nor an installed library's."""
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or ""
    is_foreign = module.partition(".")[0] in (*_FRAMEWORKS, "__main__")
    return file.endswith(".py") and not is_foreign and not file.startswith(_INSTALLED)


def is_library(top: str) -> bool:
    """Whether this top-level name, imported or not, is ours or that of something installed."""
    if top in _FRAMEWORKS or top in sys.stdlib_module_names:
        return True
    spec = importlib.util.find_spec(top)
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return any(place.startswith(_INSTALLED) for place in places)


def is_beside(folder: Path, top: str) -> bool:
    """Whether a user's file in this folder gets a top-level import from there."""
    if (folder / f"{top}.py").is_file() or (folder / top / "__init__.py").is_file():
        return not is_library(top)
    # As in Python, a plain folder gives way to a real package.
    if not (folder / top).is_dir() or is_library(top):
        return False
    return not getattr(importlib.util.find_spec(top), "origin", None)


@functools.cache
def reading_libraries() -> dict[str, str]:
    """The versions of the libraries that turn files into text, words and pictures."""
    return {"python": sys.version} | versions(*_READING_LIBRARIES)


def versions(*libraries: str) -> dict[str, str]:
    found = {}
    for name in libraries:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found


def _file(module: str) -> Path | None:
    """Found without importing it. The package's own `__init__` only lists the public names."""
    top, *rest = module.split(".")
    if is_users(module):
        return Path(sys.modules[module].__file__ or "")
    if module == PACKAGE or top in ("", "__main__") or (top != PACKAGE and is_library(top)):
        return None
    if not (spec := importlib.util.find_spec(top)):
        return None
    bases = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
    files = [base / "__init__.py" for base in bases]
    files += [base.with_suffix(".py") for base in bases] if rest else [Path(spec.origin or "")]
    return next((file for file in files if file.suffix == ".py" and file.is_file()), None)


@functools.cache
def _parse(source: bytes) -> _Parsed:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # which importing it will report
        return _Parsed(hashlib.sha256(source).hexdigest()[:12], ())
    parts: list[object] = []
    imports: list[str] = []
    for part in _flattened(tree):
        if isinstance(part, ast.Import):
            imports += [alias.name for alias in part.names]
        elif isinstance(part, ast.ImportFrom):
            origin = "." * part.level + (f"{part.module}." if part.module else "")
            imports += [origin + alias.name for alias in part.names]
            imports += [origin[:-1]] if part.module else []
        parts.append(type(part).__name__ if isinstance(part, ast.AST) else part)
    return _Parsed(hashlib.sha256(ascii(parts).encode()).hexdigest()[:12], tuple(imports))


def _flattened(tree: ast.AST) -> Iterator[object]:
    """Nodes and values. Unlike `ast.dump` it omits empty fields, which Python's versions add."""
    waiting: list[object] = [tree]
    while waiting:
        yield (part := waiting.pop())
        for name, value in ast.iter_fields(part) if isinstance(part, ast.AST) else ():
            if isinstance(value, list):
                kept = [each for each in value if not _is_docstring(each)]
                waiting += [*kept, len(kept), name] if kept else []
            elif value is not None:
                waiting += [value, name]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


class _Recorder:
    """Notes when each module is imported, which tells whether its file is still the code that runs.

    It is a finder that finds nothing. Python asks it at each import, and at each reload.
    """

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        note_import(name)
        if target:
            _reloaded[name] = _imported[name]


def record_imports() -> None:
    sys.meta_path.insert(0, _Recorder())


def note_import(name: str) -> None:
    _imported[name] = time.time_ns()


def _imported_at(name: str) -> int:
    return _imported.get(name, _STARTED)


def is_new(path: Path) -> bool:
    """Whether it was written since this process began, which may thus run something else."""
    return _STARTED < path.stat().st_mtime_ns <= time.time_ns()


def _is_edited_since(name: str, path: Path) -> bool:
    # A time in the future comes from a file server's clock, and not from an edit.
    return name in sys.modules and _imported_at(name) < path.stat().st_mtime_ns <= time.time_ns()


def _is_reloaded_since(name: str, imported: str) -> bool:
    """If so, the module `name` may still hold what it took from the other before."""
    return name in sys.modules and _imported_at(name) < _reloaded.get(imported, 0)
