"""Whatever a user hands over, as a stream of papers."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from gestalt_jax.data import documents, parsed, tables
from gestalt_jax.data.paper import Paper
from gestalt_jax.data.pdf import extraction
from gestalt_jax.data.pdf.pages import IMAGE_SUFFIXES
from gestalt_jax.data.reading import Reading
from gestalt_jax.data.store import examples
from gestalt_jax.errors import Unreadable, UserError

Input = str | Path | Paper
Found = tuple[str, Reading | Unreadable]  # with the file that it came from
_KINDS = "a PDF, a table, parsed JSON, or a .tex, .docx, .md or .txt file"


def read(*given: Input) -> Iterator[Reading | Unreadable]:
    """Every paper in these files and folders, in order, with the text and structure of its PDF."""
    for block in blocks(given):
        yield from extraction.completed([found for _, found in block], every_pdf=True)


def blocks(given: Iterable[Input]) -> Iterator[list[Found]]:
    """A few papers at a time. Their PDFs have not yet been opened."""
    return examples.blocks(
        found
        for each in given
        for found in (
            [("", Reading(each))] if isinstance(each, Paper) else _walk(Path(each).expanduser())
        )
    )


def papers(path: Path) -> Iterator[tuple[Path, Paper | Unreadable]]:
    """Each paper with the file that it came from."""
    for source, found in _walk(path):
        yield Path(source), found.paper if isinstance(found, Reading) else found


def _walk(path: Path) -> Iterator[Found]:
    """A folder gives its PDF and JSON files. Its text files are more often notes than papers."""
    if not path.is_dir():
        yield from ((str(path), found) for found in _file(path))
        return
    inside = [file for file in sorted(path.rglob("[!.]*")) if not file.is_dir()]
    wanted = [file for file in inside if file.suffix.lower() in (".pdf", ".json")]
    if not wanted:
        yield str(path), Unreadable(path.name, "the folder holds no PDF or JSON file")
    elif len(wanted) < len(inside):
        message = "%s: passed over %d files that are neither PDF nor JSON"
        logging.getLogger(__name__).warning(message, path, len(inside) - len(wanted))
    for file in wanted:
        yield from _walk(file)


def _file(path: Path) -> Iterator[Reading | Unreadable]:
    name, suffix = path.stem.removesuffix(".pdf"), path.suffix.lower()
    try:
        if not path.exists():
            yield Unreadable(name, f"{path} does not exist")
        elif suffix == ".json":
            yield Reading(parsed.read(path, name))
        elif suffix in documents.FORMATS and not (suffix == ".txt" and tables.has_header(path)):
            yield documents.read(path)
        elif tables.is_table(path):
            empty = True
            for row in tables.rows(path, labels=False):
                empty = False
                yield row if isinstance(row, Unreadable) else Reading(row.paper, cells=row.cells)
            if empty:
                yield Unreadable(name, f"{path} has no rows")
        elif suffix in (".pdf", *IMAGE_SUFFIXES):
            yield Reading(Paper(name, pdf=str(path.absolute())))
        else:
            yield Unreadable(name, f"{path} is not {_KINDS}")
    except (UserError, OSError) as error:
        yield Unreadable(name, str(error))
