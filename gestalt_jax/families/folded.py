"""A cross-validated run scores a new paper with the mean of its folds' models."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gestalt_jax.data.paper import Paper
from gestalt_jax.experiment.runs import Run, open_run
from gestalt_jax.families import open_predictor


class Folded:
    """The folds read papers alike, so the first reads for all. It also warns and explains."""

    def __init__(self, run: Run) -> None:
        folders = (run.path / "folds" / str(fold) for fold in range(run.config.folds))
        self.members = [open_predictor(open_run(folder)) for folder in folders]
        self.reads_text = self.members[0].reads_text

    def read(self, papers: Sequence[Paper]) -> Sequence[Any]:
        return self.members[0].read(papers)

    def scores(self, examples: Sequence[Any]) -> np.ndarray:
        return np.mean([member.scores(examples) for member in self.members], axis=0)

    def warnings(self, example: Any) -> Iterator[str]:
        return self.members[0].warnings(example)

    def evidence(self, paper: Paper, example: Any) -> dict[str, Any]:
        return self.members[0].evidence(paper, example)
