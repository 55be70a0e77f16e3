"""Which reader a file needs."""

import importlib
from pathlib import Path

from gestalt_jax.errors import UserError
from gestalt_jax.reading.document import Document
from gestalt_jax.reading.latex import project
from gestalt_jax.reading.result import Reading

MAX_MEGABYTES = 5  # of a text file. A long thesis has 1.
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")  # of a ready sheet of pages
# Each module has a function `document`, and is imported when a file needs it.
_READERS = {
    ".pdf": "pdf.extraction",
    ".tex": "latex.reader",
    ".docx": "word",
    ".md": "markdown",
    ".markdown": "markdown",
    ".txt": "plain_text",
    ".json": "parsed",
}
_TEXT_FILES = (".tex", ".md", ".markdown", ".txt")


def is_document(path: Path) -> bool:
    return path.suffix.lower() in _READERS or project.is_archive(path)


def name_of(path: Path) -> str:
    """A paper's id: its file's name without the suffixes of its format."""
    if path.is_dir():
        return path.resolve().name
    return path.stem.removesuffix(".pdf").removesuffix(".tar")


def read(path: Path) -> Reading:
    return Reading.of(name_of(path), document(path))


def document(path: Path) -> Document:
    suffix = ".tex" if path.is_dir() or project.is_archive(path) else path.suffix.lower()
    suffix = suffix if suffix in _READERS else ".pdf"  # which a table may name without its suffix
    if path.suffix.lower() in _TEXT_FILES and path.stat().st_size > MAX_MEGABYTES << 20:
        raise UserError(f"{path} is over {MAX_MEGABYTES} MB, too long for one paper's text")
    return importlib.import_module(f"gestalt_jax.reading.{_READERS[suffix]}").document(path)
