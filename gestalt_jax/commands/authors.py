"""The commands for a draft: check, report and read."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gestalt_jax
from gestalt_jax import files
from gestalt_jax.desk import tables
from gestalt_jax.desk.checking import Checks
from gestalt_jax.desk.checks import CHECKS
from gestalt_jax.errors import UserError
from gestalt_jax.reading import export, formats
from gestalt_jax.terminal import printable

_MOST_PRINTED = 40


def check(inputs: Sequence[Path], out: Path, **options: Any) -> None:
    done = gestalt_jax.check(inputs, out, **options)
    findings, errors = done.findings, done.errors
    if len(findings) > _MOST_PRINTED and len(done.papers) > 1:
        print(tables.text(_by_check(done)))
    else:
        for each in findings[:_MOST_PRINTED]:
            name = f"{each.id}, " * (len(done.papers) > 1)
            print(printable(f"{name}{each.where}: {each.severity} ({each.check}): {each.message}"))
            print(printable(f"    “{each.quote}”"))
    for note in done.notes():
        print(printable(note))
    counts = (
        (len(done.papers), "paper"),
        (len(errors), "error"),
        (len(findings) - len(errors), "warning"),
    )
    papers, *found = (f"{count:,} {noun}{'s' * (count != 1)}" for count, noun in counts)
    summary = f"{' and '.join(found)} in {papers}; the list is in {out}"
    if errors:
        print(end="", flush=True)
        raise UserError(summary)
    print(summary)


def _by_check(done: Checks) -> list[list[str]]:
    papers = collections.Counter(
        kind for paper in done.papers for kind in {(f.check, f.severity) for f in paper.findings}
    )
    rows = (
        [check, *(f"{papers[check, each]:,}" for each in ("error", "warning"))] for check in CHECKS
    )
    return [["Papers with", "an error", "a warning"], *rows]


def report(
    paper: Path | None, runs: Sequence[Path] | None, out: Path | None, **options: Any
) -> None:
    if not (paper or options["title"].strip() or options["abstract"].strip()):
        raise UserError("name a paper's file, or give --title and --abstract")
    name = formats.name_of(files.located(paper)) if paper else "paper"
    out = out or Path("report.html" if runs else f"{name}.report.html")
    options |= {"runs": runs} if runs else {}
    review = gestalt_jax.report(paper or gestalt_jax.Paper("paper"), out=out, **options)
    print(*map(printable, review.summary()), sep="\n")
    print(f"The report is in {out}")


def read(inputs: Sequence[Path], out: Path, **layout: Any) -> None:
    written = export.write(inputs, out, **layout)
    summary = f"Read {written.rows - written.failed:,} of {written.rows:,} papers into {out}"
    print(f"{summary}; {written.warned:,} have a warning.")
    if written.refused:
        raise UserError(f"no row of a table was read: {written.refused[0]}")
