"""A user's table (CSV, TSV or JSON Lines, gzipped or not) as `Paper`s."""

import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from gestalt_jax import files
from gestalt_jax.data.paper import Paper
from gestalt_jax.errors import Unreadable, UserError

TEXT_COLUMNS = ("title", "abstract", "body")
COLUMNS = ("id", *TEXT_COLUMNS, "pdf", "accepted", "citations", "split")
_DELIMITED, _JSON_LINES = (".csv", ".tsv", ".txt"), (".jsonl", ".ndjson")
_HEADER_WITHIN = 30
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_ACCEPTED = re.compile(
    r"true|t|yes|y|1([.,]0+)?|oral|poster|spotlight|accept(ed)?"
    r"|accept(ed)?[\s:(_-]+(as )?\(?(poster|oral|spotlight|talk|notable)\b.*"
)
_REJECTED = re.compile(r"false|f|no|n|0([.,]0+)?|not accepted|(desk.?)?reject(ed)?( ?\(.*\))?")
_COUNT = re.compile(r"(\d{1,12}|[1-9]\d{0,2}(?:[,\s'’]\d{3}){1,3})(?:[.,]00?)?")
_RATING = re.compile(r"([-+−]?\d{1,3}(?:[.,]\d+)?)(?:\s*:\s*[a-z].*)?")  # also "6: weak accept"
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class Row:
    paper: Paper
    split: str | None
    cells: Mapping[str, Any] = field(default_factory=dict, compare=False)  # as they were read


def is_table(path: Path) -> bool:
    return _format(path) in (*_DELIMITED, *_JSON_LINES)


def has_header(path: Path) -> bool:
    """Tells a table in a .txt file from a paper, which may have a line that says "Abstract"."""
    with files.open_text(path) as stream:
        top = [line.strip() for line in itertools.islice(stream, _HEADER_WITHIN) if line.strip()]
    for line in top:
        cells = [_column(cell).strip('"') for cell in re.split(r"[,\t;|]", line)]
        if sum(cell in COLUMNS for cell in cells) >= (1 if "\t" in line and len(line) < 500 else 2):
            return True
    return bool(top) and top[0] in COLUMNS


def read(path: Path, *, ratings: bool = False, cohort: str = "") -> Iterator[Row]:
    """Every row with its labels. The first faulty one stops the reading."""
    for row in rows(path, labels=True, ratings=ratings, cohort=cohort):
        if isinstance(row, Unreadable):
            raise UserError(row.reason)
        yield row


def rows(
    path: Path, *, labels: bool, ratings: bool = False, cohort: str = ""
) -> Iterator[Row | Unreadable]:
    """Every row, or what is wrong with it. A row without an id takes its PDF's name or number.

    The `rating` column, and the column that `cohort` names, are read only on request. Otherwise a
    table that has other things under those names would be refused for no reason.
    """
    if not path.is_file() or not is_table(path):
        raise UserError(f"{path} is not a table: expected a .csv, .tsv or .jsonl file, or its .gz")
    with files.open_text(path) as stream:
        records = _json_lines(stream) if _format(path) in _JSON_LINES else _delimited(stream, path)
        for number, (line, cells, fault) in enumerate(records, 1):
            names = (cells.get("id"), cells.get("pdf"), f"row-{number}")
            paper_id = next(name for name in names if isinstance(name, str) and name.strip())
            try:
                if fault:
                    raise ValueError(fault)
                row = _row(paper_id, cells, path.parent, labels)
                rating = _rating(_text(cells, "rating").lower()) if ratings else None
                group = _cohort(_text(cells, _column(cohort))) if cohort else ""
                yield Row(replace(row.paper, rating=rating, cohort=group), row.split, cells)
            except ValueError as error:
                yield Unreadable(paper_id, f"{path}, line {line}: {error}")


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _column(name: str) -> str:
    return name.strip().lower()


def _repeated(names: Iterable[str]) -> str:
    known = [name for name in map(_column, names) if name in COLUMNS]
    return next((f"'{name}' appears twice" for name in known if known.count(name) > 1), "")


_Record = tuple[int, dict[str, Any], str]  # line, cells by column, fault


def _json_lines(stream: IO[str]) -> Iterator[_Record]:
    for line, text in enumerate(stream, 1):
        if not text.strip():
            continue
        try:  # numbers stay text, so that the id 0906.5110 survives
            record = json.loads(text, parse_float=str, parse_int=str, parse_constant=lambda _: None)
        except (json.JSONDecodeError, RecursionError) as error:
            yield line, {}, f"malformed JSON ({getattr(error, 'msg', 'nested too deeply')})"
            continue
        if isinstance(record, dict):
            yield line, {_column(key): value for key, value in record.items()}, _repeated(record)
        else:
            yield line, {}, "expected one JSON object on each line"


def _delimited(stream: IO[str], path: Path) -> Iterator[_Record]:
    csv.field_size_limit(2**31 - 1)
    top = list(itertools.islice(stream, _HEADER_WITHIN))
    start, delimiter = _find_header(top, path)
    lines = itertools.chain(top[start:], stream)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        line = start + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield line, {}, f"a quotation mark is unbalanced ({error})"
            continue
        names = [_column(cell) for cell in cells]
        if not header:
            header = names
            if fault := _repeated(header):
                raise UserError(f"{path}, line {line}: the column {fault}")
        elif any(names) and names != header:
            width = max(index for index, name in enumerate(header, 1) if name)
            fault = f"{len(cells)} cells under {len(header)} columns; is a cell missing its quotes?"
            fits = len(cells) >= width and not any(names[len(header) :])
            yield line, dict(zip(header, cells, strict=False)), "" if fits else fault


def _find_header(lines: list[str], path: Path) -> tuple[int, str]:
    """The first line, and the separator, that name the most known columns."""

    def known_columns(candidate: tuple[int, str]) -> int:
        cells = lines[candidate[0]].split(candidate[1])
        return len({_column(cell).strip('"').strip() for cell in cells} & set(COLUMNS))

    best = max(itertools.product(range(len(lines)), ",\t;|"), key=known_columns, default=None)
    if best is None or not known_columns(best):
        raise UserError(f"{path} has no header that names any of {', '.join(COLUMNS)}")
    return best


def _row(paper_id: str, cells: dict[str, Any], folder: Path, labels: bool) -> Row:
    title, abstract, body = (_text(cells, column) for column in TEXT_COLUMNS)
    pdf = _text(cells, "pdf").replace("\\", "/")
    pdf = pdf and str((folder / pdf).absolute())
    if not labels:
        return Row(Paper(paper_id, title, abstract, body, pdf), None)
    accepted, citations, split = (
        None if (word := _text(cells, column).lower()) in _MISSING else parse(word)
        for column, parse in (("accepted", _decision), ("citations", _count), ("split", _split))
    )
    return Row(Paper(paper_id, title, abstract, body, pdf, accepted, citations), split)


def _text(cells: dict[str, Any], column: str) -> str:
    value = cells.get(column)
    if isinstance(value, dict | list):
        raise ValueError(f"'{column}' must be one value, not a list or an object")
    return "" if value is None else re.sub(r"\r\n?", "\n", str(value)).strip()


def _decision(word: str) -> Any:
    if not (_ACCEPTED.fullmatch(word) or _REJECTED.fullmatch(word)):
        raise ValueError(f"'accepted' is '{word[:40]}'; write true or false, or leave it empty")
    return bool(_ACCEPTED.fullmatch(word))


def _count(word: str) -> Any:
    if re.fullmatch(r"\d(\.\d+)?e\+?0?\d", word) and float(word).is_integer():
        return int(float(word))
    if not (match := _COUNT.fullmatch(word)):
        raise ValueError(f"'citations' is '{word[:40]}'; write a whole number, such as 1234")
    return int(re.sub(r"\D", "", match[1]))


def _rating(word: str) -> float | None:
    if word in _MISSING:
        return None
    if not (match := _RATING.fullmatch(word)):
        raise ValueError(f"'rating' is '{word[:40]}'; write the mean review score, such as 5.25")
    return float(match[1].replace(",", ".").replace("−", "-"))


def _cohort(name: str) -> str:
    """A spreadsheet may save the year 2020 as 2020.0."""
    return "" if name.lower() in _MISSING else re.sub(r"(?<=\d)\.0$", "", " ".join(name.split()))


def _split(word: str) -> Any:
    if word not in _SPLIT_NAMES:
        raise ValueError(f"'split' is '{word[:40]}'; write train, validation or test")
    return _SPLIT_NAMES[word]
