"""A user's own Python code: a config, a builder or a Flax module, in a file or in a notebook."""

import hashlib
import importlib.util
import inspect
import pickle
import platform
import re
import shutil
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gestalt_jax import files
from gestalt_jax.errors import UserError

_SOURCE, _PICKLE = "__module__.py", "__module__.pickle"


def import_file(path: Path) -> Any:
    """Runs a user's Python file as a module. It may import the files that lie beside it."""
    name = f"gestalt_user_{path.stem}_{files.content_hash(path)[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # it may be in a run
    try:
        spec.loader.exec_module(module)
    except (SyntaxError, ImportError) as error:
        raise UserError(f"{path} cannot be loaded: {error}") from None
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = wrote_bytecode
    return module


def source_file(kind: type) -> Path | None:
    """The file from which the class can be imported again, which a notebook or a script is not."""
    path = getattr(sys.modules.get(kind.__module__), "__file__", None)
    is_importable = kind.__module__ != "__main__" and kind.__qualname__ == kind.__name__
    return Path(path) if path and is_importable else None


def code_hash(kind: type) -> str:
    """Changes with the class, and in a notebook also with any function or value that it uses."""
    if path := source_file(kind):
        return files.content_hash(path)
    return hashlib.sha256(repr(list(_parts(kind, kind.__module__, {}))).encode()).hexdigest()


def save(kind: type, folder: Path) -> None:
    """Copies the class's file, and the imported ones beside it. A class without one is pickled."""
    folder.mkdir(exist_ok=True)
    if not (source := source_file(kind)):
        import cloudpickle

        try:
            pickled = cloudpickle.dumps(kind)
        except (TypeError, pickle.PicklingError) as error:
            raise UserError(
                f"{kind.__name__} uses a value that cannot be stored: {error}"
            ) from None
        (folder / _PICKLE).write_bytes(pickled)
        files.write_text(folder / "python.txt", _python())
        return
    for name, module in list(sys.modules.items()):
        path = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        if path.parent == source.parent and path != source and name == path.stem:
            shutil.copyfile(path, folder / path.name)
    shutil.copyfile(source, folder / _SOURCE)


def load(folder: Path, name: str) -> Any:
    """Runs what `save` stored, so the caller must trust the folder."""
    if not (folder / _PICKLE).exists():
        return getattr(import_file(files.existing(folder / _SOURCE, "the run's code")), name)
    with files.intact(folder / _PICKLE):
        if (needed := (folder / "python.txt").read_text()) != _python():
            raise UserError(
                f"{name} was defined in a notebook, so it opens only in Python {needed}"
            )
        try:
            return pickle.loads((folder / _PICKLE).read_bytes())
        except ImportError as error:
            raise UserError(f"{name} cannot be loaded: {error}") from None


def _python() -> str:
    return ".".join(platform.python_version_tuple()[:2])


def _parts(thing: Any, home: str, seen: dict[int, Any]) -> Iterator[Any]:
    """What decides the behaviour of `thing`, as far as it was defined in the module `home`.

    File names, line numbers and addresses are left out, since running a cell again changes them.
    """
    inside: list[Any] = []
    thing = thing.fget if isinstance(thing, property) else thing
    if callable(thing) or isinstance(thing, classmethod):
        thing = inspect.unwrap(thing)  # type: ignore[arg-type]
    if inspect.isclass(thing) or inspect.isfunction(thing):
        yield thing.__name__
        if thing.__module__ != home or id(thing) in seen:
            return
        seen[id(thing)] = thing
    if inspect.isclass(thing):
        members = vars(thing).items()
        own = [(k, v) for k, v in members if k == "__call__" or not k.startswith(("__", "_abc"))]
        inside = [*thing.__bases__, list(vars(thing).get("__annotations__", ())), *own]
    elif inspect.isfunction(thing):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        used = [thing.__globals__[n] for n in _names(thing.__code__) if n in thing.__globals__]
        inside = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *cells, *used]
    elif isinstance(thing, types.CodeType):
        yield thing.co_code, thing.co_names
        inside = list(thing.co_consts)
    elif isinstance(thing, list | tuple | dict):
        inside = list(thing.items() if isinstance(thing, dict) else thing)
    elif isinstance(thing, set | frozenset):
        yield sorted(map(repr, thing))
    elif inspect.ismodule(thing):
        yield thing.__name__
    elif hasattr(thing, "tobytes"):
        yield hashlib.sha256(thing.tobytes()).hexdigest()
    else:
        yield re.sub(r" at 0x\w+", "", repr(thing))
    for each in inside:
        yield from _parts(each, home, seen)


def _names(code: types.CodeType) -> list[str]:
    nested = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [*code.co_names, *(name for each in nested for name in _names(each))]
