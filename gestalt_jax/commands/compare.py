"""Prints the papers' result tables for some runs, with paired tests."""

import json
from collections.abc import Sequence
from pathlib import Path

import gestalt_jax
from gestalt_jax.desk.reports import tables


def main(
    runs: Sequence[Path], form: str = "text", by_dataset: bool = False, split: str = "test"
) -> None:
    done = gestalt_jax.compare(runs, by_dataset=by_dataset, split=split)
    if form == "json":
        print(json.dumps({"results": done.results, "differences": done.differences}, indent=2))
    else:
        print(tables.document(done, form))
