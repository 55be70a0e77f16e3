"""GloVe vectors (Pennington et al., 2014), from the hub or a file in Stanford's format."""

import contextlib
import io
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

import numpy as np

from gestalt_jax import files
from gestalt_jax.data import download
from gestalt_jax.errors import UserError

_HUB_WIDTHS = (50, 100, 200, 300)


def locate(source: str, width: int) -> Path:
    """The file that `data.glove` names, once its first vector has the right width."""
    if source != "hub":
        path = files.existing(source, "the GloVe file")
    elif width in _HUB_WIDTHS:
        remedy = "set --config.data.glove to a file or to none"
        path = download.from_hub("stanfordnlp/glove", ["glove.6B.zip"], remedy)
    else:
        raise UserError(
            f"GloVe is 50, 100, 200 or 300 wide, but model.embedding_size is {width}; "
            "change it, or set --config.data.glove=none"
        )
    if next(_entries(path, width), None) is None:
        raise UserError(f"the GloVe file {path} is empty")
    return path


def vectors(path: Path, rows: Mapping[str, int], width: int) -> dict[int, np.ndarray]:
    """The vector for each embedding row whose word GloVe has."""
    found = {}
    for line, word, values in _entries(path, width):
        # The largest GloVe file also has "words" with spaces in them, such as ". . .".
        if word in rows and len(values.split()) <= width:
            try:
                found[rows[word]] = np.array(values.split(), np.float32).reshape(width)
            except ValueError:
                raise UserError(f"{path}, line {line}: expected {width} numbers") from None
    return found


def _entries(path: Path, width: int) -> Iterator[tuple[int, str, str]]:
    checked = False
    with _open(path, width) as stream:
        for line, content in enumerate(stream, 1):
            word, *rest = content.split(maxsplit=1) or [""]
            if not rest or (line == 1 and word.isdigit() and rest[0].strip().isdigit()):
                continue  # a blank line, or word2vec's header
            if not checked and len(rest[0].split()) != width:
                raise UserError(
                    f"the GloVe vectors in {path} are {len(rest[0].split())} wide, "
                    f"but model.embedding_size is {width}"
                )
            checked = True
            yield line, word, rest[0]


@contextlib.contextmanager
def _open(path: Path, width: int) -> Iterator[IO[str]]:
    if not zipfile.is_zipfile(path):
        with files.open_text(path) as stream:
            yield stream
        return
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(f".{width}d.txt")]
        if not names:
            raise UserError(f"{path} has no GloVe vectors of model.embedding_size {width}")
        yield io.TextIOWrapper(archive.open(names[0]), encoding="utf-8")
