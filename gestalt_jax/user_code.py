"""A user's own class, from a file or a notebook: its identity, and the copy that a run keeps."""

import dis
import functools
import hashlib
import importlib
import inspect
import io
import operator
import pickle
import platform
import re
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from gestalt_jax import files, source_code
from gestalt_jax.errors import UserError
from gestalt_jax.user_imports import Ours, import_file

_SOURCE, _PICKLE = "__module__.py", "__module__.pickle"


def source_file(kind: type) -> Path | None:
    """The file from which the class can be imported again, which a notebook or a script is not."""
    path = getattr(sys.modules.get(kind.__module__), "__file__", None)
    is_importable = kind.__module__ != "__main__" and kind.__qualname__ == kind.__name__
    return Path(path) if path and is_importable else None


def code_hash(kind: type) -> str:
    """Changes with the class, and in a notebook also with any function or value that it uses."""
    if path := source_file(kind):
        return files.content_hash(path)
    return behaviour_hash(kind, kind.__module__)


def behaviour_hash(thing: Any, home: str = "__main__") -> str:
    """Of a function or a class, and of whatever it uses from `home` or from the user's modules."""
    return hashlib.sha256(repr(list(_parts(thing, home, {}))).encode()).hexdigest()


def reads_a_config(function: Any) -> bool:
    seen: dict[int, Any] = {}
    list(_parts(function, "__main__", seen))
    return any(isinstance(each, ConfigDict) for each in seen.values())


def save(kind: type, folder: Path) -> None:
    """Copies the class's file and the user's modules that it imports, or else pickles it."""
    folder.mkdir(exist_ok=True)
    if not (source := source_file(kind)):
        (folder / _PICKLE).write_bytes(_pickled(kind))
        files.write_text(folder / "python.txt", _python())
        return
    home, own = source_code.plain_name(kind.__module__), modules(kind)
    for module, path in source_code.closure(own).items():
        parts = source_code.plain_name(module).split(".")
        if parts[0] != source_code.PACKAGE:
            copy = folder.joinpath(*parts[: None if path.name == "__init__.py" else -1], path.name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source_code.source(module) or path.read_bytes())
    can_import = all(part.isidentifier() for part in (*home.split("."), source.stem))
    if can_import and (source_code.is_users(own[0]) or b"from ." in source.read_bytes()):
        files.write_text(folder / _SOURCE, f"from {home} import {kind.__name__}\n")
    else:  # such as my-model.py, or a file of an installed package
        (folder / _SOURCE).write_bytes(source_code.source(own[0]) or source.read_bytes())


def modules(kind: type) -> list[str]:
    """The class's own, and any beside it that were imported by name. A notebook has none."""
    if not (source := source_file(kind)):
        return []
    if getattr(sys.modules[kind.__module__], kind.__name__, kind) is not kind:
        raise UserError(f"{source} has been reloaded; import {kind.__name__} from it again")
    by_name = source.read_bytes().count(b"import_module(")
    beside = [path.stem for path in source.parent.glob("*.py") if by_name]
    return [kind.__module__, *filter(source_code.is_users, beside)]


def _pickled(kind: type) -> bytes:
    """With the user's helpers inside it, and not their names."""
    import cloudpickle

    helpers = [sys.modules[name] for name in list(sys.modules) if source_code.is_users(name)]
    for module in helpers:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(kind)
    except (TypeError, pickle.PicklingError) as error:
        raise UserError(f"{kind.__name__} uses a value that cannot be stored: {error}") from None
    finally:
        for module in helpers:
            cloudpickle.unregister_pickle_by_value(module)


def load(folder: Path, name: str, ours: Ours = importlib.import_module) -> Any:
    """Runs what `save` stored, so the caller must trust the folder."""
    if not (folder / _PICKLE).exists():
        source = files.existing(folder / _SOURCE, "the run's code")
        return getattr(import_file(source, stored_with=ours), name)
    with files.intact(folder / _PICKLE):
        if (needed := (folder / "python.txt").read_text()) != _python():
            raise UserError(
                f"{name} was defined in a notebook, so it opens only in Python {needed}"
            )
        try:
            return _unpickled((folder / _PICKLE).read_bytes(), ours)
        except ImportError as error:
            raise UserError(f"{name} cannot be loaded: {error}") from None


def _unpickled(stored: bytes, ours: Ours) -> Any:
    def module(name: str) -> Any:
        is_ours = name.partition(".")[0] == source_code.PACKAGE
        return ours(name) if is_ours else importlib.import_module(name)

    class Unpickler(pickle.Unpickler):
        def find_class(self, home: str, name: str) -> Any:
            if name == "subimport":  # which is how cloudpickle stores a module
                return module
            if home.partition(".")[0] == source_code.PACKAGE:
                return operator.attrgetter(name)(ours(home))
            return super().find_class(home, name)

    return Unpickler(io.BytesIO(stored)).load()


def _python() -> str:
    return ".".join(platform.python_version_tuple()[:2])


def _parts(thing: Any, home: str, seen: dict[int, Any]) -> Iterator[Any]:
    """What decides the behaviour of `thing`, as far as `home` or the user's modules define it.

    File names, line numbers and addresses are left out, since running a cell again changes them.
    """
    inside: list[Any] = []
    thing = thing.fget if isinstance(thing, property) else thing
    thing = (thing.__func__, thing.__self__) if inspect.ismethod(thing) else thing
    if callable(thing) or isinstance(thing, classmethod):
        thing = inspect.unwrap(thing, stop=lambda each: _is_own_function(each, home))  # type: ignore[arg-type]
    if inspect.isclass(thing) or inspect.isfunction(thing):
        yield thing.__name__
        is_own = thing.__module__ == home or source_code.is_users(thing.__module__)
        if not is_own or id(thing) in seen:
            return
        seen[id(thing)] = thing
    if inspect.isclass(thing):
        members = vars(thing).items()
        own = [
            (name, member)
            for name, member in members
            if not name.startswith(("__", "_abc"))
            or name == "__call__"
            or _is_written(member, home)
        ]
        inside = [*thing.__bases__, list(vars(thing).get("__annotations__", ())), *own]
    elif inspect.isfunction(thing):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        used = [thing.__globals__[n] for n in _names(thing.__code__) if n in thing.__globals__]
        inside = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *cells, *used]
    elif isinstance(thing, types.CodeType):
        yield thing.co_code, thing.co_names
        yield from _imported(thing)
        inside = list(thing.co_consts)
    elif isinstance(thing, list | tuple | dict):
        inside = list(thing.items() if isinstance(thing, dict) else thing)
    elif isinstance(thing, set | frozenset):
        yield sorted(map(repr, thing))
    elif inspect.ismodule(thing):
        yield source_code.plain_name(thing.__name__)
        if source_code.is_users(thing.__name__):
            yield source_code.digests([thing.__name__])
    elif isinstance(thing, functools.partial):
        inside = [thing.func, thing.args, thing.keywords]
    elif type(thing).__module__ == home or source_code.is_users(type(thing).__module__):
        if id(thing) not in seen:
            seen[id(thing)] = thing
            inside = [type(thing), getattr(thing, "__dict__", None)]
    elif hasattr(thing, "tobytes"):
        yield hashlib.sha256(thing.tobytes()).hexdigest()
    else:
        seen[id(thing)] = thing
        yield re.sub(rf" at 0x\w+|{source_code.OWN_FOLDER}\w+", "", repr(thing))
    for each in inside:
        yield from _parts(each, home, seen)


def _is_own_function(thing: Any, home: str) -> bool:
    """By where its code was written, since a decorator copies the wrapped function's name."""
    module = getattr(thing, "__globals__", {}).get("__name__", "")
    return module == home or source_code.is_users(module)


def _is_written(member: Any, home: str) -> bool:
    """A method that the user wrote, and that no dataclass generated."""
    method = inspect.unwrap(member) if inspect.isfunction(member) else None
    return _is_own_function(method, home) and method.__code__.co_filename != "<string>"  # type: ignore[union-attr]


def _imported(code: types.CodeType) -> Iterator[source_code.Digests]:
    """The user's modules that a function imports when it runs."""
    names, origin = [], ""
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            names.append(origin := step.argval)
        elif step.opname == "IMPORT_FROM":
            names.append(f"{origin}.{step.argval}")
    if own := [name for name in names if name.partition(".")[0] != source_code.PACKAGE]:
        yield source_code.digests(own)


def _names(code: types.CodeType) -> list[str]:
    nested = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [*code.co_names, *(name for each in nested for name in _names(each))]
