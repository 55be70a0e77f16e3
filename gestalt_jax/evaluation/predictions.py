"""What a model said about each paper of one split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gestalt_jax import files
from gestalt_jax.evaluation import metrics
from gestalt_jax.evaluation.scaling import Scaling


def probability_column(name: str) -> str:
    return f"p_{name}"


@dataclass(frozen=True)
class Predictions:
    ids: Sequence[str]
    labels: np.ndarray  # as the task defines them
    scores: np.ndarray  # [papers], or for a user's classes [papers, classes]
    cohorts: np.ndarray | None = None  # each paper's, as an integer, if labels count within them
    weights: np.ndarray | None = None  # that restore the real mix of papers
    scaling: Scaling | None = None  # that calibrated the scores, if they are not the model's own

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        cohorts = [part.cohorts for part in parts if part.cohorts is not None]
        weights = [part.weights for part in parts if part.weights is not None]
        return cls(
            [paper_id for part in parts for paper_id in part.ids],
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate(cohorts) if cohorts else None,
            np.concatenate(weights) if weights else None,
        )

    @classmethod
    def of_columns(cls, given: Mapping[str, Any], names: Sequence[str] = ()) -> "Predictions":
        """From the columns of text that `write` wrote."""
        if names:
            labels = [names.index(files.unescaped(name)) for name in given["label"]]
            scores = np.array([given[probability_column(name)] for name in names], float).T
        else:
            labels, scores = given["label"], np.array(given["score"], float)
        return cls(
            tuple(map(files.unescaped, given["id"])),
            np.array(labels, float),
            scores,
            np.array(given["cohort"], int) if "cohort" in given else None,
            np.array(given["weight"], float) if "weight" in given else None,
        )

    def papers(self) -> frozenset[tuple[str, float]]:
        """The ids with their labels. Two models can be compared only if these are equal."""
        return frozenset(zip(self.ids, self.labels.tolist(), strict=True))

    def by_id(self) -> "Predictions":
        order = sorted(range(len(self.ids)), key=self.ids.__getitem__)
        cohorts, weights = (None if e is None else e[order] for e in (self.cohorts, self.weights))
        ids = [self.ids[index] for index in order]
        labels, scores = self.labels[order], self.scores[order]
        return Predictions(ids, labels, scores, cohorts, weights, self.scaling)

    def calibrated(self, scaling: Scaling | None) -> "Predictions":
        """From the model's own scores."""
        return (
            replace(self, scores=scaling.apply(self.scores), scaling=scaling) if scaling else self
        )

    def uncalibrated(self) -> "Predictions":
        if not self.scaling:
            return self
        return replace(self, scores=self.scaling.undo(self.scores), scaling=None)

    def scores_for(self, metric: str) -> np.ndarray:
        """Calibration leaves the predicted class as the model chose it.

        Otherwise it would undo balanced training, and a rare class might never be predicted.
        """
        return self._own(self.scores) if metric in metrics.OF_PREDICTED_CLASSES else self.scores

    @property
    def predicted(self) -> np.ndarray:
        """Each paper's predicted class, as a label."""
        own = self._own(self.scores)
        return own.argmax(axis=-1) if own.ndim > 1 else (own > 0.5).astype(int)

    def class_of(self, score: Sequence[float]) -> int:
        """Of a user's classes, the one that is predicted for a new paper with this score."""
        return int(np.argmax(self._own(np.asarray(score))))

    def _own(self, scores: np.ndarray) -> np.ndarray:
        return self.scaling.undo(scores).round(9) if self.scaling else scores  # a tie stays one

    def write(self, path: Path, *, as_classes: bool, names: Sequence[str] = ()) -> None:
        """With the `names` of a user's classes, each has a column in place of `score`."""
        labels = self.labels.astype(int if as_classes else float)
        columns = {"id": self.ids, "label": labels.tolist(), "score": self.scores.tolist()}
        if names:
            del columns["score"]
            columns["label"] = [names[index] for index in labels]
            columns["predicted"] = [names[index] for index in self.predicted]
            columns |= zip(map(probability_column, names), self.scores.T.tolist(), strict=True)
        elif as_classes and self.scaling:
            columns["predicted"] = self.predicted.tolist()
        if self.cohorts is not None:
            columns["cohort"] = self.cohorts.tolist()
        if self.weights is not None:
            columns["weight"] = self.weights.tolist()
        with files.replacing(path) as stream:
            files.write_rows(stream, [list(columns), *zip(*columns.values(), strict=True)])
