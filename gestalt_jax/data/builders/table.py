"""A user's own table."""

import collections
import functools
from collections.abc import Iterator
from pathlib import Path

from gestalt_jax.data import tables
from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.data.paper import Paper, stable_split
from gestalt_jax.errors import UserError

HELD_OUT = 0.1


class Table(PaperBuilder):
    """Papers from a CSV, TSV or JSON Lines table."""

    def sources(self) -> list[Path]:
        return [self.required_path("TABLE")]

    def papers(self, split: str) -> Iterator[Paper]:
        wanted = {key: self.options[key] for key in ("ratings", "cohort") if key in self.options}
        for row in tables.read(self.required_path("TABLE"), **wanted):
            if self._split(row) == split:
                yield row.paper

    def _split(self, row: tables.Row) -> str:
        paper = row.paper
        # Hashing the text keeps a paper in its split when rows are added, sorted or renumbered.
        words = f"{paper.title} {paper.abstract}".lower().split() or paper.body.lower().split()
        hashed = stable_split(" ".join(words) or paper.id, HELD_OUT)
        if row.split == "train" and hashed != "train" and hashed not in self._named_splits:
            return hashed
        return hashed if not self._named_splits else row.split or "train"

    @functools.cached_property
    def _named_splits(self) -> set[str]:
        path = self.required_path("TABLE")
        counts = collections.Counter(row.split for row in tables.read(path))
        if not counts:
            raise UserError(f"{path} has no rows")
        named = {split for split in counts if split}
        if not named:
            self.notes.append("The table names no splits: a hash of each paper cuts it 80/10/10.")
        elif counts[None]:
            self.notes.append(f"{counts[None]:,} rows name no split and are used for training.")
        self.notes += [
            f"The table has no {split} rows: a tenth of its training rows serve."
            for split in ("validation", "test")
            if "train" in named and split not in named
        ]
        return named
