"""Whatever a user hands over, as a stream of papers."""

import contextlib
import dataclasses
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from gestalt_jax import files, workers
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import completion, folders, formats, parsed, tables
from gestalt_jax.reading.result import Reading

Input = str | Path | Paper
Found = tuple[str, Reading | Unreadable]  # with the file that it came from
_KINDS = "a PDF, a table, parsed JSON, a LaTeX project, or a .tex, .docx, .md or .txt file"
_log = logging.getLogger(__name__)


def read(
    *given: Input,
    columns: Mapping[str, str] | None = None,
    encoding: str = "",
    pdfs: str | Path = "",
) -> Iterator[Reading | Unreadable]:
    """Every paper in these files and folders, in order, with its file's text and structure."""
    for block in unopened(given, tables.TableLayout(columns or {}, encoding, str(pdfs))):
        yield from completion.completed([found for _, found in block], every_pdf=True)


def unopened(
    given: Iterable[Input], layout: tables.TableLayout = tables.PLAIN, others: Sequence[str] = ()
) -> Iterator[list[Found]]:
    """A few papers at a time, with their files not yet opened. A table must have the `others`."""
    return workers.blocks(
        found
        for each in given
        for found in (
            [("", Reading(each))]
            if isinstance(each, Paper)
            else _walk(Path(each).expanduser(), layout, others)
        )
    )


def as_reading(row: tables.Row) -> Reading:
    paper = row.paper
    untitled = paper.has_text and not paper.title and bool(paper.abstract or not paper.source)
    return Reading(paper, doubts=("It has no title.",) * untitled, cells=row.cells)


def _walk(path: Path, layout: tables.TableLayout, others: Sequence[str]) -> Iterator[Found]:
    inside = folders.papers(path) if path.is_dir() else [path]
    if not inside:
        yield str(path), Unreadable(path.name, "the folder holds no PDF or other document")
    for each in inside:
        yield from ((str(each), found) for found in _file(each, layout, others))


def _file(
    path: Path, layout: tables.TableLayout, others: Sequence[str]
) -> Iterator[Reading | Unreadable]:
    name, suffix = formats.name_of(path), "" if path.is_dir() else path.suffix.lower()
    try:
        found = _single_paper(path, name, suffix, layout)
    except Exception as error:
        found = Unreadable(name, _reason(path, error))
    if found:
        yield found
        return
    try:
        survey = tables.survey(path, layout, others=others)
    except Exception as error:
        yield Unreadable(name, _reason(path, error), whole_table=True)
        return
    for column in others:
        if tables.columns.key(column) not in ("id", *tables.columns.CONTENT):
            tables.columns.require(column, survey.header, path)
    report(survey.notes)
    for row in tables.rows(path, labels=False, layout=layout):
        yield row if isinstance(row, Unreadable) else as_reading(row)


def _reason(path: Path, error: Exception) -> str:
    """Whatever one file raises costs only that file."""
    is_explained = isinstance(error, UserError | OSError)
    return str(error) if is_explained else f"{path} could not be read ({type(error).__name__})"


def report(notes: Iterable[str]) -> None:
    for note in notes:
        _log.log(logging.WARNING if note.startswith("Warning") else logging.INFO, "%s", note)


def _is_array(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as stream:
        return bool(re.match(rb'[^"{]*(\[\W*?\{|\{\s*"notes")', stream.read(200)))
    return False


def _single_paper(
    path: Path, name: str, suffix: str, layout: tables.TableLayout
) -> Reading | Unreadable | None:
    """None if the file is a table."""
    if not path.exists():
        is_table = tables.is_table(path) and suffix not in (".json", ".txt")
        return Unreadable(name, f"{path} does not exist", whole_table=is_table)
    if suffix == ".json" and not _is_array(path):
        record = files.read_json(path, layout.encoding)
        if document := parsed.document_of(record, path.name):
            found = Reading.of(name, document)
            paper = dataclasses.replace(found.paper, file=str(path.absolute()))
            return dataclasses.replace(found, paper=paper)
        if isinstance(record, dict) and (
            {"notes", "content"} & set(record)
            or {"title", "abstract"} & set(layout.resolve(record))
        ):
            return None
        return Unreadable(name, f"{path} is neither a table, Science Parse nor doc2json output")
    if suffix in (".pdf", *formats.IMAGE_SUFFIXES):
        return Reading(Paper(name, pdf=str(path.absolute())))
    is_table = suffix == ".json" or (suffix == ".txt" and tables.has_header(path, layout))
    if path.is_dir() or (formats.is_document(path) and not is_table):
        return Reading(Paper(name, file=str(path.absolute())))
    return None if tables.is_table(path) else Unreadable(name, f"{path} is not {_KINDS}")
