"""What the author's report says about one paper."""

import dataclasses
import textwrap
from collections.abc import Sequence
from typing import Any

from gestalt_jax.desk.checks.paper import Inspection
from gestalt_jax.desk.reports import ranges, versions
from gestalt_jax.desk.reports.page_strip import MarkedPage
from gestalt_jax.reading.result import Reading


@dataclasses.dataclass(frozen=True)
class Review:
    reading: Reading
    verdicts: list[dict[str, Any]]  # one for each run that scored the paper
    failures: list[tuple[str, str]]  # each run that could not, and why
    structure: ranges.Comparison | None
    to_fix: list[str]
    changes: versions.Changes | None
    checked: Inspection = dataclasses.field(default=Inspection(""))
    strip: Sequence[MarkedPage] = ()

    def summary(self) -> list[str]:
        """Four lines for a terminal: what was read, the prediction, structure and findings."""
        paper, pages = self.reading.paper, self.reading.pages
        read = f"“{textwrap.shorten(paper.title, 70)}”" if paper.title else "no title"
        read += (
            f", an abstract of {len(paper.abstract.split())} words"
            if paper.abstract
            else ", no abstract"
        )
        read += f", {pages} pages." if pages else "."
        structure = "there is no main text to measure."
        if self.reading.structure:
            structure = "there are no papers of its venue to compare it with."
        faults = f"{self.checked.tally() or 'nothing found'}."
        if self.changes:
            faults += f" {len(self.changes.fixed):,} fixed and {len(self.changes.new):,} new."
        if unchecked := self.checked.unchecked():
            faults += f" Not checked: {'; '.join(unchecked)}."
        return [
            " ".join(["Read:", read, *self.reading.unread, *self.reading.doubts]),
            " ".join(["Prediction:", *self._predicted()]),
            f"Structure: {self.structure.summary() if self.structure else structure}",
            f"To fix: {faults}",
        ]

    def _predicted(self) -> list[str]:
        said = []
        for verdict in self.verdicts:
            figures = ", ".join(f"{each.figure} {each.unit}" for each in verdict["predictions"])
            name = verdict["name"] + ", trained on SYNTHETIC papers" * verdict["synthetic"]
            name += f", from the {basis}" if (basis := verdict["score"].basis) else ""
            said.append(f"{figures}, percentile {verdict['score'].percentile:.0f} ({name}).")
            score = verdict["score"]
            said += filter(None, [score.model_warning, score.warning, verdict.get("change")])
        return said + [f"{name} could not read the paper: {why}." for name, why in self.failures]
