"""Whatever a user hands over, as a stream of papers.

`unopened` lists them, each with an id of its own, and `completed` fills them in from their files.
"""

import collections
import contextlib
import dataclasses
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from gestalt_jax import files, workers
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import file_cache, formats, isolation, parsed, tables
from gestalt_jax.reading.document import Doubt
from gestalt_jax.reading.result import Reading, Unread

Input = str | Path | Paper
Others = Sequence[str] | None  # further columns that are used, or None for whichever there are
_KINDS = "a PDF, a table, parsed JSON, a LaTeX project, or a .tex, .docx, .md or .txt file"


def read(
    *given: Input,
    columns: Mapping[str, str] | None = None,
    encoding: str = "",
    pdfs: str | Path = "",
) -> Iterator[Reading | Unreadable]:
    """Every paper in these files and folders, in order, with its labels and its file's text."""
    for block in unopened(given, tables.TableLayout(columns or {}, encoding, str(pdfs)), None):
        yield from map(_for_training, block, completed(block, every_pdf=True))


def _for_training(given: Reading | Unreadable, found: Reading | Unreadable) -> Reading | Unreadable:
    """Its `paper` trains as its row would, even if the file gave the text or could not be read."""
    if isinstance(found, Unreadable):
        return Unread(**vars(found), listed=given.paper if isinstance(given, Reading) else None)
    if not found.cells:
        return found
    cells = (tables.cell_text(found.cells.get(part)) for part in tables.TEXT_COLUMNS)
    return dataclasses.replace(found, paper=found.paper.stating(*cells))


def unopened(
    given: Iterable[Input], layout: tables.TableLayout = tables.PLAIN, others: Others = ()
) -> Iterator[list[Reading | Unreadable]]:
    """A few papers at a time, with their files not yet opened. A table must have the `others`."""
    return workers.blocks(_with_own_ids(given, layout, others))


def as_reading(row: tables.Row) -> Reading:
    paper = tables.labelled(row)
    untitled = paper.has_text and not paper.title and bool(paper.abstract or not paper.source)
    return Reading(paper, doubts=(Doubt("It has no title.", "title"),) * untitled, cells=row.cells)


def _with_own_ids(
    given: Iterable[Input], layout: tables.TableLayout, others: Others
) -> Iterator[Reading | Unreadable]:
    """Every table is surveyed first, since an id that is made up must not be a later paper's."""
    listed = [each for one in given for each in _listed(one)]
    paths = [each for each in listed if isinstance(each, Path)]
    surveys = {path: _survey(path, layout, others) for path in paths if _is_table(path, layout)}
    stated = {each.id for each in listed if not isinstance(each, Path)}
    stated.update(*(each.ids for each in surveys.values() if isinstance(each, tables.Survey)))
    names = _file_ids((path for path in paths if path not in surveys), stated)
    unique = UniqueIds(stated, names.values())
    for each in listed:
        if not isinstance(each, Path):
            yield _renamed(each, unique.own(each.id))
            continue
        name = names.get(each) or formats.name_of(each)
        for found in _file(each, name, surveys.get(each), layout, others):
            own = unique.own(found.id, is_stated=bool(found.cells.get("id")))
            yield dataclasses.replace(_renamed(found, own), origin=str(each))


def _renamed(found: Reading | Unreadable, name: str) -> Reading | Unreadable:
    if found.id == name:
        return found
    if isinstance(found, Unreadable):
        return dataclasses.replace(found, id=name)
    return dataclasses.replace(found, paper=dataclasses.replace(found.paper, id=name))


def _listed(given: Input) -> Sequence[Path | Reading | Unreadable]:
    if isinstance(given, Paper):
        return [Reading(given)]
    path = files.located(given)
    empty = Unreadable(path.name, "the folder holds no PDF or other document", origin=str(path))
    return formats.papers_in(path) or [empty] if path.is_dir() else [path]


def _is_table(path: Path, layout: tables.TableLayout) -> bool:
    """As far as its start tells. A JSON object may turn out to be one too."""
    suffix = path.suffix.lower()
    with contextlib.suppress(OSError, UserError):  # whatever reads the file reports that
        if suffix == ".txt":
            return tables.has_header(path, layout)
        return _is_array(path) if suffix == ".json" else path.is_file() and tables.is_table(path)
    return False


def _survey(path: Path, layout: tables.TableLayout, others: Others) -> tables.Survey | Unreadable:
    try:
        return tables.survey(path, layout, others=others)
    except Exception as error:
        return Unreadable(formats.name_of(path), _reason(path, error), whole_table=True)


def _file(
    path: Path,
    name: str,
    survey: tables.Survey | Unreadable | None,
    layout: tables.TableLayout,
    others: Others,
) -> Iterator[Reading | Unreadable]:
    try:
        found = survey or _single_paper(path, name, layout) or _survey(path, layout, others)
    except Exception as error:
        found = Unreadable(name, _reason(path, error))
    if not isinstance(found, tables.Survey):
        yield found
        return
    for column in others or ():
        if tables.columns.key(column) not in ("id", *tables.columns.CONTENT):
            tables.columns.require(column, found.header, path)
    found.log()
    for row in tables.rows(path, layout):
        yield row if isinstance(row, Unreadable) else as_reading(row)


def _reason(path: Path, error: Exception) -> str:
    """Whatever one file raises costs only that file."""
    is_explained = isinstance(error, UserError | OSError)
    return str(error) if is_explained else f"{path} could not be read ({type(error).__name__})"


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


def with_text(papers: Sequence[Paper]) -> list[Paper | Unreadable]:
    found = completed(list(map(Reading, papers)))
    return [each.paper if isinstance(each, Reading) else each for each in found]


def completed(
    given: Sequence[Reading | Unreadable], *, every_pdf: bool = False, unless_body: bool = False
) -> list[Reading | Unreadable]:
    """With what their files hold. A paper's own text wins, so by default its file is not opened."""
    wanted = {
        index: each
        for index, each in enumerate(given)
        if isinstance(each, Reading) and is_unopened(each)
        if (every_pdf and not (unless_body and each.paper.body)) or not _has_text(each.paper)
    }
    found = read_files([each.paper for each in wanted.values()])
    filled = dict(zip(wanted, map(merged, wanted.values(), found), strict=True))
    return [filled.get(index, each) for index, each in enumerate(given)]


def is_unopened(given: Reading | Unreadable) -> bool:
    """Whether it has a file, which nobody has tried to read yet."""
    if isinstance(given, Unreadable):
        return False
    return bool(given.paper.source) and not given.document and not given.fault


def read_files(papers: Sequence[Paper]) -> list[Reading | Unreadable]:
    return isolation.map_files(file_cache.read, papers)


def merged(given: Reading, found: Reading | Unreadable) -> Reading | Unreadable:
    """The paper as it was given, with what was `found` in its file."""
    paper = given.paper
    if isinstance(found, Unreadable):
        if _has_text(paper):
            doubt = Doubt(f"Its {isolation.kind_of_file(paper)} was not read: {found.reason}.")
            return dataclasses.replace(given, doubts=(*given.doubts, doubt), fault=found)
        cells = {**given.cells, **({"pdf": Path(paper.pdf)} if paper.pdf else {})}
        return dataclasses.replace(found, cells=cells, origin=given.origin)
    found = dataclasses.replace(found, cells=given.cells, origin=given.origin)
    if _has_text(paper):
        return dataclasses.replace(found, paper=paper, doubts=given.doubts)
    title, abstract, body = paper.title or found.paper.title, found.paper.abstract, found.paper.body
    filled = dataclasses.replace(paper, title=title, abstract=abstract, body=body)
    doubts = tuple(each for each in found.doubts if not (paper.title and each.about == "title"))
    return dataclasses.replace(found, paper=filled, doubts=doubts)


def _has_text(paper: Paper) -> bool:
    return bool(paper.abstract or paper.body)


class UniqueIds:
    """`stated` are all the ids that the user gave, even those still to come."""

    def __init__(self, stated: Iterable[str], of_files: Iterable[str] = ()) -> None:
        self._stated = set(stated)
        self._reserved = self._stated | set(of_files)
        self._used: set[str] = set()
        self._repeats = collections.Counter[str]()

    def own(self, wanted: str, *, is_stated: bool = True) -> str:
        """The first paper to state an id keeps it. Another gets -2, or the next that is free."""
        name = wanted
        if name in self._used or (not is_stated and name in self._stated):
            while name in self._used or name in self._reserved:
                self._repeats[wanted] += 1
                name = f"{wanted}-{self._repeats[wanted] + 1}"
        self._used.add(name)
        return name


def _file_ids(paths: Iterable[Path], stated: Collection[str]) -> dict[Path, str]:
    """Each file's name without its suffix, or as much more of its path as tells it apart."""
    namesakes = collections.defaultdict(list)
    for path in paths:
        namesakes[formats.name_of(path)].append(path)
    found: dict[Path, str] = {}
    for name, group in namesakes.items():
        whole = [Path(os.path.abspath(path)) for path in group]  # noqa: PTH100, as links have names
        distinct = (
            names
            for names in _spellings(name, whole)
            if len(set(names)) == len(set(whole)) and not any(each in stated for each in names)
        )
        found |= dict(zip(group, next(distinct, itertools.repeat(name)), strict=False))
    return found


def _spellings(name: str, paths: Sequence[Path]) -> Iterator[list[str]]:
    """As in paper, paper.md, a/paper and a/paper.md."""
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        tails = [Path(*path.parts[-depth:]) for path in paths]
        yield [(tail.parent / name).as_posix() for tail in tails]
        yield [tail.as_posix() for tail in tails]
