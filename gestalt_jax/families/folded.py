"""A cross-validated run scores a new paper with the mean of its folds' models."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gestalt_jax.evaluation.common_scale import CommonScale
from gestalt_jax.families.base import Predictor
from gestalt_jax.paper import Paper
from gestalt_jax.reading.result import Reading
from gestalt_jax.runs.run_folder import Run, open_run


def common_scale(folds: Sequence[Run]) -> CommonScale:
    held_out = ([fold.predictions(split) for fold in folds] for split in ("validation", "test"))
    return CommonScale.fit(folds[0].task, *held_out)


class FoldedPredictor(Predictor):
    """The folds read papers alike, so the first reads for all. It also embeds and explains."""

    def __init__(self, run: Run, open_predictor: Callable[[Run], Predictor]) -> None:
        folds = [open_run(run.fold(number)) for number in range(run.results["chosen"]["folds"])]
        self.members, self.scale = list(map(open_predictor, folds)), common_scale(folds)
        self.reads_text = self.members[0].reads_text

    def read(self, papers: Sequence[Paper]) -> Sequence[Any]:
        return self.members[0].read(papers)

    def read_found(self, readings: Sequence[Reading]) -> Sequence[Any]:
        return self.members[0].read_found(readings)

    def scores(self, examples: Sequence[Any]) -> np.ndarray:
        return self.scale.mean([member.scores(examples) for member in self.members])

    def vectors(self, examples: Sequence[Any]) -> np.ndarray:
        return self.members[0].vectors(examples)

    def warnings(self, example: Any) -> Iterator[str]:
        return self.members[0].warnings(example)

    def evidence(self, paper: Paper, example: Any) -> dict[str, Any]:
        return self.members[0].evidence(paper, example)
