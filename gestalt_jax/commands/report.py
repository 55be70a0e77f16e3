"""Writes an author's report on one paper."""

from collections.abc import Sequence
from pathlib import Path

import gestalt_jax


def report(paper: Path, runs: Sequence[Path] | None = None, out: Path | None = None) -> None:
    out = out or Path("report.html" if runs else f"{paper.stem}.report.html")
    for name, reason in gestalt_jax.report(paper, runs or ["builtin:iclr"], out):
        print(f"{name} could not read the paper: {reason}")
    print(f"The report is in {out}")
