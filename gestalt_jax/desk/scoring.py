"""Scores papers with a finished run, on all cores, while the caller writes the block before."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import cache, workers
from gestalt_jax.data.features import PAGES
from gestalt_jax.desk import score_jobs
from gestalt_jax.desk.scores import ABSTRACT, WHOLE_PAPER, Score, target_column
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.evaluation import baselines, calibration, triage
from gestalt_jax.evaluation.predictions import probability_column
from gestalt_jax.paper import FIELDS
from gestalt_jax.reading import isolation, sources, tables
from gestalt_jax.reading.result import Reading
from gestalt_jax.training import settings
from gestalt_jax.training.families.registry import open_predictor
from gestalt_jax.training.run_folder import Run, open_run

# After so many characters. Less text takes less time than starting the workers does.
_START_WORKERS, _USE_WORKERS = 300_000, 800_000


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
        self._model = score_jobs.Reloadable(path, self.predictor, tuple(self._scalings), state)
        self._has_two_models = bool(self.run.for_whole_papers)
        self._model_warning = _model_warning(self.run)
        self._interpreters = [
            (task, task.interpreter(validation)) for task, validation in self.run.validations()
        ]

    @functools.cached_property
    def of_whole_papers(self) -> "Scorer | None":
        return Scorer(run) if (run := self.run.for_whole_papers) else None

    def basis(self, reading: Reading) -> str:
        return score_jobs.basis_of(reading) if self._has_two_models else ""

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
                score_jobs.predict_rows, models, self.predictor.reads_text, Run(self.run.path)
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
            yield (
                block,
                list(score_jobs.begun(predict, states, block, texts_too=characters > _USE_WORKERS)),
            )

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
