"""What every format of table is read as, and its lines or JSON items within a limit of size."""

import dataclasses
import datetime
import decimal
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from gestalt_jax import files
from gestalt_jax.errors import UserError
from gestalt_jax.reading.tables.columns import Number

MAX_ROW = 5_000_000  # characters; a long thesis has 1 million
TOO_LONG = f"the row is over {MAX_ROW:,} characters long"
HEADER_WITHIN = 30  # rows
_MAX_SKIPPED = 50 * MAX_ROW
JsonItem = tuple[str, Any, str]  # its place, its value, and any fault


@dataclasses.dataclass(frozen=True)
class Record:
    place: str  # such as "line 3"
    header: Sequence[str] = ()
    values: Sequence[Any] = ()
    fault: str = ""
    doubt: str = ""  # why the row, though well formed, may not be what was meant
    passed_over: str = ""  # why this part of the file, such as another sheet, is not read


def lines(stream: IO[str], table: object) -> Iterator[str | None]:
    """Each line, or None for one that is too long, which is never held in memory."""
    while line := stream.readline(MAX_ROW + 1):
        if len(line) <= MAX_ROW:
            yield line
            continue
        skipped = 0
        while line and line[-1] not in "\r\n":
            line, skipped = stream.readline(MAX_ROW), skipped + MAX_ROW
            if skipped > _MAX_SKIPPED:
                raise UserError(f"{table} has a line of over {_MAX_SKIPPED:,} characters")
        yield None


def as_cell(value: Any) -> Any:
    """A typed cell as the text that it shows. A workbook may store the id 17 as 17.0."""
    if isinstance(value, datetime.timedelta):
        return str(value)
    if isinstance(value, bool) or not isinstance(value, int | float | decimal.Decimal):
        return value.isoformat() if isinstance(value, datetime.date | datetime.time) else value
    if not math.isfinite(value):
        return None
    return Number(int(value) if value == int(value) else value)


class JsonObject(dict[str, Any]):
    """Remembers its keys as written, since a dictionary keeps only the last of two equal ones."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


# Numbers stay text, so that the id 0906.5110 survives.
_OPTIONS: dict[str, Any] = {
    "parse_float": Number,
    "parse_int": Number,
    "parse_constant": lambda _: None,
    "object_pairs_hook": JsonObject,
}


def json_lines(path: Path, encoding: str = "") -> Iterator[JsonItem]:
    with files.open_text(path, encoding) as stream:
        numbered = enumerate(lines(stream, path), 1)
        yield from (_parsed(n, text) for n, text in numbered if text is None or text.strip())


def json_items(path: Path, encoding: str = "") -> Iterator[JsonItem]:
    """An array's items, the notes in OpenReview's answer, or one paper, as HotCRP exports it."""
    listed = json_members(files.read_json(path, encoding, **_OPTIONS))
    return ((f"item {number}", each, "") for number, each in enumerate(listed, 1))


def json_members(value: Any) -> list[Any]:
    listed = value.get("notes") if isinstance(value, dict) else value
    return listed if isinstance(listed, list) else [value]


def _parsed(number: int, text: str | None) -> JsonItem:
    place = f"line {number}"
    if text is None:
        return place, None, TOO_LONG
    try:
        return place, json.loads(text, **_OPTIONS), ""
    except (json.JSONDecodeError, RecursionError) as error:
        cause = getattr(error, "msg", "nested too deeply")
        hint = "; an array's file name must end in .json" * (text.strip() == "[")
        return place, None, f"malformed JSON ({cause}){hint}"
