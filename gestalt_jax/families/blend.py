"""Scores with a blend: the weighted sum of its members' scores."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gestalt_jax import files
from gestalt_jax.errors import Unreadable
from gestalt_jax.evaluation import stacking
from gestalt_jax.families.base import Predictor
from gestalt_jax.paper import Paper
from gestalt_jax.reading.result import Reading
from gestalt_jax.runs.run_folder import Run, open_run


class BlendPredictor(Predictor):
    """A blend's example is a tuple of its members' examples. Members of weight 0 are not run."""

    def __init__(self, run: Run, open_predictor: Callable[[Run], Predictor]) -> None:
        with files.intact(run.path / "weights.json"):
            *weights, bias = map(float, files.read_json(run.path / "weights.json"))
        ranked = sorted(range(len(weights)), key=weights.__getitem__)
        used = [index for index in ranked if weights[index] > 0] or ranked[:1]
        self.task, self.weights = run.task, np.array([*(weights[i] for i in used), bias])
        self.members = [open_predictor(open_run(run.path / "members" / str(i))) for i in used]
        self.reads_text = any(member.reads_text for member in self.members)

    def read(self, papers: Sequence[Paper]) -> Sequence[Any]:
        return self.read_found(list(map(Reading, papers)))

    def read_found(self, readings: Sequence[Reading]) -> Sequence[Any]:
        together = zip(*(member.read_found(readings) for member in self.members), strict=True)
        return [next((e for e in each if isinstance(e, Unreadable)), each) for each in together]

    def scores(self, examples: Sequence[Any]) -> np.ndarray:
        each = [member.scores([e[i] for e in examples]) for i, member in enumerate(self.members)]
        return stacking.combine(self.task, self.weights, np.array(each))

    def vectors(self, examples: Sequence[Any]) -> np.ndarray:
        return np.hstack([m.vectors([e[i] for e in examples]) for i, m in enumerate(self.members)])

    def refusal(self, example: Any) -> str:
        pairs = zip(self.members, example, strict=True)
        return next(filter(None, (member.refusal(own) for member, own in pairs)), "")

    def warnings(self, example: Any) -> Iterator[str]:
        pairs = zip(self.members, example, strict=True)
        return iter(dict.fromkeys(text for member, own in pairs for text in member.warnings(own)))

    def evidence(self, paper: Paper, example: Any) -> dict[str, Any]:
        """Each kind of evidence comes from the heaviest member that has it."""
        found: dict[str, Any] = {}
        for member, own in zip(self.members, example, strict=True):
            found |= member.evidence(paper, own)
        return found
