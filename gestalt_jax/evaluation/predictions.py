"""What a model said about each paper of one split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gestalt_jax import files


def probability_column(name: str) -> str:
    return f"p_{name}"


@dataclass(frozen=True)
class Predictions:
    ids: Sequence[str]
    labels: np.ndarray  # as the task defines them
    scores: np.ndarray  # [papers], or for a user's classes [papers, classes]
    cohorts: np.ndarray | None = None  # each paper's, as an integer, if labels count within them
    weights: np.ndarray | None = None  # that restore the real mix of papers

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
        return Predictions(ids, self.labels[order], self.scores[order], cohorts, weights)

    def write(self, path: Path, *, as_classes: bool, names: Sequence[str] = ()) -> None:
        """With the `names` of a user's classes, each has a column in place of `score`."""
        labels = self.labels.astype(int if as_classes else float)
        columns = {"id": self.ids, "label": labels.tolist(), "score": self.scores.tolist()}
        if names:
            del columns["score"]
            columns["label"] = [names[index] for index in labels]
            columns["predicted"] = [names[index] for index in self.scores.argmax(axis=1)]
            columns |= zip(map(probability_column, names), self.scores.T.tolist(), strict=True)
        if self.cohorts is not None:
            columns["cohort"] = self.cohorts.tolist()
        if self.weights is not None:
            columns["weight"] = self.weights.tolist()
        with files.replacing(path) as stream:
            files.write_rows(stream, [list(columns), *zip(*columns.values(), strict=True)])
