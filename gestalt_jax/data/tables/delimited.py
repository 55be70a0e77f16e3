"""CSV and its kin, read so that a stray quotation mark costs only its own row."""

import collections
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gestalt_jax import files
from gestalt_jax.data.tables import columns, records
from gestalt_jax.data.tables.columns import Layout
from gestalt_jax.data.tables.records import Record
from gestalt_jax.errors import UserError

_Line = tuple[int, str | None]  # its number and its text
_UNBALANCED = "a quotation mark is unbalanced"


def read(path: Path, layout: Layout) -> Iterator[Record]:
    csv.field_size_limit(2**31 - 1)  # rows have a limit of their own
    with files.open_text(path, layout.encoding) as stream:
        lines = enumerate(records.lines(stream, path), 1)
        top = list(itertools.islice(lines, records.HEADER_WITHIN))
        start, delimiter = _find_header([text or "" for _, text in top], layout, path)
        reader = _Reader(itertools.chain(top[start:], lines), delimiter)
        _, header, fault = reader.next_row()
        if fault := fault or layout.repeated(header):
            raise UserError(f"{path}, line {start + 1}: in the header, {fault}")
        yield from _rows(reader, header, layout, path)


def _find_header(lines: list[str], layout: Layout, path: Path) -> tuple[int, str]:
    """The header's index among the lines, and the separator."""

    def best_split(line: str) -> tuple[list[str], str]:
        splits = (
            ([cell.strip().strip('"') for cell in line.split(s)], s) for s in columns.SEPARATORS
        )
        return max(splits, key=lambda split: (len(layout.resolve(split[0])), len(split[0])))

    splits = [best_split(line[:20_000]) for line in lines]
    if (index := layout.header_at([cells for cells, _ in splits])) is None:
        raise columns.no_header(path)
    return index, splits[index][1]


class _Reader:
    """The csv module's reader, over lines that can be put back."""

    def __init__(self, lines: Iterator[_Line], delimiter: str) -> None:
        self.lines, self.delimiter = lines, delimiter
        self.put_back: collections.deque[_Line] = collections.deque()

    def next_row(self) -> tuple[list[_Line], list[str], str]:
        """The lines taken, their cells, and any fault. At the end, no lines are taken."""
        taken: list[_Line] = []

        def feed() -> Iterator[str]:
            size = 0
            while line := self.put_back.popleft() if self.put_back else next(self.lines, None):
                taken.append(line)
                if line[1] is None or (size := size + len(line[1])) > records.MAX_ROW:
                    raise OverflowError
                yield line[1]

        try:
            return taken, next(self._csv(feed(), strict=True), []), ""
        except csv.Error:
            return taken, [], _UNBALANCED
        except OverflowError:
            return (
                taken,
                [],
                f"{_UNBALANCED}, or {records.TOO_LONG}" if taken[1:] else records.TOO_LONG,
            )

    def loosely(self, line: str | None) -> list[str]:
        return next(self._csv(iter([(line or "").rstrip("\r\n")]), strict=False), [])

    def _csv(self, lines: Iterator[str], *, strict: bool) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)


def _rows(reader: _Reader, header: list[str], layout: Layout, path: Path) -> Iterator[Record]:
    keys, fields = list(map(columns.key, header)), layout.resolve(header)
    width = max(index for index, name in enumerate(keys, 1) if name)
    id_at = keys.index(fields["id"]) if "id" in fields else None

    def fits(cells: Sequence[str]) -> bool:
        return len(cells) >= width and not any(map(str.strip, cells[len(header) :]))

    def begins_a_row(line: str | None) -> bool:
        """Tells a row from the next line of an abstract, which may have commas too."""
        cells = reader.loosely(line)
        if id_at is None or len(cells) <= max(id_at, 1):
            return False
        reads_as_prose = f"{cells[id_at]}{reader.delimiter} " in (line or "")
        return bool(re.fullmatch(r'[^\s"]{1,80}', cells[id_at])) and not reads_as_prose

    def is_whole_row(line: str | None) -> bool:
        return width > 2 and begins_a_row(line) and fits(reader.loosely(line))

    def follows(earlier: str, line: str) -> bool:
        """Whether `line` has an id like that of the row before it."""
        ids = (reader.loosely(each)[id_at or 0] for each in (earlier, line))
        return begins_a_row(line) and len({any(map(str.isdigit, each)) for each in ids}) == 1

    def unclear(number: int | str) -> UserError:
        return UserError(
            f"{path}, line {number}: {_UNBALANCED}, and it is not clear where the next row "
            "begins; close it, or double it if it belongs to the text"
        )

    unbalanced_at = 0
    previous: tuple[int, str] | None = None
    while True:
        taken, cells, fault = reader.next_row()
        if not taken:
            return
        if not fault and (not any(map(str.strip, cells)) or _is_header(cells, keys)):
            continue
        number, first = taken[0][0], taken[0][1] or ""
        swallowed = [is_whole_row(text) for _, text in taken[1:] if text is None or text.strip()]
        if not fault and any(swallowed) and not fits(cells):
            fault = _UNBALANCED
        elif not fault and swallowed and all(swallowed):
            raise UserError(
                f"{path}, line {number}: the lines within a quoted cell look like rows of their "
                "own; remove the stray quotation marks, or that cell's line breaks"
            )
        # The rest of a broken row must not pass for another paper.
        is_odd = bool(fault) or (not taken[1:] and first.count('"') % 2 == 1)
        is_broken = '"' in first and (fault or not fits(cells))
        if unbalanced_at and not (is_whole_row(first) if is_odd else fits(cells)):
            raise unclear(unbalanced_at)
        if (is_broken or unbalanced_at) and previous and not follows(previous[1], first):
            raise unclear(unbalanced_at or f"{previous[0]} or {number}")
        unbalanced_at, previous = 0, (number, first) if begins_a_row(first) else previous
        if fault:
            reader.put_back.extendleft(reversed(taken[1:]))
            literal = first.rstrip("\r\n").split(reader.delimiter)
            unbalanced_at = number if first else 0
            # Exports with tabs often quote nothing, so that a title may begin with a quotation.
            if reader.delimiter == "\t" and len(literal) == len(header) and first:
                cells, fault = literal, ""
            else:
                cells = reader.loosely(first)
        misfit = f"{len(cells)} cells under {len(header)} columns; is a cell missing its quotes?"
        yield Record(f"line {number}", header, cells, fault or ("" if fits(cells) else misfit))


def _is_header(cells: Sequence[str], keys: Sequence[str]) -> bool:
    """Exports that were pasted together repeat it."""
    return len(cells) == len(keys) and all(
        len(cell) < 200 and columns.key(cell) == key for cell, key in zip(cells, keys, strict=True)
    )
