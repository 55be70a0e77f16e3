"""Scores papers with a finished run."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax.desk import preparation
from gestalt_jax.desk.preparation import Portable, Prepared
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.evaluation import baselines, calibration, triage
from gestalt_jax.evaluation.predictions import probability_column
from gestalt_jax.reading import sources, tables
from gestalt_jax.reading.result import Reading
from gestalt_jax.training import settings
from gestalt_jax.training.families.registry import open_predictor
from gestalt_jax.training.run_folder import Run, open_run

Input = sources.Input
WHOLE_PAPER, ABSTRACT = preparation.WHOLE_PAPER, preparation.ABSTRACT
LEAST_WORDS = preparation.LEAST_WORDS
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

    @property
    def raw(self) -> Any:
        """As in `Run.predictions`: for a user's classes, the list of their probabilities."""
        return list(self.probabilities.values()) or self.score

    def cell(self, column: str) -> str:
        return tables.cell_text(self.cells.get(tables.columns.key(column)))


def rounded(row: Score, column: str) -> Any:
    """A field as scores.csv has it."""
    if not hasattr(row, column):
        return {probability_column(name): p for name, p in row.probabilities.items()}.get(column)
    value = getattr(row, column)
    return round(value, _DIGITS[column]) if value is not None and column in _DIGITS else value


class Scorer:
    """Needs nothing but the run's folder. A network scores in float32, or in this `precision`."""

    def __init__(self, run: Run | str | Path, precision: str = "") -> None:
        self.run = open_run(run)
        self.validation = self.run.predictions("validation")
        self.predictor = open_predictor(self.run, precision)
        self._portable = Portable(self.run.path.absolute(), self.predictor)
        self._has_two_models = bool(self.run.for_whole_papers)
        self._model_warning = _model_warning(self.run)
        self._interpreters = [
            (task, task.interpreter(validation)) for task, validation in self.run.validations()
        ]

    @functools.cached_property
    def of_whole_papers(self) -> "Scorer | None":
        return Scorer(run) if (run := self.run.for_whole_papers) else None

    def basis(self, reading: Reading | Unreadable) -> str:
        if not self._has_two_models or isinstance(reading, Unreadable):
            return ""
        return preparation.basis(reading)

    def on(self, basis: str) -> "Scorer":
        """The scorer of the model that papers of this basis get."""
        return (basis == WHOLE_PAPER and self.of_whole_papers) or self

    def score(
        self,
        *given: Input,
        columns: Mapping[str, str] | None = None,
        encoding: str = "",
        pdfs: str | Path = "",
        keep: Sequence[str] = (),
    ) -> Iterator[Score]:
        """A row for every paper in these files, folders and `Paper`s, in order, as they come.

        The other arguments are about tables. `keep` names columns that each must have.
        """
        layout = self.layout(columns, encoding, pdfs)
        yield from self.score_blocks(sources.unopened(given, layout, keep))

    def score_block(self, block: Sequence[sources.Found]) -> Iterator[Score]:
        return self.score_blocks([block])

    def score_blocks(self, blocks: Iterable[Sequence[sources.Found]]) -> Iterator[Score]:
        for block, prepared in preparation.on_all_cores(self._preparation, blocks):
            yield from self._rows(prepared, [origin for origin, _ in block])

    def layout(
        self, columns: Mapping[str, str] | None = None, encoding: str = "", pdfs: str | Path = ""
    ) -> tables.TableLayout:
        """A table's columns are also looked for under the names that training was given."""
        usual = settings.table_layout(self.run.config)["columns"]
        return tables.TableLayout(columns or {}, encoding, str(pdfs), usual)

    def score_found(self, found: Sequence[Reading | Unreadable]) -> Iterator[Score]:
        return self.score_block([("", each) for each in found])

    def examples(self, blocks: Iterable[Sequence[sources.Found]]) -> Iterator[list[Prepared]]:
        """Each block's papers as this run's own model reads them, whatever their basis."""
        prepare = self._preparation_by(self._portable.examples)
        return (prepared for _, prepared in preparation.on_all_cores(lambda _: prepare, blocks))

    def score_readings(self, readings: Sequence[Reading | Unreadable]) -> Iterator[Score]:
        prepared = self._preparation(readings).of_opened(readings)
        yield from self._rows(prepared, [""] * len(readings))

    def _preparation(self, found: Sequence[Reading | Unreadable]) -> preparation.Preparation:
        if not self._has_two_models:
            return self._preparation_by(self._portable.predictions)
        # The second model is not loaded for a table of abstracts.
        second = self.on(WHOLE_PAPER if any(map(preparation.may_be_whole, found)) else ABSTRACT)
        return preparation.Preparation(
            self._portable.predictions,
            second._portable.predictions,
            opens_files=self.predictor.reads_text,
            is_portable=self.predictor.is_portable and second.predictor.is_portable,
        )

    def _preparation_by(self, read: preparation.ReadFound) -> preparation.Preparation:
        return preparation.Preparation(
            read, opens_files=self.predictor.reads_text, is_portable=self.predictor.is_portable
        )

    def _rows(self, prepared: Sequence[Prepared], origins: Sequence[str]) -> Iterator[Score]:
        for (name, result, basis, warning, cells), origin in zip(prepared, origins, strict=True):
            given: dict[str, Any] = {"source": origin, "cells": cells}
            if isinstance(result, Unreadable):
                yield Score(result.id, error=result.reason, whole_table=result.whole_table, **given)
            else:
                warning = f"{warning} {result.warning}".strip()
                yield self.on(basis)._row(name, result.score, warning=warning, basis=basis, **given)

    def threshold(self, max_loss: float, basis: str = "") -> float:
        """The score below which at most `max_loss` of new good papers fall, in expectation.

        A run with two models has a cut-off for each `basis`.
        """
        self.check_cut_off(max_loss)
        if self._has_two_models and basis not in (ABSTRACT, WHOLE_PAPER):
            raise UserError(
                f"{self.run.name} has one cut-off for the basis '{ABSTRACT}' and one for "
                f"'{WHOLE_PAPER}'; name it, as in threshold({max_loss}, row.basis)"
            )
        validation = self.on(basis).validation
        good, weights = validation.labels == 1, validation.weights
        own = None if weights is None else weights[good]
        return triage.safe_threshold(validation.scores[good], max_loss, own)

    def check_cut_off(self, max_loss: float) -> None:
        if not self.run.task.is_decision:
            raise UserError(
                f"a safe cut-off needs an acceptance run; this one predicts {self.run.task.name}"
            )
        if not 0 < max_loss < 1:
            raise UserError(
                f"the loss must be a share between 0 and 1, such as 0.05, not {max_loss}"
            )

    def interpret(self, paper_id: str, score: Any, example: Any, source: str = "") -> Score:
        warning = " ".join(self.predictor.warnings(example))
        return self._row(paper_id, score, warning=warning, source=source)

    def _row(self, paper_id: str, score: Any, **given: Any) -> Score:
        """From the predictor's own score."""
        if scaling := self.validation.scaling:
            score = scaling.apply(score).tolist()
        given["model_warning"] = self._model_warning
        interpreted: dict[str, Any] = {
            task.score_column: interpreter(score) for task, interpreter in self._interpreters
        }
        if classes := self.run.task.classes:
            interpreted["probabilities"] = dict(zip(classes, score, strict=True))
        others, number = self.run.task.as_number(self.validation, score)
        percentile = calibration.percentile(others, number)
        return Score(paper_id, number, percentile=percentile, **interpreted, **given)

    @functools.cached_property
    def columns(self) -> list[str]:
        """The fields of `Score` that this run fills, with a column for each probability."""
        own = [task.score_column for task, _ in self._interpreters]
        own += map(probability_column, self.run.task.classes)
        basis = ["basis"] * self._has_two_models
        models = filter(None, [self.run, self.run.for_whole_papers])
        weak = ["model_warning"] * any(map(_model_warning, models))
        return ["id", "score", "error", *own, "percentile", "warning", "source", *basis, *weak]


def _model_warning(run: Run) -> str:
    return "" if run.results["beats_baseline"] else f"The model is {baselines.NO_BETTER}."
