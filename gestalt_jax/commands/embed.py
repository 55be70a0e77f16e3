"""Writes a vector for each paper, and names those that have none."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gestalt_jax
from gestalt_jax.errors import UserError
from gestalt_jax.terminal import printable


def main(run: Path, inputs: Sequence[Path], out: Path, **options: Any) -> None:
    done = gestalt_jax.embed(run, inputs, out, **options)
    for each in done.failures[:5]:
        print(printable(f"{each.id}: {each.reason}"))
    count, size = done.vectors.shape
    given = count + len(done.failures)
    print(f"Embedded {count:,} of {given:,} papers in {size:,} dimensions into {out}")
    if refused := [each for each in done.failures if each.whole_table]:
        raise UserError(f"no row of a table was read: {refused[0].reason}")
