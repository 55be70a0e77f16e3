"""Reading and writing the project's small files."""

import contextlib
import csv
import gzip
import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from gestalt_jax.errors import UserError

# Text that a spreadsheet would run as a formula. Many OpenReview ids are a sign and one plain word;
# these can run nothing, so they do not match.
_FORMULA = re.compile(r"[\t\r]|\s*[=@]|\s*[+-](?![\w.-]*\Z)")


def existing(path: str | Path, what: str) -> Path:
    path = Path(path).expanduser()
    if not path.exists():
        raise UserError(f"{what} {path} does not exist")
    return path


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Opens UTF-8 text, gzipped if its name says so."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as stream:
            yield stream
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it again with that encoding") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is truncated or is not a gzip file ({error})") from None


def read_text(path: Path) -> str:
    with open_text(path) as stream:
        return "\n".join(stream.read().splitlines()) + "\n"


def read_json(path: Path) -> Any:
    with open_text(path) as stream:
        try:
            return json.load(stream)
        except json.JSONDecodeError as error:
            raise UserError(f"{path}, line {error.lineno}: malformed JSON ({error.msg})") from None
        except RecursionError:
            raise UserError(f"{path}: malformed JSON (nested too deeply)") from None


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise UserError(f"writing {path} would destroy an input; choose another --out")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[str]]:
    """Writes a text file that appears whole or not at all."""
    if path.is_dir():
        raise UserError(f"{path} is a folder; name a file to write")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as stream:
            yield stream
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_rows(stream: IO[str], rows: Iterable[Sequence[Any]]) -> None:
    """Writes CSV in which no text can run as a spreadsheet formula."""
    csv.writer(stream).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )


def content_hash(path: Path) -> str:
    """The file's SHA-256, or "" if it cannot be read. Whatever reads the file reports that."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
