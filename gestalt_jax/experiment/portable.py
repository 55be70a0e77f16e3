"""A run's predictor, in a form that can be sent to a worker process, which loads its own copy."""

import dataclasses
import functools
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gestalt_jax.errors import Unreadable
from gestalt_jax.experiment.registry import open_predictor
from gestalt_jax.families.base import Predictor
from gestalt_jax.reading.result import Reading
from gestalt_jax.runs.run_folder import Run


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
