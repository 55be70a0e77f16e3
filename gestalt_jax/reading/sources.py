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
from gestalt_jax.reading import completion, folders, formats, ids, parsed, tables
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
    return workers.blocks(_with_own_ids(given, layout, others))


def as_reading(row: tables.Row) -> Reading:
    paper = row.paper
    untitled = paper.has_text and not paper.title and bool(paper.abstract or not paper.source)
    return Reading(paper, doubts=("It has no title.",) * untitled, cells=row.cells)


def _with_own_ids(
    given: Iterable[Input], layout: tables.TableLayout, others: Sequence[str]
) -> Iterator[Found]:
    """Every table is surveyed first, since an id that is made up must not be a later paper's."""
    listed = [each for one in given for each in _listed(one)]
    paths = [each for each in listed if isinstance(each, Path)]
    surveys = {path: _survey(path, layout, others) for path in paths if _is_table(path, layout)}
    stated = {_id(each[1]) for each in listed if not isinstance(each, Path)}
    stated.update(*(each.ids for each in surveys.values() if isinstance(each, tables.Survey)))
    names = ids.of_files((path for path in paths if path not in surveys), stated)
    unique = ids.Ids(stated, names.values())
    for each in listed:
        if not isinstance(each, Path):
            yield each[0], _renamed(each[1], unique.own(_id(each[1])))
            continue
        name = names.get(each) or formats.name_of(each)
        for found in _file(each, name, surveys.get(each), layout, others):
            own = unique.own(_id(found), is_stated=bool(found.cells.get("id")))
            yield str(each), _renamed(found, own)


def _id(found: Reading | Unreadable) -> str:
    return found.id if isinstance(found, Unreadable) else found.paper.id


def _renamed(found: Reading | Unreadable, name: str) -> Reading | Unreadable:
    if _id(found) == name:
        return found
    if isinstance(found, Unreadable):
        return dataclasses.replace(found, id=name)
    return dataclasses.replace(found, paper=dataclasses.replace(found.paper, id=name))


def _listed(given: Input) -> Sequence[Path | Found]:
    if isinstance(given, Paper):
        return [("", Reading(given))]
    path = Path(given).expanduser()
    empty = str(path), Unreadable(path.name, "the folder holds no PDF or other document")
    return folders.papers(path) or [empty] if path.is_dir() else [path]


def _is_table(path: Path, layout: tables.TableLayout) -> bool:
    """As far as its start tells. A JSON object may turn out to be one too."""
    suffix = path.suffix.lower()
    with contextlib.suppress(OSError, UserError):  # whatever reads the file reports that
        if suffix == ".txt":
            return tables.has_header(path, layout)
        return _is_array(path) if suffix == ".json" else path.is_file() and tables.is_table(path)
    return False


def _survey(
    path: Path, layout: tables.TableLayout, others: Sequence[str]
) -> tables.Survey | Unreadable:
    try:
        return tables.survey(path, layout, others=others)
    except Exception as error:
        return Unreadable(formats.name_of(path), _reason(path, error), whole_table=True)


def _file(
    path: Path,
    name: str,
    survey: tables.Survey | Unreadable | None,
    layout: tables.TableLayout,
    others: Sequence[str],
) -> Iterator[Reading | Unreadable]:
    try:
        found = survey or _single_paper(path, name, layout) or _survey(path, layout, others)
    except Exception as error:
        found = Unreadable(name, _reason(path, error))
    if not isinstance(found, tables.Survey):
        yield found
        return
    for column in others:
        if tables.columns.key(column) not in ("id", *tables.columns.CONTENT):
            tables.columns.require(column, found.header, path)
    report(found.notes)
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


def _single_paper(path: Path, name: str, layout: tables.TableLayout) -> Reading | Unreadable | None:
    """None if the file is a table."""
    suffix = "" if path.is_dir() else path.suffix.lower()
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
