"""From papers as they were found to a model's examples or predictions, on all cores.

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
from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import LEAST_WORDS
from gestalt_jax.reading import completion, isolation
from gestalt_jax.reading.result import Reading
from gestalt_jax.training.families.base import Predictor
from gestalt_jax.training.families.registry import open_predictor
from gestalt_jax.training.run_folder import Run

WHOLE_PAPER, ABSTRACT = "whole paper", "abstract"
# After so many characters. Less text takes less time than starting the workers does.
_START_WORKERS, _USE_WORKERS = 300_000, 800_000
_TEXTS_AT_ONCE = 32

Found = Reading | Unreadable
Block = Sequence[tuple[str, Found]]  # each paper after the file that it came from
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

    def __call__(self, found: Sequence[Found]) -> list[Prepared]:
        if self.opens_files:  # even beside an abstract, a file may be corrupt or hide text
            found = completion.completed(found, every_pdf=True, unless_body=not self.read_whole)
        return self.of_opened(found)

    def of_opened(self, found: Sequence[Found]) -> list[Prepared]:
        readings = [each for each in found if isinstance(each, Reading)]
        bases = [basis(each) if self.read_whole else "" for each in readings]
        results = {}
        for own in set(bases):
            read = (own == WHOLE_PAPER and self.read_whole) or self.read
            results[own] = iter(read([r for r, b in zip(readings, bases, strict=True) if b == own]))
        made = (_prepared(r, next(results[b]), b) for r, b in zip(readings, bases, strict=True))
        return [
            next(made) if isinstance(each, Reading) else Prepared(each.id, each, "", "", each.cells)
            for each in found
        ]


def basis(reading: Reading) -> str:
    return WHOLE_PAPER if reading.words >= LEAST_WORDS else ABSTRACT


def may_be_whole(found: Found) -> bool:
    if isinstance(found, Unreadable):
        return False
    return bool(found.document or found.paper.body or found.paper.source)


def on_all_cores(
    choose: Callable[[Sequence[Found]], Preparation], blocks: Iterable[Block]
) -> Iterator[tuple[Block, list[Prepared]]]:
    """Each block, and its papers by the preparation that is chosen for them."""

    def begun() -> Iterator[tuple[Block, list[Callable[[], list[Prepared]]]]]:
        characters, cores = 0, workers.count()
        for block in blocks:
            found, before = [each for _, each in block], characters
            prepare = choose(found)
            if prepare.is_portable and cores > 1:
                papers = (each.paper for each in found if isinstance(each, Reading))
                characters += sum(len(paper.abstract) + len(paper.body) for paper in papers)
            if before <= _START_WORKERS < characters:
                for _ in range(cores):  # they load the model while we go on
                    isolation.begin(functools.partial(prepare.read, []))
            yield block, list(_begin(prepare, found, texts_too=characters > _USE_WORKERS))

    # A block is finished only once the next is begun, so that the workers never wait.
    for (block, jobs), _ in itertools.pairwise(itertools.chain(begun(), [((), [])])):
        yield block, [each for finish in jobs for each in finish()]


def _begin(
    prepare: Preparation, block: Sequence[Found], texts_too: bool
) -> Iterator[Callable[[], list[Prepared]]]:
    """Each file is a job of its own, since the limits of time and memory are for one file."""
    if not prepare.is_portable:
        yield functools.partial(prepare, block)
        return
    for are_files, run in itertools.groupby(block, completion.is_unopened):
        while job := list(itertools.islice(run, 1 if are_files else _TEXTS_AT_ONCE)):
            if are_files or texts_too:
                bare = [dataclasses.replace(each, cells={}) for each in job]
                outcome = isolation.begin(functools.partial(prepare, bare))
                yield functools.partial(_finish, prepare, job, outcome)
            else:
                yield functools.partial(prepare, job)


def _finish(
    prepare: Preparation, job: Sequence[Found], outcome: Callable[[], list[Prepared]]
) -> list[Prepared]:
    try:
        done = zip(job, outcome(), strict=True)
    except isolation.Stopped as stopped:
        # A paper whose file stopped the worker may still have a text in its table.
        return prepare([_without_file(each, stopped) for each in job])
    return [each._replace(cells={**given.cells, **each.cells}) for given, each in done]


def _without_file(given: Found, stopped: isolation.Stopped) -> Found:
    if isinstance(given, Reading) and completion.is_unopened(given):
        return completion.merged(given, stopped.at(given.paper))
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
