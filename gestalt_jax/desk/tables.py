"""Rows as a table: as text, Markdown or LaTeX, or in the format that a file's name asks for."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import tabulate

from gestalt_jax import booktabs, files
from gestalt_jax.outputs import Output

SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".json", "")
Rows = Sequence[Sequence[str]]  # the first is the header


def text(rows: Rows) -> str:
    return _tabulate(rows, "simple")


def markdown(rows: Rows) -> str:
    escaped = [[re.sub(r"([|<>*`\\]|\](?=\())", r"\\\1", cell) for cell in row] for row in rows]
    return _tabulate(escaped, "github")


def latex(rows: Rows, caption: str) -> str:
    return str(booktabs.Table(caption, rows[0], [rows[1:]]))


def _tabulate(rows: Rows, form: str) -> str:
    tabulate.MIN_PADDING = 0  # by default, each heading is widened by two spaces
    return tabulate.tabulate(rows, "firstrow", form, disable_numparse=True, stralign="left")


def csv(rows: Rows) -> str:
    stream = io.StringIO()
    files.write_rows(stream, rows)
    return stream.getvalue().replace("\r\n", "\n").rstrip("\n")


def document(titled: Sequence[tuple[str, Rows]], form: str) -> str:
    """Several tables. As CSV they become one, with every table's columns."""
    if form == "csv":
        columns = list(dict.fromkeys(name for _, rows in titled for name in rows[0]))
        records = [
            {"table": title, **dict(zip(rows[0], row, strict=True))}
            for title, rows in titled
            for row in rows[1:]
        ]
        header = ["table", *columns]
        return csv([header, *([record.get(name, "") for name in header] for record in records)])
    if form == "latex":
        return "\n\n".join(latex(rows, f"{title}.") for title, rows in titled)
    render = {"text": text, "markdown": markdown}[form]
    return "\n\n".join(f"{title}\n\n{render(rows)}" for title, rows in titled)


def is_workbook(out: Output) -> bool:
    return out.path.suffix.lower() == ".xlsx"


def write_sheet(out: Output, rows: Iterable[Sequence[Any]]) -> None:
    """The first row is the header."""
    if is_workbook(out):
        write_workbook(out, {"gestalt": list(rows)})
        return
    suffix = out.path.suffix.lower()
    with out.writing() as draft, files.create_text(draft) as stream:
        if suffix == ".json":
            stream.write("[\n" + ",\n".join(_objects(rows)) + "\n]\n")
        else:
            files.write_rows(stream, rows, "\t" if suffix in (".tsv", ".tab") else ",")


def _objects(rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    header = next(rows := iter(rows))
    for row in rows:
        cells = (None if cell != cell else cell for cell in row)  # JSON has no NaN
        yield json.dumps(dict(zip(header, cells, strict=True)), ensure_ascii=False)


def write_workbook(
    out: Output, sheets: Mapping[str, Sequence[Sequence[Any]]], notes: Sequence[str] = ()
) -> None:
    """Each sheet's first row is its header. The notes get a last sheet."""
    from gestalt_jax.desk import workbook  # openpyxl is slow to import

    last = {"Notes": [["Read this first"], *([note] for note in notes)]} if notes else {}
    with out.writing() as draft:
        draft.write_bytes(workbook.packed({**sheets, **last}))
