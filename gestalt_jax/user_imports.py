"""Imports a user's file, and the modules beside it, apart from any others of the same names.

Each call makes the file's folder a new package. So an edited helper is read again, and neither two
projects nor a run and the project that it came from can get each other's.
"""

import builtins
import importlib.abc
import importlib.machinery
import importlib.util
import sys
import types
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import source_code
from gestalt_jax.errors import UserError

Ours = Callable[[str], Any]  # from the name of one of our modules to that module


def import_file(path: Path, *, stored_with: Ours | None = None) -> Any:
    """An installed library wins over a file of its name, unless the folder is stored in a run.

    Such code gets our modules from `stored_with`, since they may have moved since it was stored.
    """
    folder = _Folder(path.absolute().parent, stored_with)
    sys.meta_path.insert(0, folder)
    name = f"{folder.package}.{path.stem.replace('.', '_')}"
    sys.path.append(str(folder.path))  # for what it imports by name, with importlib
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # it may be in a run
    try:
        importlib.import_module(folder.package)
        module = sys.modules[name] = importlib.util.module_from_spec(folder.spec(name, path))
        folder.exec_module(module)
    except (SyntaxError, ImportError) as error:
        reason = str(error).replace(f"{folder.package}.", "")
        raise UserError(f"{path} cannot be loaded: {reason}") from None
    finally:
        sys.path.remove(str(folder.path))
        sys.dont_write_bytecode = wrote_bytecode
    return module


class _Folder(importlib.abc.Loader):
    """Finds and loads the modules of one such package, also those that a function imports later."""

    def __init__(self, path: Path, stored_with: Ours | None) -> None:
        self.path, self.stored_with = path, stored_with
        self.package = source_code.OWN_FOLDER + uuid.uuid4().hex

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        top, *rest = name.split(".")
        if top != self.package:
            return None
        base = self.path.joinpath(*rest)
        for file in (base / "__init__.py", base.with_name(f"{base.name}.py")) if rest else ():
            if file.is_file():
                return self.spec(name, file)
        if not base.is_dir():
            return None
        spec = importlib.machinery.ModuleSpec(name, self)
        spec.submodule_search_locations = [str(base)]
        return spec

    def spec(self, name: str, file: Path) -> importlib.machinery.ModuleSpec:
        inside = [str(file.parent)] if file.name == "__init__.py" else None
        spec = importlib.util.spec_from_file_location(
            name, file.absolute(), loader=self, submodule_search_locations=inside
        )
        assert spec
        return spec

    def exec_module(self, module: types.ModuleType) -> None:
        """From its source, since cached bytecode can be stale, and cannot be read before trust."""
        if file := vars(module).get("__file__"):
            source_code.note_import(module.__name__)
            source_code.remember(module.__name__, code := Path(file).read_bytes())
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(code, file, "exec"), vars(module))

    def get_resource_reader(self, name: str) -> Any:
        """For `importlib.resources`, with which TFDS looks for a builder's file."""
        inside = self.path.joinpath(*name.split(".")[1:], "__init__.py")
        return importlib.machinery.SourceFileLoader(name, str(inside)).get_resource_reader(name)

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> Any:
        top = name.partition(".")[0]
        if not level and top == source_code.PACKAGE and self.stored_with:
            return self.stored_with(name if fromlist else top)
        if level or not self._holds(top):
            return __import__(name, globals, locals, fromlist, level)
        found = __import__(f"{self.package}.{name}", globals, locals, fromlist)
        return found if fromlist else sys.modules[f"{self.package}.{top}"]

    def _holds(self, top: str) -> bool:
        if self.stored_with:
            return bool(self.find_spec(f"{self.package}.{top}"))
        return source_code.is_beside(self.path, top)
