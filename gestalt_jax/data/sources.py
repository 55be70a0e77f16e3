"""Whatever a user hands over for scoring, as a stream of `Paper`s."""

import logging
from collections.abc import Iterator
from pathlib import Path

from gestalt_jax.data import parsed, tables
from gestalt_jax.data.paper import Paper
from gestalt_jax.data.pdf.pages import IMAGE_SUFFIXES
from gestalt_jax.errors import Unreadable, UserError


def papers(path: Path) -> Iterator[tuple[Path, Paper | Unreadable]]:
    """Each paper with the file that it came from. A folder gives its PDF and JSON files."""
    if not path.is_dir():
        yield from ((path, paper) for paper in _file(path))
        return
    inside = [file for file in sorted(path.rglob("[!.]*")) if not file.is_dir()]
    wanted = [file for file in inside if file.suffix.lower() in (".pdf", ".json")]
    if not wanted:
        yield path, Unreadable(path.name, "the folder holds no PDF or JSON file")
    elif len(wanted) < len(inside):
        message = "%s: passed over %d files that are neither PDF nor JSON"
        logging.getLogger(__name__).warning(message, path, len(inside) - len(wanted))
    for file in wanted:
        yield from papers(file)


def _file(path: Path) -> Iterator[Paper | Unreadable]:
    name, suffix = path.stem.removesuffix(".pdf"), path.suffix.lower()
    try:
        if not path.exists():
            yield Unreadable(name, f"{path} does not exist")
        elif suffix == ".json":
            yield parsed.read(path, name)
        elif tables.is_table(path):
            empty = True
            for row in tables.rows(path, labels=False):
                empty = False
                yield row if isinstance(row, Unreadable) else row.paper
            if empty:
                yield Unreadable(name, f"{path} has no rows")
        elif suffix in (".pdf", *IMAGE_SUFFIXES):
            yield Paper(name, pdf=str(path.absolute()))
        else:
            yield Unreadable(name, f"{path} is not a .pdf, .json, .csv, .tsv or .jsonl file")
    except (UserError, OSError) as error:
        yield Unreadable(name, str(error))
