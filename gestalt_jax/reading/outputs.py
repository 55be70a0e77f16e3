"""The one guard on what a command writes, applied before it does any work."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from gestalt_jax import files
from gestalt_jax.errors import UserError
from gestalt_jax.reading import tables

Kind = Literal["scores", "findings", "reading", "report", "picture", "vectors"]
_SOURCES = (".docx", ".tex", ".bib", ".bbl", ".sty", ".cls", ".zip", ".tar", ".tgz")
_PICTURES = (".pdf", ".png", ".jpg", ".jpeg")
_TEXTS = (".txt", ".md", ".markdown")
_OUR_STARTS: dict[Kind, re.Pattern[bytes]] = {
    "scores": re.compile(rb"(id[,\t](score|label)|rank|group)[,\t]"),
    "findings": re.compile(rb"id[,\t]check[,\t]severity"),
    "reading": re.compile(rb'\{"id": .{0,1000}"title": '),
    "report": re.compile(rb"(?i)<!doctype"),
}
_OUR_COLUMNS: dict[Kind, set[str]] = {
    "scores": {"error", "score"},
    "findings": {"severity", "quote"},
    "reading": {"error", "warning"},
}


def check(path: Path, inputs: Iterable[object], kind: Kind) -> None:
    """Refuses a path that cannot be written, or at which writing would destroy something.

    That is an input, a document, a table of papers, a part of a run, or another command's output.
    """
    suffix = path.suffix.lower()
    if suffix in _SOURCES or (suffix in _PICTURES and kind != "picture"):
        raise UserError(f"--out is {path}, but what is written is no {suffix} file; choose another")
    target = path.resolve()  # "new/../table.csv" does not exist as it is spelt
    if target.is_dir():
        raise UserError(f"{path} is a folder; name a file to write")
    files.check_writable(path.parent)
    if target.is_file() and (lost := _what_is_lost(target, _paths(inputs), kind)):
        raise UserError(f"writing {path} would destroy {lost}; choose another --out")


def keep_earlier(path: Path, fault: str) -> None:
    """For a command none of whose inputs could be used: error rows must not replace results."""
    if path.resolve().is_file() and path.resolve().stat().st_size:
        raise UserError(f"{fault}; {path} is left as it was")


def _paths(inputs: Iterable[object]) -> list[Path]:
    return [Path(each).expanduser() for each in inputs if each and isinstance(each, str | Path)]


def _what_is_lost(target: Path, inputs: list[Path], kind: Kind) -> str:
    suffix = target.suffix.lower()
    for each in filter(Path.exists, inputs):
        if target.samefile(each) or (suffix == ".json" and target.is_relative_to(each.resolve())):
            return "an input"
    with target.open("rb") as stream:
        start = stream.read(2000)
    if kind == "picture":  # a chart may be a PDF, and lie among a run's plots
        is_paper = start.startswith(b"%PDF-") and b"Matplotlib" not in target.read_bytes()
        return "a document" if is_paper else ""
    for folder in target.parents:
        if all((folder / name).is_file() for name in ("run.json", "config.json")):
            return f"an input: it is a file of the run {folder}"
    held = next((name for name, pattern in _OUR_STARTS.items() if pattern.match(start)), None)
    if start.startswith(b"%PDF-") or (start and suffix in _TEXTS and not held):
        return "a document"
    if not _is_own_sheet(target, start, held or kind) and _holds_papers(target, kind):
        return "a table of papers"
    if held not in (kind, None):
        return f"the {held} of another command"
    return "a table" if start and kind == "report" and not held and tables.is_table(target) else ""


def _is_own_sheet(target: Path, start: bytes, kind: Kind) -> bool:
    """By its header, on any sheet: a workbook of findings also has a sheet of papers' titles."""
    headers = [re.split("[,\t]", start.decode(errors="replace").partition("\n")[0].strip())]
    if target.suffix.lower() == ".xlsx":
        import python_calamine

        with contextlib.suppress(python_calamine.CalamineError):
            book = python_calamine.load_workbook(target)
            tops = (book.get_sheet_by_name(name).to_python(nrows=1) for name in book.sheet_names)
            headers = [list(map(str, row)) for top in tops for row in top]
    return kind in _OUR_COLUMNS and any(_OUR_COLUMNS[kind] <= set(each) for each in headers)


def _holds_papers(target: Path, kind: Kind) -> bool:
    """This command's own earlier output may hold titles too, but then it has `_OUR_COLUMNS`."""
    try:
        found = tables.survey(target)
    except UserError:  # in another encoding, say, which makes it no less a table
        try:
            return tables.is_table(target) and tables.has_header(target)
        except UserError:
            return False
    is_own = _OUR_COLUMNS.get(kind, {""}) <= set(found.header)
    return bool(set(found.fields) & set(tables.columns.CONTENT)) and not is_own
