"""One paper's row among the scores."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from gestalt_jax.evaluation.predictions import probability_column
from gestalt_jax.reading import tables

WHOLE_PAPER, ABSTRACT = "whole paper", "abstract"
_DIGITS = {"calibrated": 4, "citations": 1, "rating": 2, "percentile": 1}


@dataclasses.dataclass(frozen=True)
class Score:
    """One paper's row. It has either a `score` or an `error`."""

    id: str
    score: float | None = None  # P(accept), ln(citations + 1), or the mean review score
    error: str = ""
    calibrated: float | None = None  # for acceptance runs
    citations: float | None = None  # for citation runs
    percentile: float | None = None  # among the run's validation papers
    warning: str = ""
    source: str = ""
    rating: float | None = None  # the expected mean review score
    # Its row in a table, with its title and abstract as they were read.
    cells: Mapping[str, Any] = dataclasses.field(default_factory=dict, compare=False, repr=False)
    whole_table: bool = False  # the error is about a table, none of whose rows was read
    basis: str = ""  # `WHOLE_PAPER` or `ABSTRACT`, for a run that has a model of each
    # For a user's classes: the predicted one, whose probability is the `score`, and that of each.
    label: str | None = None
    probabilities: Mapping[str, float] = dataclasses.field(default_factory=dict, hash=False)
    model_warning: str = ""  # that the model is no better than its baseline
    # By column, if `data.targets` names the run's. The first is `score`.
    targets: Mapping[str, float] = dataclasses.field(default_factory=dict, hash=False)

    @property
    def raw(self) -> Any:
        """As in `Run.predictions`: for a user's classes, the list of their probabilities."""
        return list(self.probabilities.values()) or self.score

    def cell(self, column: str) -> str:
        return tables.cell_text(self.cells.get(tables.columns.key(column)))


def target_column(name: str) -> str:
    return f"score_{name}"


def rounded(row: Score, column: str) -> Any:
    """A field as scores.csv has it."""
    if not hasattr(row, column):
        named = {probability_column(name): p for name, p in row.probabilities.items()}
        return (named | {target_column(name): s for name, s in row.targets.items()}).get(column)
    value = getattr(row, column)
    return round(value, _DIGITS[column]) if value is not None and column in _DIGITS else value
