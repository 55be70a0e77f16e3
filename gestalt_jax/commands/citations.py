"""Prints how much more accepted papers are cited than rejected ones."""

from pathlib import Path
from typing import Any

import gestalt_jax
from gestalt_jax.desk.reports import tables


def main(table: Path, out: Path, **layout: Any) -> None:
    study = gestalt_jax.citations(table, out, **layout)
    interval = "95% interval {:.3f} to {:.3f}".format(*study.interval)
    print(tables.text(study.summary))
    print(f"\nSpearman's ρ = {study.rho:.3f} ({interval}, p = {study.p_value:.2g})")
    print(f"Left out {study.left_out:,} rows that lack a decision or a count.")
    print(f"The histograms are in {out}")
