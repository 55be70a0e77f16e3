"""Writes an author's report on one paper."""

from collections.abc import Sequence
from pathlib import Path

import gestalt_jax


def report(paper: Path, runs: Sequence[Path], out: Path) -> None:
    for name, reason in gestalt_jax.report(paper, runs, out):
        print(f"{name} could not read the paper: {reason}")
    print(f"The report is in {out}")
