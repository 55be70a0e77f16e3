"""Sheets of rows as the bytes of an Excel workbook.

openpyxl would hold every cell at once, or else put each sheet in a temporary file, which may fill a
disk or be left behind. So its writer is handed the cells row by row, and writes into the archive.
"""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import openpyxl
from openpyxl.cell import Cell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.drawing.spreadsheet_drawing import SpreadsheetDrawing
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.writer.excel import ExcelWriter

Rows = Sequence[Sequence[Any]]  # the first is the header
_WIDEST, _WIDEST_ALONE = 60, 110  # characters, of a column


def packed(sheets: Mapping[str, Rows]) -> bytes:
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    rows_of = {book.create_sheet(name): rows for name, rows in sheets.items()}
    archive = zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED)

    class RowByRow(ExcelWriter):
        def write_worksheet(self, sheet: Any) -> None:
            _lay_out(sheet, rows_of[sheet])
            with archive.open(sheet.path[1:], "w") as stream:
                writer = WorksheetWriter(sheet, stream)
                writer.rows = lambda: _cells(sheet, rows_of[sheet])
                writer.write()
            sheet._drawing, sheet._rels = SpreadsheetDrawing(), writer._rels
            self.manifest.append(sheet)

    RowByRow(book, archive).save()
    return content.getvalue()


def _lay_out(sheet: Any, rows: Rows) -> None:
    widest = _WIDEST if len(rows[0]) > 1 else _WIDEST_ALONE
    for number, (name, *values) in enumerate(zip(*rows, strict=False), 1):
        lengths = (10 if isinstance(each, float) else len(str(each or "")) for each in values)
        longest = max(len(name) + 3, *lengths, 0)  # the filter's button takes some room
        sheet.column_dimensions[get_column_letter(number)].width = min(longest + 2, widest)
    extent = f"A1:{get_column_letter(max(map(len, rows)))}{len(rows)}"
    sheet.freeze_panes, sheet.calculate_dimension = "A2", lambda: extent
    if len(rows[0]) > 1:
        sheet.auto_filter.ref = extent


def _cells(sheet: Any, rows: Rows) -> Iterator[tuple[int, list[Cell]]]:
    header, body = Cell(sheet), Cell(sheet)
    header.alignment = body.alignment = Alignment(vertical="top", wrap_text=True)
    header.font = Font(bold=True)

    def cell(row: int, column: int, value: Any) -> Cell:
        made = Cell(sheet, row, column, style_array=(body if row > 1 else header)._style)
        if isinstance(value, str):
            made.value = ILLEGAL_CHARACTERS_RE.sub(" ", value.encode(errors="replace").decode())
            made.data_type = "s"  # or text that begins with = would become a formula
        else:
            made.value = value
        return made

    for row, values in enumerate(rows, 1):
        yield row, [cell(row, column, value) for column, value in enumerate(values, 1)]
