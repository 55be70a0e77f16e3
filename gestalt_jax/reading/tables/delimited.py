"""CSV and its kin, read so that a stray quotation mark costs only its own row."""

import collections
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gestalt_jax import files
from gestalt_jax.errors import UserError
from gestalt_jax.reading.tables import columns, records
from gestalt_jax.reading.tables.columns import TableLayout
from gestalt_jax.reading.tables.records import Record

_Line = tuple[int, str | None]  # its number and its text
_UNBALANCED = "a quotation mark is unbalanced"
_SWALLOWED = "lines within a quoted cell look like rows of their own; remove any stray quotes"


def read(path: Path, layout: TableLayout) -> Iterator[Record]:
    csv.field_size_limit(2**31 - 1)  # rows have a limit of their own
    with files.open_text(path, layout.encoding) as stream:
        lines = enumerate(records.lines(stream, path), 1)
        top = list(itertools.islice(lines, records.HEADER_WITHIN))
        start, delimiter = _find_header([text or "" for _, text in top], layout, path)
        reader = _Reader(itertools.chain(top[start:], lines), delimiter)
        _, header, fault = reader.next_row()
        if fault := fault or layout.repeated(header):
            raise UserError(f"{path}, line {start + 1}: in the header, {fault}")
        for number, text in top[:start]:
            if len(header) > 1 and sum(map(bool, reader.loosely(text))) >= len(header):
                yield Record(f"line {number}", passed_over="it stands above the header")
        yield from _rows(reader, _Shape(reader, header, layout), path)


def _find_header(lines: list[str], layout: TableLayout, path: Path) -> tuple[int, str]:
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
            fault = f"{_UNBALANCED}, or {records.TOO_LONG}" if taken[1:] else records.TOO_LONG
            return taken, [], fault

    def loosely(self, line: str | None) -> list[str]:
        return next(self._csv(iter([(line or "").rstrip("\r\n")]), strict=False), [])

    def _csv(self, lines: Iterator[str], *, strict: bool) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)


class _Shape:
    """What a row of this table looks like, to tell one from the next line of an abstract."""

    def __init__(self, reader: _Reader, header: list[str], layout: TableLayout) -> None:
        self.reader, self.header, self.keys = reader, header, list(map(columns.key, header))
        self.width = max(index for index, name in enumerate(self.keys, 1) if name)
        id_key = layout.resolve(header).get("id")
        self.id_at = self.keys.index(id_key) if id_key else None

    def fits(self, cells: Sequence[str]) -> bool:
        return len(cells) >= self.width and not any(map(str.strip, cells[len(self.header) :]))

    def id_of(self, line: str | None) -> str:
        """Empty unless the line has a short cell without quotes where the id belongs."""
        cells = self.reader.loosely(line)
        if self.id_at is None or len(cells) <= max(self.id_at, 1):
            return ""
        found = cells[self.id_at]
        reads_as_prose = f"{found}{self.reader.delimiter} " in (line or "")
        is_id = re.fullmatch(r'[^\s"]{1,80}|\w{1,20} \d+', found) and not reads_as_prose
        return found if is_id else ""

    def is_whole_row(self, line: str | None) -> bool:
        return self.width > 2 and bool(self.id_of(line)) and self.fits(self.reader.loosely(line))

    def might_be_a_row(self, line: str | None) -> bool:
        """Even without an id. In prose, a space follows each comma."""
        is_prose = f"{self.reader.delimiter} " in (line or "")
        return self.width > 1 and not is_prose and self.fits(self.reader.loosely(line))

    def are_alike(self, first: str | None, second: str | None) -> bool:
        """Whether both lines have ids, and either both or neither of these have a digit."""
        ids = self.id_of(first), self.id_of(second)
        return all(ids) and len({any(map(str.isdigit, each)) for each in ids}) == 1

    def are_numbered_alike(self, first: str | None, second: str | None) -> bool:
        one, other = (re.sub(r"\d+", "0", self.id_of(line)) for line in (first, second))
        return "0" in one and one == other


def _rows(reader: _Reader, shape: _Shape, path: Path) -> Iterator[Record]:
    header, unbalanced_at = shape.header, 0
    previous: _Line | None = None  # the last row that has an id
    while True:
        taken, cells, fault = reader.next_row()
        if not taken:
            return
        number, first = taken[0][0], taken[0][1] or ""
        place = f"line {number}"
        if not fault and (
            not any(map(str.strip, cells)) or _is_header(cells, shape.keys, f"{path}, {place}")
        ):
            continue
        inner = [text for _, text in taken[1:] if text is None or text.strip()]
        swallowed = list(filter(shape.is_whole_row, inner))
        if swallowed and not shape.fits(cells):
            fault = fault or _UNBALANCED
        elif swallowed and (
            swallowed == inner or any(shape.are_numbered_alike(first, s) for s in swallowed)
        ):
            raise UserError(f"{path}, {place}: {_SWALLOWED}, or that cell's line breaks")

        # The rest of a broken row must not pass for another paper.
        is_odd = bool(fault) or (not taken[1:] and first.count('"') % 2 == 1)
        is_broken = '"' in first and (fault or not shape.fits(cells))
        if unbalanced_at and not (shape.is_whole_row(first) if is_odd else shape.fits(cells)):
            raise _unclear(path, unbalanced_at)
        if (is_broken or unbalanced_at) and previous and not shape.are_alike(previous[1], first):
            raise _unclear(path, unbalanced_at or f"{previous[0]} or {number}")
        unbalanced_at, previous = 0, taken[0] if shape.id_of(first) else previous

        doubt = ""
        if fault:
            reader.put_back.extendleft(reversed(taken[1:]))
            literal = first.rstrip("\r\n").split(reader.delimiter)
            unbalanced_at = number if first else 0
            # Exports with tabs often quote nothing, so that a title may begin with a quotation.
            if reader.delimiter == "\t" and len(literal) == len(header) and first:
                cells, fault = literal, ""
            else:
                cells = reader.loosely(first)
        elif any(map(shape.might_be_a_row, inner)):
            doubt = _SWALLOWED
        elif any(map(str.strip, cells[shape.width :])):
            doubt = "a cell lies past the last named column; is another missing its quotes?"
        misfit = f"{len(cells)} cells under {len(header)} columns; is a cell missing its quotes?"
        yield Record(place, header, cells, fault or ("" if shape.fits(cells) else misfit), doubt)


def _unclear(path: Path, line: int | str) -> UserError:
    return UserError(
        f"{path}, line {line}: {_UNBALANCED}, and it is not clear where the next row "
        "begins; close it, or double it if it belongs to the text"
    )


def _is_header(cells: Sequence[str], keys: Sequence[str], where: str) -> bool:
    """Exports that were pasted together repeat it."""
    own = [columns.key(cell[:200]) for cell in cells]
    if own != keys and sorted(own) == sorted(keys):
        raise UserError(f"{where}: a second header has the columns in another order")
    return own == keys
