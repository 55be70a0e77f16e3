"""Prepares a config's data in a folder that another machine can train from."""

from pathlib import Path

from ml_collections import ConfigDict

import gestalt_jax
from gestalt_jax.training import datasets


def main(config: ConfigDict, out: Path) -> None:
    print(datasets.describe(gestalt_jax.prepare(config, out)))
    print(f"The data is in {out}. Train on it with --prepared={out}")
