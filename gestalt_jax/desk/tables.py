"""Rows of text as a table for a terminal, Markdown, LaTeX or a spreadsheet."""

import io
import re
from collections.abc import Sequence

import tabulate

from gestalt_jax import files

Rows = Sequence[Sequence[str]]  # the first is the header
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"±": r"$\pm$", "²": r"$^2$", "Δ": r"$\Delta$", "ρ": r"$\rho$", "[": "{[}", "]": "{]}"},
}


def text(rows: Rows) -> str:
    return _tabulate(rows, "simple", "left")


def markdown(rows: Rows) -> str:
    escaped = [[re.sub(r"([|<>*`\\]|\](?=\())", r"\\\1", cell) for cell in row] for row in rows]
    return _tabulate(escaped, "github", "left")


def latex(rows: Rows) -> str:
    """Escaped here, because the library's own escaping leaves ±, ² and Δ as they are."""
    escape = str.maketrans(_LATEX)
    return _tabulate([[cell.translate(escape) for cell in row] for row in rows], "latex_raw", None)


def _tabulate(rows: Rows, form: str, align: str | None) -> str:
    tabulate.MIN_PADDING = 0  # by default, each heading is widened by two spaces
    return tabulate.tabulate(rows, "firstrow", form, disable_numparse=True, stralign=align)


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
    render, mark = {"text": (text, ""), "markdown": (markdown, ""), "latex": (latex, "% ")}[form]
    return "\n\n".join(f"{mark}{title}\n\n{render(rows)}" for title, rows in titled)
