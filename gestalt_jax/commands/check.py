"""Writes and prints the findings, and fails if there is an error among them."""

import collections
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gestalt_jax
from gestalt_jax.desk.checking import Checks
from gestalt_jax.desk.checks.findings import CHECKS
from gestalt_jax.desk.reports import tables
from gestalt_jax.errors import UserError
from gestalt_jax.terminal import printable

_MOST_PRINTED = 40


def main(inputs: Sequence[Path], out: Path, **options: Any) -> None:
    done = gestalt_jax.check(inputs, out, **options)
    findings, errors = done.findings, done.errors
    if len(findings) > _MOST_PRINTED and len(done.papers) > 1:
        print(tables.text(_by_check(done)))
    else:
        for each in itertools.islice(findings, _MOST_PRINTED):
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
