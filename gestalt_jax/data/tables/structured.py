"""Tables whose every row names its columns: JSON Lines, JSON, OpenReview's notes, and Parquet."""

import functools
import glob
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gestalt_jax import files
from gestalt_jax.data import openreview_notes
from gestalt_jax.data.tables import records
from gestalt_jax.data.tables.cells import Number
from gestalt_jax.data.tables.columns import Layout
from gestalt_jax.data.tables.records import Record
from gestalt_jax.errors import UserError

_Item = tuple[str, Any, str]  # its place, its value, and any fault


class _Object(dict[str, Any]):
    """Remembers its keys as written, since a dictionary keeps only the last of two equal ones."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


# Numbers stay text, so that the id 0906.5110 survives.
_OPTIONS: dict[str, Any] = {
    "parse_float": Number,
    "parse_int": Number,
    "parse_constant": lambda _: None,
    "object_pairs_hook": _Object,
}


def read_json_lines(path: Path, layout: Layout) -> Iterator[Record]:
    with files.open_text(path, layout.encoding) as stream:
        lines = enumerate(records.lines(stream, path), 1)
        items = (_parsed(n, text) for n, text in lines if text is None or text.strip())
        yield from _records(items, layout, path)


def _parsed(number: int, text: str | None) -> _Item:
    place = f"line {number}"
    if text is None:
        return place, None, records.TOO_LONG
    try:
        return place, json.loads(text, **_OPTIONS), ""
    except (json.JSONDecodeError, RecursionError) as error:
        cause = getattr(error, "msg", "nested too deeply")
        hint = "; an array's file name must end in .json" * (text.strip() == "[")
        return place, None, f"malformed JSON ({cause}){hint}"


def read_json(path: Path, layout: Layout) -> Iterator[Record]:
    """An array of papers, OpenReview's answer, or one paper, as HotCRP exports a single one."""
    value = files.read_json(path, layout.encoding, **_OPTIONS)
    listed = value.get("notes") if isinstance(value, dict) else value
    listed = listed if isinstance(listed, list) else [value]
    return _records(((f"item {n}", each, "") for n, each in enumerate(listed, 1)), layout, path)


def _records(items: Iterator[_Item], layout: Layout, path: Path) -> Iterator[Record]:
    first = list(itertools.islice(items, 1))
    items = itertools.chain(first, items)
    if first and openreview_notes.is_note(first[0][1]) and "title" not in first[0][1]:
        yield from _notes(items, path)
        return
    repeated = functools.lru_cache(64)(layout.repeated)
    for place, value, fault in items:
        if isinstance(value, _Object):
            header, values = [key for key, _ in value.pairs], [each for _, each in value.pairs]
            yield Record(place, header, values, repeated(tuple(header)))
        else:
            yield Record(place, fault=fault or "expected one JSON object for each paper")


def _notes(items: Iterable[_Item], path: Path) -> Iterator[Record]:
    def checked(place: str, value: Any, fault: str) -> openreview_notes.Note:
        if not openreview_notes.is_note(value):  # it may have been a decision on another paper
            raise UserError(f"{path}, {place}: {fault or 'expected a note with id and content'}")
        return value

    try:
        found = list(openreview_notes.submissions(itertools.starmap(checked, items)))
    except (AttributeError, TypeError):
        raise UserError(f"{path} has notes of another shape than OpenReview gives them") from None
    for note, paper, status in found:
        cells: dict[str, Any] = {"id": paper.id, "number": note.get("number")}
        # The note's pdf is an address on the site, and no file here.
        cells |= {key: openreview_notes.value(note, key) for key in note["content"] if key != "pdf"}
        if status != "undecided" or "decision" not in cells:
            cells["decision"] = status
        cells |= {"abstract": paper.abstract, "rating": records.as_cell(paper.rating)}
        yield Record(f"note {paper.id}", list(cells), list(cells.values()))


def read_parquet(path: Path, layout: Layout) -> Iterator[Record]:
    import duckdb

    pattern = glob.escape(str(path.absolute()))  # DuckDB takes a name as a glob
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            query = "SELECT COLUMNS(*)::VARCHAR FROM read_parquet(?, hive_partitioning = false)"
            kinds = database.execute("DESCRIBE " + query.replace("::VARCHAR", ""), [pattern])
            header, types = zip(*(row[:2] for row in kinds.fetchall()), strict=True)
            numeric = [bool(re.match("FLOAT|DOUBLE|DECIMAL", each)) for each in types]
            result = database.execute(query, [pattern])
            for number, row in enumerate(iter(result.fetchone, None), 1):
                values = [
                    records.as_cell(float(cell)) if is_number and cell else cell
                    for cell, is_number in zip(row, numeric, strict=True)
                ]
                yield Record(f"row {number}", header, values)
    except duckdb.Error as error:
        raise UserError(
            f"{path} is not a whole Parquet file ({str(error).splitlines()[0]})"
        ) from None
