"""Reading and writing the project's small files."""

import codecs
import contextlib
import csv
import gzip
import hashlib
import io
import json
import re
import secrets
import shutil
import tempfile
import traceback
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from gestalt_jax.errors import NotText, UserError

# Text that a spreadsheet would run as a formula. Many OpenReview ids are a sign and one plain word;
# these can run nothing, so they do not match. Text that looks escaped does, to read back alike.
_FORMULA = re.compile(r"'*([\t\r]|\s*[=@]|\s*[+-](?![\w.-]*\Z))")
OPEN_DRAFTS: set[Path] = set()  # which Ctrl-C removes
MAX_WHOLE_FILE = 500_000_000  # bytes or characters, of a format that is read in one piece
SAMPLE = Path(__file__).parent / "shipped" / "sample" / "sample.pdf"  # an invented paper


def located(path: str | Path) -> Path:
    """The file that a user means by this name."""
    return SAMPLE if str(path) == "builtin:sample" else Path(path).expanduser()


def existing(path: str | Path, what: str) -> Path:
    path = located(path)
    if not path.exists():
        raise UserError(f"{what} {path} does not exist")
    return path


@contextlib.contextmanager
def open_text(path: Path, encoding: str = "", errors: str = "strict") -> Iterator[IO[str]]:
    """Opens text, gzipped if its name says so. It is UTF-8 unless an `encoding` is given."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError:
        raise UserError(f"'{encoding}' is no encoding; try windows-1252 or utf-16") from None
    codec = "utf-8-sig" if codecs.lookup(encoding or "utf-8").name == "utf-8" else encoding
    try:
        with opener(path, "rt", encoding=codec, errors=errors, newline="") as stream:
            yield stream
    except UnicodeError:
        with opener(path, "rt", encoding=codec, errors="replace") as stream:
            line = _first_replacement(stream)
        raise NotText(f"{path}, line {line}: this is not {encoding or 'UTF-8'} text") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is truncated or is not a gzip file ({error})") from None


def _first_replacement(stream: IO[str]) -> int:
    """The first line on which a byte could not be decoded."""
    line = 1
    with contextlib.suppress(UnicodeError, EOFError, zlib.error):
        while block := stream.read(1 << 16):
            before, found, _ = block.partition("\ufffd")
            line += before.count("\n")
            if found:
                break
    return line


def read_text(path: Path) -> str:
    with open_text(path) as stream:
        return "\n".join(stream.read().splitlines()) + "\n"


def read_json(path: Path, encoding: str = "", errors: str = "strict", **options: Any) -> Any:
    """`options` go to `json.loads`."""
    with open_text(path, encoding, errors) as stream:
        text = stream.read(MAX_WHOLE_FILE + 1)
    if len(text) > MAX_WHOLE_FILE:
        raise UserError(f"{path} is over {MAX_WHOLE_FILE // 10**6} MB; save it as JSON Lines")
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: malformed JSON ({error.msg})") from None
    except RecursionError:
        raise UserError(f"{path}: malformed JSON (nested too deeply)") from None


@contextlib.contextmanager
def intact(path: Path, remedy: str = "train the run again in a new --workdir") -> Iterator[None]:
    """Around reading what gestalt itself has stored, where any failure means damage."""
    try:
        yield
    except (UserError, PermissionError):
        raise
    except Exception as error:  # each format's library has its own exceptions
        state = "damaged" if path.exists() else "missing"
        raise UserError(f"{path} is {state}; {remedy}") from error


@contextlib.contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Names the folder if its disk fills up. Libraries report that in many ways."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        there = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        said = re.search("No space left|quota exceeded", "".join(traceback.format_exception(error)))
        if said or shutil.disk_usage(there).free < 1 << 20:
            raise UserError(disk_is_full(folder)) from error
        raise


def disk_is_full(place: str | Path) -> str:
    return f"the disk that holds {place} is full; make room and repeat the command"


@contextlib.contextmanager
def draft_beside(path: Path, suffix: str = "") -> Iterator[Path]:
    """A hidden path in the same folder. Whatever is left there at the end is removed."""
    draft = path.with_name(f".{path.name[:50]}.{secrets.token_hex(6)}.draft{suffix}")
    OPEN_DRAFTS.add(draft)
    try:
        with writing_in(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
    finally:
        OPEN_DRAFTS.discard(draft)
        if draft.exists():
            draft.unlink()


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A path to write to. The file then appears at `path` whole, or not at all.

    This is for runs and the cache. What a user names is written by `outputs`.
    """
    if path.is_dir():
        raise UserError(f"{path} is a folder; name a file to write")
    with draft_beside(path) as draft:
        yield draft
        draft.replace(path)


def create_text(path: Path) -> IO[str]:
    return path.open("w", encoding="utf-8", errors="replace", newline="")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[str]]:
    """Writes a text file that appears whole or not at all."""
    with drafting(path) as draft, create_text(draft) as stream:
        yield stream


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_rows(stream: IO[str], rows: Iterable[Sequence[Any]], separator: str = ",") -> None:
    """Writes CSV in which no text can run as a spreadsheet formula."""
    csv.writer(stream, delimiter=separator).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )


def unescaped(cell: str) -> str:
    """The text that `write_rows` was given."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def content_hash(path: Path) -> str:
    """The file's SHA-256, or "" if it cannot be read. Whatever reads the file reports that."""
    if path.is_dir():  # a LaTeX project
        inside = map(content_hash, sorted(filter(Path.is_file, path.rglob("*.tex"))))
        return hashlib.sha256("".join(inside).encode()).hexdigest()
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def check_writable(folder: Path) -> None:
    """Refuses a folder that cannot be made or written in."""
    target = folder.resolve()
    existing = next(each for each in (target, *target.parents) if each.exists())
    try:
        with writing_in(folder):
            tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise UserError(f"nothing can be written in {folder} ({error.strerror})") from None
