"""Several classes for a family that learns one number: a run for each class against the rest."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gestalt_jax import cache
from gestalt_jax.data.dataset import Dataset
from gestalt_jax.data.store.examples import Reader
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation.familiarity import Familiarity
from gestalt_jax.families.base import Committee, Family, Predictor, least_words
from gestalt_jax.paper import Paper
from gestalt_jax.runs import outcomes
from gestalt_jax.runs.run_folder import Run, claim, open_run


class OneAgainstRest(Family):
    uses_devices = False

    def __init__(self, family: Family) -> None:
        super().__init__(family.config, family.folder, family.name)
        self.family, self.title = family, family.title

    def check(self) -> None:
        if self.config.also:
            raise UserError("'also' needs a label with an order, and classes have none")

    def reader(self, *, keep_short: bool = False, bodies: bool = True) -> Reader:
        return self.family.reader(keep_short=keep_short, bodies=bodies)

    def train(self, run: Run, dataset: Dataset) -> None:
        config = copy.deepcopy(self.config)
        config.task = "accept"
        parts = [self._binary(dataset, index) for index in range(run.task.outputs)]
        for index, part in enumerate(parts):
            with claim(run.path / "classes" / str(index), config, part.summary) as member:
                if not member.finished:
                    type(self.family)(config, member.path, self.name).train(member, part)
        members, priors = _members(run), _priors(run)
        predictions = {
            split: outcomes.predict_split(
                dataset,
                split,
                _together(priors, [each.predictions(split).scores for each in members]),
            )
            for split in outcomes.HELD_OUT
        }
        outcomes.finish(run, predictions, {})

    def load(self, run: Run) -> Predictor:
        return OneAgainstRestPredictor(run, self.family.load)

    def _binary(self, dataset: Dataset, index: int) -> Dataset:
        splits = {split: copy.copy(part) for split, part in dataset.splits.items()}
        for split, part in splits.items():
            part.labels = 1.0 * (part.labels == index)
            if not part.labels.any():
                raise UserError(
                    f"{self.name} needs every class in every split, and the {split} split has no "
                    f"'{dataset.summary['classes'][index]}'; try tfidf, which does not"
                )
        summary = dataset.summary | {
            "digest": cache.digest([dataset.summary["digest"], index]),
            "training_mean": float(splits["train"].labels.mean()),
        }
        return dataclasses.replace(dataset, splits=splits, summary=summary)


class OneAgainstRestPredictor(Committee):
    """The member of the predicted class explains."""

    def __init__(self, run: Run, load: Callable[[Run], Predictor]) -> None:
        super().__init__(list(map(load, _members(run))))
        self.priors = _priors(run)
        first = self.members[0]
        first.familiarity = Familiarity.load(run.path)
        first.least_words = least_words(run, first.familiarity)

    def scores(self, examples: Sequence[Any]) -> np.ndarray:
        return _together(self.priors, [member.scores(examples) for member in self.members])

    def evidence(self, paper: Paper, example: Any) -> dict[str, Any]:
        return self.members[int(self.scores([example]).argmax())].evidence(paper, example)


def _members(run: Run) -> list[Run]:
    return [open_run(run.path / "classes" / str(index)) for index in range(run.task.outputs)]


def _priors(run: Run) -> list[float]:
    """What to divide each member's probability by. It is calibrated on the validation papers."""
    if run.config.balance == "none":
        return [1.0] * run.task.outputs
    return [member.predictions("validation").labels.mean() for member in _members(run)]


def _together(priors: Sequence[float], scores: Sequence[np.ndarray]) -> np.ndarray:
    """[classes, papers] to probabilities [papers, classes]."""
    odds = np.transpose(scores) / priors
    return odds / odds.sum(axis=1, keepdims=True)
