"""Trains a grid of settings, and prints their ranking on the validation papers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

import gestalt_jax
from gestalt_jax.desk.reports import tables
from gestalt_jax.desk.reports.results import SYNTHETIC_RUN
from gestalt_jax.errors import UserError
from gestalt_jax.training import devices


def main(config: ConfigDict, vary: Sequence[str], workdir: Path, **options: Any) -> None:
    done = gestalt_jax.sweep(config, _axes(vary), workdir, **options)
    if devices.is_writer():
        print(f"\nRanked on validation\n\n{tables.text(done.rows())}\n")
        print(*done.notes, f"This table is in {workdir / 'sweep.csv'}", sep="\n")
        print(f"The best setting's first run is {done.best.path}")
        if done.best.dataset["synthetic"]:
            print(SYNTHETIC_RUN)


def _axes(vary: Sequence[str]) -> dict[Any, list[Any]]:
    """From KEY=A,B, or for keys that change together, KEY:OTHER=A:X,B:Y."""
    axes: dict[Any, list[Any]] = {}
    for flag in vary:
        names, equals, listed = flag.partition("=")
        keys = tuple(name.strip().removeprefix("config.") for name in names.split(":"))
        if not equals or not listed.strip():
            raise UserError(f"--vary takes KEY=A,B, as in learning_rate=0.001,0.01, not '{flag}'")
        if keys in axes:
            raise UserError(f"'{names}' is varied twice; list its values in one --vary")
        axes[keys] = [value.strip().split(":", len(keys) - 1) for value in listed.split(",")]
    return axes
