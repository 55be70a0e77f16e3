"""Trains or resumes an experiment, and prints its results."""

import warnings
from pathlib import Path

from ml_collections import ConfigDict

import gestalt_jax
from gestalt_jax.desk.reports.results import closing_table
from gestalt_jax.evaluation.baselines import BaselineWarning
from gestalt_jax.training import datasets, devices


def main(
    config: ConfigDict, workdir: Path | None = None, prepared: Path | None = None
) -> gestalt_jax.Run:
    with warnings.catch_warnings(action="ignore", category=BaselineWarning):  # the table says it
        run = gestalt_jax.train(config, workdir, prepared=prepared)
    if devices.is_writer():
        print(f"\n{closing_table(run)}\nThe run is in {run.path}")
        if run.dataset["synthetic"]:
            print(datasets.SYNTHETIC_NOTE.format(name=run.config.name))
    return run
