"""Scores papers with a finished run, on all cores.

A worker process opens a file and does all the rest, so that only the result comes back, and no
`Document`. Meanwhile the caller writes the block before.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import cache, workers
from gestalt_jax.data.features import PAGES
from gestalt_jax.desk import padding
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.evaluation import baselines, calibration, triage
from gestalt_jax.evaluation.predictions import probability_column
from gestalt_jax.paper import FIELDS, LEAST_WORDS
from gestalt_jax.reading import file_cache, isolation, sources, tables
from gestalt_jax.reading.result import Reading
from gestalt_jax.training import settings
from gestalt_jax.training.families.base import Predictor
from gestalt_jax.training.families.registry import open_predictor
from gestalt_jax.training.run_folder import Run, open_run

WHOLE_PAPER, ABSTRACT = "whole paper", "abstract"
# After so many characters. Less text takes less time than starting the workers does.
_START_WORKERS, _USE_WORKERS = 300_000, 800_000
_TEXTS_AT_ONCE = 32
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


class Scorer:
    """Needs nothing but the run's folder. A network scores in float32, or in this `precision`."""

    def __init__(self, run: Run | str | Path, precision: str = "") -> None:
        self.run = open_run(run)
        state = cache.fingerprint([self.run.path])
        self.validation = self.run.predictions("validation")
        self.predictor = open_predictor(self.run, precision)
        self._targets = self.run.targets if self.run.config.data.targets else ()
        self._scalings = {name: self.run.for_target(name).scaling for name in self._targets[1:]}
        path = self.run.path.absolute()
        self._model = _Reloadable(path, self.predictor, tuple(self._scalings), state)
        self._has_two_models = bool(self.run.for_whole_papers)
        self._model_warning = _model_warning(self.run)
        self._interpreters = [
            (task, task.interpreter(validation)) for task, validation in self.run.validations()
        ]

    @functools.cached_property
    def of_whole_papers(self) -> "Scorer | None":
        return Scorer(run) if (run := self.run.for_whole_papers) else None

    def basis(self, reading: Reading) -> str:
        return _basis(reading) if self._has_two_models else ""

    def on(self, basis: str) -> "Scorer":
        """The scorer of the model that papers of this basis get."""
        return (basis == WHOLE_PAPER and self.of_whole_papers) or self

    def score(
        self,
        *given: sources.Input,
        columns: Mapping[str, str] | None = None,
        encoding: str = "",
        pdfs: str | Path = "",
        keep: Sequence[str] = (),
    ) -> Iterator[Score]:
        """A row for every paper in these files, folders and `Paper`s, in order, as they come.

        The other arguments are about tables. `keep` names columns that each must have.
        """
        layout = self.layout(columns, encoding, pdfs)
        yield from self.score_blocks(self.unopened(given, layout, keep))

    def unopened(
        self, given: Iterable[sources.Input], layout: tables.TableLayout, keep: Sequence[str] = ()
    ) -> Iterator[list[Reading | Unreadable]]:
        """`sources.unopened`, where a table must also have the columns that the run reads."""
        # A PDF gives its pages, and a label may have another name. Without one, a row is warned.
        needed = [n for n in self.predictor.columns if n not in (PAGES, *FIELDS)]
        try:
            yield from sources.unopened(given, layout, [*keep, *needed])
        except UserError as error:
            if not any(f"no column '{name}'" in str(error) for name in needed):
                raise
            raise UserError(
                f"the run reads {', '.join(needed)} beside the text, and {error}"
            ) from None

    def score_blocks(self, blocks: Iterable[Sequence[Reading | Unreadable]]) -> Iterator[Score]:
        """`score`, for the papers of `sources.unopened`, whose files may also be open already."""
        # A block is finished only once the next is begun, so that the workers never wait.
        begun = itertools.chain(self._begun(blocks), [((), [])])
        for (block, jobs), _ in itertools.pairwise(begun):
            for given, row in zip(block, [row for finish in jobs for row in finish()], strict=True):
                cells = {**given.cells, **row.cells}
                yield self.on(row.basis).interpret(row, source=given.origin, cells=cells)

    def _begun(
        self, blocks: Iterable[Sequence[Reading | Unreadable]]
    ) -> Iterator[tuple[Sequence[Reading | Unreadable], list[Callable[[], list[Score]]]]]:
        """Each block with its jobs, which give their rows when they are called."""
        characters, cores = 0, workers.count()
        for block in blocks:
            papers = [each.paper for each in block if isinstance(each, Reading)]
            models = {"": self._model}
            if self._has_two_models:  # the second is not loaded for a table of abstracts
                second = self.on(WHOLE_PAPER) if any(p.body or p.source for p in papers) else self
                models = {ABSTRACT: self._model, WHOLE_PAPER: second._model}
            predict = functools.partial(
                _predict, models, self.predictor.reads_text, Run(self.run.path)
            )
            if not all(model.predictor.is_portable for model in models.values()):
                yield block, [functools.partial(predict, block)]
                continue
            before = characters
            if cores > 1:
                characters += sum(len(paper.abstract) + len(paper.body) for paper in papers)
            if before <= _START_WORKERS < characters:
                for _ in range(cores):  # they load the model while we go on
                    isolation.begin(self._model.preload)
            states = [(basis, model.path, model.state) for basis, model in models.items()]
            yield block, list(_jobs(predict, states, block, texts_too=characters > _USE_WORKERS))

    def interpret(self, row: Score, **fields: Any) -> Score:
        """Completes a row whose `score` is still the predictor's own, and sets these `fields`."""
        if row.score is None:
            return dataclasses.replace(row, **fields)
        task, scaling = self.run.task, self.validation.scaling
        score: Any = scaling.apply(row.score).tolist() if scaling else row.score
        fields |= {
            each.score_column: interpreter(score) for each, interpreter in self._interpreters
        }
        if task.classes:
            fields["probabilities"] = dict(zip(task.classes, score, strict=True))
        if self._targets:
            fields["targets"] = {self._targets[0]: score} | {
                name: its.apply(row.targets[name]).item() if its else row.targets[name]
                for name, its in self._scalings.items()
            }
        others, number = task.as_number(self.validation, score)
        fields |= {"score": number, "percentile": calibration.percentile(others, number)}
        return dataclasses.replace(row, model_warning=self._model_warning, **fields)

    def layout(
        self, columns: Mapping[str, str] | None = None, encoding: str = "", pdfs: str | Path = ""
    ) -> tables.TableLayout:
        """A table's columns are also looked for under the names that training was given."""
        usual = settings.table_layout(self.run.config)["columns"]
        return tables.TableLayout(columns or {}, encoding, str(pdfs), usual)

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

    @functools.cached_property
    def columns(self) -> list[str]:
        """The fields of `Score` that this run fills, with a column for each probability."""
        own = [task.score_column for task, _ in self._interpreters]
        own += map(probability_column, self.run.task.classes)
        own += map(target_column, self._targets)
        basis = ["basis"] * self._has_two_models
        models = filter(None, [self.run, self.run.for_whole_papers])
        weak = ["model_warning"] * any(map(_model_warning, models))
        return ["id", "score", "error", *own, "percentile", "warning", "source", *basis, *weak]


def _model_warning(run: Run) -> str:
    if not run.results["beats_baseline"]:
        return f"The model is {baselines.NO_BETTER}."
    weak = [name for name in run.targets[1:] if not run.for_target(name).results["beats_baseline"]]
    return f"For {' and '.join(weak)}, the model is {baselines.NO_BETTER}." if weak else ""


def _basis(reading: Reading) -> str:
    return WHOLE_PAPER if reading.has_words(LEAST_WORDS) else ABSTRACT


@dataclasses.dataclass(frozen=True)
class _Reloadable:
    """A run's predictor that is pickled as its path, so that each worker loads it only once."""

    path: Path
    loaded: Predictor | None
    further: tuple[str, ...]  # the run's targets after the first
    state: str  # of its files. Workers outlive a scorer, and the folder may then hold another run.

    def __reduce__(self) -> tuple:
        return _Reloadable, (self.path, None, self.further, self.state)

    @property
    def predictor(self) -> Predictor:
        return self.loaded or _load(self.path, self.state)

    def preload(self) -> None:
        _load(self.path, self.state)

    def rows(self, readings: Sequence[Reading], basis: str) -> Iterator[Score]:
        predictor = self.predictor
        examples = usable_examples(predictor, readings)
        usable = [each for each in examples if not isinstance(each, Unreadable)]
        score = predictor.target_scores if self.further else predictor.scores
        scores = iter(score(usable).tolist() if usable else [])
        for reading, example in zip(readings, examples, strict=True):
            cells = {"title": reading.paper.title, "abstract": reading.paper.abstract}
            if isinstance(example, Unreadable):
                yield Score(reading.id, error=example.reason, cells=cells)
            else:
                warning = " ".join([reading.warning, *predictor.warnings(example)]).strip()
                first, *rest = next(scores) if self.further else [next(scores)]
                targets = dict(zip(self.further, rest, strict=True))
                yield Score(
                    reading.id, first, warning=warning, cells=cells, basis=basis, targets=targets
                )


@functools.lru_cache(2)  # a run may have a model of abstracts and one of whole papers
def _load(path: Path, state: str) -> Predictor:
    return open_predictor(Run(path))


def usable_examples(predictor: Predictor, readings: Sequence[Reading]) -> list[Any]:
    """For each paper its example, or an `Unreadable` that says why it can have no score."""
    return [
        Unreadable(reading.id, why)
        if not isinstance(each, Unreadable) and (why := predictor.refusal(each))
        else each
        for reading, each in zip(readings, predictor.read_found(readings), strict=True)
    ]


def _predict(
    models: Mapping[str, _Reloadable],
    opens_files: bool,
    run: Run,
    block: Sequence[Reading | Unreadable],
) -> list[Score]:
    """Each paper's row by the model of its basis, for `Scorer.interpret` to complete."""
    has_two = WHOLE_PAPER in models
    if opens_files:  # even beside an abstract, a file may be corrupt or hide text
        block = sources.completed(block, every_pdf=True, unless_body=not has_two)
    block = padding.as_scored(run, block)
    readings = [each for each in block if isinstance(each, Reading)]
    bases = [_basis(each) if has_two else "" for each in readings]
    rows = {
        own: models[own].rows([r for r, b in zip(readings, bases, strict=True) if b == own], own)
        for own in set(bases)
    }
    in_order = (next(rows[basis]) for basis in bases)
    return [
        next(in_order)
        if isinstance(each, Reading)
        else Score(each.id, error=each.reason, cells=each.cells, whole_table=each.whole_table)
        for each in block
    ]


def _kept(predict: Callable[..., list[Score]], models: Any, job: list[Reading]) -> list[Score]:
    paper = job[0].paper
    if paper.source != paper.pdf:
        return predict(job)
    return file_cache.outcome(Path(paper.pdf), [models, job], functools.partial(predict, job))


def _jobs(
    predict: Callable[..., list[Score]],
    models: Any,
    block: Sequence[Reading | Unreadable],
    texts_too: bool,
) -> Iterator[Callable[[], list[Score]]]:
    """Each file is a job of its own, since the limits of time and memory are for one file."""

    def finish(job: list[Any], outcome: Callable[[], list[Score]]) -> list[Score]:
        try:
            return outcome()
        except isolation.Stopped as stopped:
            # A paper whose file stopped the worker may still have a text in its table.
            if sources.is_unopened(job[0]):
                job = [sources.merged(job[0], stopped.at(job[0].paper))]
            return predict(job)

    for are_files, alike in itertools.groupby(block, sources.is_unopened):
        for job in workers.blocks(alike, 1 if are_files else _TEXTS_AT_ONCE):
            if are_files or texts_too:
                bare = [dataclasses.replace(each, cells={}) for each in job]
                work = functools.partial(_kept, predict, models) if are_files else predict
                yield functools.partial(finish, job, isolation.begin(functools.partial(work, bare)))
            else:
                yield functools.partial(predict, job)
