"""A cross-validated run scores a new paper with the mean of its folds' models."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gestalt_jax.evaluation.common_scale import CommonScale
from gestalt_jax.families.base import Committee, Predictor
from gestalt_jax.paper import Paper
from gestalt_jax.runs.run_folder import Run, open_run


def common_scale(folds: Sequence[Run]) -> CommonScale:
    validation, test = (
        [fold.predictions(split).uncalibrated() for fold in folds]
        for split in ("validation", "test")
    )
    return CommonScale.fit(folds[0].task, validation, test)


class FoldedPredictor(Committee):
    """The first fold explains."""

    def __init__(self, run: Run, open_predictor: Callable[[Run], Predictor]) -> None:
        folds = [open_run(run.fold(number)) for number in range(run.results["chosen"]["folds"])]
        super().__init__(list(map(open_predictor, folds)))
        self.scale = common_scale(folds)

    def scores(self, examples: Sequence[Any]) -> np.ndarray:
        return self.scale.mean([member.scores(examples) for member in self.members])

    def evidence(self, paper: Paper, example: Any) -> dict[str, Any]:
        return self.members[0].evidence(paper, example)
