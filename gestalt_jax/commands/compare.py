"""Prints the papers' result tables for some runs, with paired tests."""

import collections
from collections.abc import Sequence
from pathlib import Path

from gestalt_jax.errors import UserError
from gestalt_jax.reports import comparison, tables
from gestalt_jax.runs import open_run


def compare(runs: Sequence[Path], form: str = "text", by_dataset: bool = False) -> None:
    by_test_set = collections.defaultdict(list)
    for path in {path.resolve(): path for path in runs}.values():
        run = open_run(path)
        by_test_set[run.predictions("test").papers()].append(run)
    if len(by_test_set) > 1 and not by_dataset:
        first, second, *_ = (shared[0].path for shared in by_test_set.values())
        raise UserError(
            f"{first} and {second} have different test sets and cannot be paired; "
            "--by-dataset prints a table for each"
        )
    titled = []
    for shared in by_test_set.values():
        groups = comparison.group_seeds(shared)
        title = f"Test split of {shared[0].dataset_title}"
        titled.append((title, comparison.results(groups)))
        if len(groups) > 1:
            title += ", paired, with seeds merged per paper"
            titled.append((title, comparison.paired_tests(groups)))
    print(tables.document(titled, form))
