"""Writes what was read from each paper, as a table in JSON Lines."""

import collections
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import files, outputs
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import sources, tables
from gestalt_jax.reading.result import Reading
from gestalt_jax.terminal import bar

_OUR_COLUMNS = ("pages", "sections", "warning", "error")


@dataclasses.dataclass(frozen=True)
class Written:
    rows: int
    failed: int
    warned: int
    refused: list[str]  # for each table of which no row was read, the reason


def write(inputs: Sequence[Path], out: Path, **layout: Any) -> Written:
    output = outputs.claim(out, "read", [".jsonl"], inputs)
    refused: list[str] = []
    counts: collections.Counter[str] = collections.Counter()
    with output.writing() as draft, files.create_text(draft) as stream:
        for found in bar(sources.read(*output.among(inputs), **layout), "Reading"):
            refused += [found.reason] if isinstance(found, Unreadable) and found.whole_table else []
            row = _row(found)
            counts.update(rows=1, failed=bool(row["error"]), warned=bool(row["warning"]))
            stream.write(json.dumps(row, ensure_ascii=False) + "\n")
        fault = f"nothing could be read ({row['id']}: {row['error']})"
        if counts["failed"] == counts["rows"]:
            output.keep_earlier(fault)
    if counts["failed"] == counts["rows"]:
        raise UserError(f"{fault}; see {out}")
    return Written(counts["rows"], counts["failed"], counts["warned"], refused)


def _row(found: Reading | Unreadable) -> dict[str, Any]:
    if isinstance(found, Unreadable):
        pdf = found.cells.get("pdf")  # a page model can still use a PDF that has no text
        paper = Paper(found.id, pdf=str(pdf) if isinstance(pdf, Path) else "")
        return _row(Reading(paper, cells=found.cells)) | {"error": found.reason}
    paper = found.paper
    row = {
        part: getattr(paper, part) for part in ("id", "title", "abstract", "body", "pdf", "file")
    }
    row |= {"pages": found.pages, "structure": found.structure, "warning": found.warning}
    row["sections"] = [
        {"heading": each.heading, "role": each.role, "text": each.text, "place": str(each.place)}
        for each in found.sections
    ]
    row["error"] = "" if paper.has_text else "no text"
    cells = {column: _typed(cell) for column, cell in found.cells.items() if column}
    if "structure" not in cells:  # otherwise they are from an earlier reading
        cells |= {f"{c} (input)": cells[c] for c in _OUR_COLUMNS if c in cells}
    return row | {column: cell for column, cell in cells.items() if column not in row}


def _typed(cell: Any) -> Any:
    """A number stays one, since as text the dot in 1.125 would be ambiguous."""
    return json.loads(cell) if isinstance(cell, tables.columns.Number) else cell
