"""Scores papers with a finished run, on all cores.

A worker process opens a file and does all the rest, so that only the result comes back, and no
`Document`. Meanwhile the caller writes the block before.
"""

import dataclasses
import functools
import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gestalt_jax import workers
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.evaluation import baselines, calibration, triage
from gestalt_jax.evaluation.predictions import probability_column
from gestalt_jax.paper import LEAST_WORDS
from gestalt_jax.reading import isolation, sources, tables
from gestalt_jax.reading.result import Reading
from gestalt_jax.training import settings
from gestalt_jax.training.families.base import Predictor
from gestalt_jax.training.families.registry import open_predictor
from gestalt_jax.training.run_folder import Run, open_run

WHOLE_PAPER, ABSTRACT = "whole paper", "abstract"
# After so many characters. Less text takes less time than starting the workers does.
_START_WORKERS, _USE_WORKERS = 300_000, 800_000
_TEXTS_AT_ONCE = 32

Block = Sequence[Reading | Unreadable]
ReadFound = Callable[[Sequence[Reading]], Sequence[Any]]


class Prepared(NamedTuple):
    """All that a paper's row of scores needs."""

    id: str
    result: Any  # or an `Unreadable`
    basis: str
    warning: str
    cells: Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Preparation:
    read: ReadFound
    read_whole: ReadFound | None = None  # for a run that has a second model, of whole papers
    _: dataclasses.KW_ONLY
    opens_files: bool  # a model of pages needs no file's text
    is_portable: bool  # its readers can be sent to a worker, and need no workers themselves

    def __call__(self, found: Block) -> list[Prepared]:
        if self.opens_files:  # even beside an abstract, a file may be corrupt or hide text
            found = sources.completed(found, every_pdf=True, unless_body=not self.read_whole)
        return self.of_opened(found)

    def of_opened(self, found: Block) -> list[Prepared]:
        readings = [each for each in found if isinstance(each, Reading)]
        bases = [basis_of(each) if self.read_whole else "" for each in readings]
        results = {}
        for own in set(bases):
            read = (own == WHOLE_PAPER and self.read_whole) or self.read
            results[own] = iter(read([r for r, b in zip(readings, bases, strict=True) if b == own]))
        made = (_prepared(r, next(results[b]), b) for r, b in zip(readings, bases, strict=True))
        return [
            next(made) if isinstance(each, Reading) else Prepared(each.id, each, "", "", each.cells)
            for each in found
        ]


def basis_of(reading: Reading) -> str:
    return WHOLE_PAPER if reading.words >= LEAST_WORDS else ABSTRACT


def may_be_whole(found: Reading | Unreadable) -> bool:
    if isinstance(found, Unreadable):
        return False
    return bool(found.document or found.paper.body or found.paper.source)


def on_all_cores(
    choose: Callable[[Block], Preparation], blocks: Iterable[Block]
) -> Iterator[tuple[Block, list[Prepared]]]:
    """Each block, and its papers by the preparation that is chosen for them."""

    def begun() -> Iterator[tuple[Block, list[Callable[[], list[Prepared]]]]]:
        characters, cores = 0, workers.count()
        for block in blocks:
            prepare, before = choose(block), characters
            if prepare.is_portable and cores > 1:
                papers = (each.paper for each in block if isinstance(each, Reading))
                characters += sum(len(paper.abstract) + len(paper.body) for paper in papers)
            if before <= _START_WORKERS < characters:
                for _ in range(cores):  # they load the model while we go on
                    isolation.begin(functools.partial(prepare.read, []))
            yield block, list(_begin(prepare, block, texts_too=characters > _USE_WORKERS))

    # A block is finished only once the next is begun, so that the workers never wait.
    for (block, jobs), _ in itertools.pairwise(itertools.chain(begun(), [((), [])])):
        yield block, [each for finish in jobs for each in finish()]


def _begin(
    prepare: Preparation, block: Block, texts_too: bool
) -> Iterator[Callable[[], list[Prepared]]]:
    """Each file is a job of its own, since the limits of time and memory are for one file."""
    if not prepare.is_portable:
        yield functools.partial(prepare, block)
        return
    for are_files, run in itertools.groupby(block, sources.is_unopened):
        while job := list(itertools.islice(run, 1 if are_files else _TEXTS_AT_ONCE)):
            if are_files or texts_too:
                bare = [dataclasses.replace(each, cells={}) for each in job]
                outcome = isolation.begin(functools.partial(prepare, bare))
                yield functools.partial(_finish, prepare, job, outcome)
            else:
                yield functools.partial(prepare, job)


def _finish(
    prepare: Preparation, job: Block, outcome: Callable[[], list[Prepared]]
) -> list[Prepared]:
    try:
        done = zip(job, outcome(), strict=True)
    except isolation.Stopped as stopped:
        # A paper whose file stopped the worker may still have a text in its table.
        return prepare([_without_file(each, stopped) for each in job])
    return [each._replace(cells={**given.cells, **each.cells}) for given, each in done]


def _without_file(given: Reading | Unreadable, stopped: isolation.Stopped) -> Reading | Unreadable:
    if isinstance(given, Reading) and sources.is_unopened(given):
        return sources.merged(given, stopped.at(given.paper))
    return given


def _prepared(reading: Reading, result: Any, own_basis: str) -> Prepared:
    paper = reading.paper
    cells = {**reading.cells, "title": paper.title, "abstract": paper.abstract}
    return Prepared(paper.id, result, own_basis, reading.warning, cells)


class Prediction(NamedTuple):
    score: Any
    warning: str


@dataclasses.dataclass(frozen=True)
class Portable:
    path: Path
    loaded: Predictor | None
    # Workers outlive a scorer, and the folder may hold another run by the next one.
    token: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4)

    def __reduce__(self) -> tuple:
        return Portable, (self.path, None, self.token)

    @property
    def predictor(self) -> Predictor:
        return self.loaded or _load(self.path, self.token)

    def examples(self, readings: Sequence[Reading]) -> Sequence[Any]:
        return self.predictor.read_found(readings)

    def predictions(self, readings: Sequence[Reading]) -> list[Prediction | Unreadable]:
        examples, predictor = self.examples(readings), self.predictor
        examples = [
            Unreadable(reading.paper.id, why)
            if not isinstance(each, Unreadable) and (why := predictor.refusal(each))
            else each
            for reading, each in zip(readings, examples, strict=True)
        ]
        usable = [each for each in examples if not isinstance(each, Unreadable)]
        scores = iter(predictor.scores(usable).tolist() if usable else [])
        return [
            each
            if isinstance(each, Unreadable)
            else Prediction(next(scores), " ".join(predictor.warnings(each)))
            for each in examples
        ]


@functools.lru_cache(2)  # a run may have a model of abstracts and one of whole papers
def _load(path: Path, token: uuid.UUID) -> Predictor:
    return open_predictor(Run(path))


Input = sources.Input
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
        return basis_of(reading)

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

    def score_blocks(self, blocks: Iterable[Block]) -> Iterator[Score]:
        for block, prepared in on_all_cores(self._preparation, blocks):
            yield from self._rows(prepared, [each.origin for each in block])

    def layout(
        self, columns: Mapping[str, str] | None = None, encoding: str = "", pdfs: str | Path = ""
    ) -> tables.TableLayout:
        """A table's columns are also looked for under the names that training was given."""
        usual = settings.table_layout(self.run.config)["columns"]
        return tables.TableLayout(columns or {}, encoding, str(pdfs), usual)

    def score_found(self, found: Sequence[Reading | Unreadable]) -> Iterator[Score]:
        return self.score_blocks([found])

    def examples(self, blocks: Iterable[Block]) -> Iterator[list[Prepared]]:
        """Each block's papers as this run's own model reads them, whatever their basis."""
        prepare = self._preparation_by(self._portable.examples)
        return (prepared for _, prepared in on_all_cores(lambda _: prepare, blocks))

    def score_readings(self, readings: Sequence[Reading | Unreadable]) -> Iterator[Score]:
        prepared = self._preparation(readings).of_opened(readings)
        yield from self._rows(prepared, [""] * len(readings))

    def _preparation(self, found: Sequence[Reading | Unreadable]) -> Preparation:
        if not self._has_two_models:
            return self._preparation_by(self._portable.predictions)
        # The second model is not loaded for a table of abstracts.
        second = self.on(WHOLE_PAPER if any(map(may_be_whole, found)) else ABSTRACT)
        return Preparation(
            self._portable.predictions,
            second._portable.predictions,
            opens_files=self.predictor.reads_text,
            is_portable=self.predictor.is_portable and second.predictor.is_portable,
        )

    def _preparation_by(self, read: ReadFound) -> Preparation:
        return Preparation(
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
