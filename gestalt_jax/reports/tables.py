"""Rows of text as a table for a terminal, Markdown, LaTeX or a spreadsheet."""

import io
import re
from collections.abc import Sequence

from gestalt_jax import files

Rows = Sequence[Sequence[str]]  # the first is the header
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"±": r"$\pm$", "²": r"$^2$", "Δ": r"$\Delta$", "[": "{[}", "]": "{]}"},
}


def text(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in ruled)


def markdown(rows: Rows) -> str:
    escaped = [[re.sub(r"([|<>*`\\]|\](?=\())", r"\\\1", cell) for cell in row] for row in rows]
    ruled = [escaped[0], ["---"] * len(rows[0]), *escaped[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in ruled)


def latex(rows: Rows) -> str:
    escape = str.maketrans(_LATEX)
    header, *body = (" & ".join(cell.translate(escape) for cell in row) + r" \\" for row in rows)
    begin = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])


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
