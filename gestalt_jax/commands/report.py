"""Writes an author's report on one paper, and prints its summary."""

from collections.abc import Sequence
from pathlib import Path

import gestalt_jax
from gestalt_jax.desk.reports.review import DEFAULT_RUNS
from gestalt_jax.errors import UserError
from gestalt_jax.reading import formats
from gestalt_jax.terminal import printable


def main(
    paper: Path | None,
    runs: Sequence[Path] | None = None,
    out: Path | None = None,
    against: Path | None = None,
    title: str = "",
    abstract: str = "",
    venue: str = "",
    max_pages: int | None = None,
) -> None:
    if not (paper or title.strip() or abstract.strip()):
        raise UserError("name a paper's file, or give --title and --abstract")
    out = out or Path(
        "report.html" if runs else f"{formats.name_of(paper) if paper else 'paper'}.report.html"
    )
    review = gestalt_jax.report(
        paper or gestalt_jax.Paper("paper"),
        runs or DEFAULT_RUNS,
        out,
        against=against,
        title=title,
        abstract=abstract,
        venue=venue,
        max_pages=max_pages,
    )
    print(*map(printable, review.summary()), sep="\n")
    print(f"The report is in {out}")
