"""The part of scoring that worker processes do.

A worker opens a file and does all the rest, so that only the result comes back, and no `Document`.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import workers
from gestalt_jax.desk import padding
from gestalt_jax.desk.scores import ABSTRACT, WHOLE_PAPER, Score
from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import LEAST_WORDS
from gestalt_jax.reading import file_cache, isolation, sources
from gestalt_jax.reading.result import Reading
from gestalt_jax.training.families.base import Predictor
from gestalt_jax.training.families.registry import open_predictor
from gestalt_jax.training.run_folder import Run

_TEXTS_AT_ONCE = 32


def basis_of(reading: Reading) -> str:
    return WHOLE_PAPER if reading.has_words(LEAST_WORDS) else ABSTRACT


@dataclasses.dataclass(frozen=True)
class Reloadable:
    """A run's predictor that is pickled as its path, so that each worker loads it only once."""

    path: Path
    loaded: Predictor | None
    further: tuple[str, ...]  # the run's targets after the first
    state: str  # of its files. Workers outlive a scorer, and the folder may then hold another run.

    def __reduce__(self) -> tuple:
        return Reloadable, (self.path, None, self.further, self.state)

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


def predict_rows(
    models: Mapping[str, Reloadable],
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
    bases = [basis_of(each) if has_two else "" for each in readings]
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


def begun(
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
