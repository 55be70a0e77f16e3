"""Makes one run of several, and prints its results."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import gestalt_jax
from gestalt_jax.desk.reports.results import closing_table
from gestalt_jax.evaluation.baselines import BaselineWarning
from gestalt_jax.training import results


def main(runs: Sequence[Path], workdir: Path) -> None:
    with warnings.catch_warnings(action="ignore", category=BaselineWarning):  # the table says it
        run = gestalt_jax.blend(runs, workdir)
    for split in results.HELD_OUT:
        most = max(gestalt_jax.open_run(member).results[split]["n"] for member in runs)
        if missing := most - run.results[split]["n"]:
            print(f"Left out {missing} {split} papers that not every run could read.")
    print(f"{closing_table(run)}\nThe run is in {workdir}")
