"""Writes what a user asked for at the path that they named, and loses nothing that was there.

The cache has a receipt for each path, with the hash of what was last written there. A file that
still matches it is replaced. Any other is the user's, and is first given another name.
"""

import contextlib
import dataclasses
import itertools
import json
import logging
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from gestalt_jax import cache, files
from gestalt_jax.errors import UserError

Given = TypeVar("Given")
_OF_A_RUN = re.compile(r"(predictions|validation).*\.csv|(?!vectors).*\.(jsonl?|npz)|example\.pdf")
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Output:
    path: Path
    command: str  # one command never replaces the result of another
    inputs: tuple[str, ...] = ()  # a digest of each one's path

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        """A path to write to. The file then appears at `path` whole, or not at all."""
        target = self._destination()
        with files.draft_beside(target, self.path.suffix) as draft:
            if target.is_file():  # who may read it stays the same
                draft.touch(stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR)
            yield draft
            written = files.content_hash(draft)
            if written != files.content_hash(target):
                if target.exists() and not self._is_earlier_output():
                    _set_aside(target)
                draft.replace(target)
        receipt = {"command": self.command, "sha256": written, "inputs": self.inputs}
        with contextlib.suppress(OSError, UserError):  # without one, the file is kept next time
            files.write_json(self._receipt_path(), receipt)

    def write_text(self, text: str) -> None:
        with self.writing() as draft, files.create_text(draft) as stream:
            stream.write(text)

    def discard(self) -> None:
        """Removes an earlier output that nothing takes the place of."""
        if self._is_earlier_output():
            self.path.unlink()

    def keep_earlier(self, fault: str) -> None:
        """For a command that could use none of its inputs: error rows must not replace results."""
        if self.path.is_file() and self.path.stat().st_size:
            raise UserError(f"{fault}; {self.path} is left as it was")

    def among(self, inputs: Sequence[Given]) -> list[Given]:
        """The inputs without this file, which a pattern such as *.csv matches the second time."""
        return [each for each in inputs if not _is_same(each, self.path)]

    def _destination(self) -> Path:
        """A link is followed, unless it leads to a file of the user's, which stays where it is."""
        target = self.path.resolve()  # "new/../table.csv" does not exist as it is spelt
        if self.path.is_symlink() and target.exists() and not self._is_earlier_output():
            return self.path
        return target

    def _is_earlier_output(self) -> bool:
        """One that the user has made read-only is theirs."""
        target, receipt = self.path.resolve(), self._receipt()
        return (
            target.is_file()
            and bool(target.stat().st_mode & stat.S_IWUSR)
            and receipt.get("command") == self.command
            and receipt.get("sha256") == files.content_hash(target)
        )

    def _receipt_path(self) -> Path:
        return cache.root() / "outputs" / f"{cache.digest(str(self.path.resolve()))}.json"

    def _receipt(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._receipt_path().read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}


def claim(
    path: str | Path,
    command: str,
    suffixes: Sequence[str] = (),
    inputs: Iterable[object] = (),
    also_read: Iterable[object] = (),
) -> Output:
    """Refuses, before any work, a path that cannot be written or that the command must read.

    `suffixes` are those of the formats that it can write, with "" if it needs none.
    """
    path, given = Path(path).expanduser(), list(inputs)
    try:
        target = path.resolve()
    except RuntimeError:
        raise UserError(f"{path} is a link that leads to itself; choose another --out") from None
    if target.exists() and not target.is_file():
        what = "a folder" if target.is_dir() else "a device or a pipe"
        raise UserError(f"{path} is {what}; --out names a file to write")
    rest = [each for each in _paths(given) if not _is_same(each, target)]
    output = Output(path, command, tuple(cache.digest(str(each.resolve())) for each in rest))
    if any(_is_same(each, target) for each in given):
        made_from = set(output._receipt().get("inputs", ()))
        is_rerun = made_from and made_from <= set(output.inputs) and output._is_earlier_output()
        if not is_rerun:
            raise UserError(f"writing {path} would destroy an input; choose another --out")
    is_of_run = (target.parent / "run.json").is_file() and _OF_A_RUN.fullmatch(target.name)
    if any(_is_same(each, target) for each in also_read) or (
        is_of_run and target.exists() and not output._is_earlier_output()
    ):
        part = f": it is a file of the run {target.parent}" if is_of_run else ""
        raise UserError(f"writing {path} would destroy an input{part}; choose another --out")
    if suffixes and path.suffix.lower() not in suffixes:
        *others, last = filter(None, suffixes)
        listed = f"{', '.join(others)} or {last}" if others else last
        raise UserError(f"--out is {path}, but its name must end in {listed}")
    files.check_writable(output._destination().parent)
    return output


def claim_folder(
    folder: str | Path, command: str, names: Iterable[str], also_read: Sequence[object] = ()
) -> dict[str, Output]:
    """`claim` for each of these files. The folder may hold any others."""
    folder = Path(folder).expanduser()
    if folder.resolve().is_file():
        raise UserError(f"{folder} is a file; --out names a folder")
    return {name: claim(folder / name, command, also_read=also_read) for name in names}


def _paths(given: Iterable[object]) -> list[Path]:
    return [Path(each).expanduser() for each in given if each and isinstance(each, str | Path)]


def _is_same(given: object, path: Path) -> bool:
    with contextlib.suppress(OSError):
        return any(each.samefile(path.resolve()) for each in _paths([given]))
    return False


def _set_aside(path: Path) -> None:
    for number in itertools.count(1):
        kept = path.with_name(f"{path.stem}.kept-{number}{path.suffix}")
        with contextlib.suppress(FileExistsError):
            kept.touch(exist_ok=False)  # so that no other process takes the name
            break
    path.replace(kept)
    _log.warning("The %s that was there is kept as %s", path.name, kept)
