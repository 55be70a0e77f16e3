"""What a model said about each paper of one split, and the scaling that calibrates it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from gestalt_jax import files
from gestalt_jax.evaluation import metrics

# The slope stays positive, so that scaling keeps the papers' order and can be undone.
_LEAST_SLOPE = 1e-3
_RIDGE = 0.04  # on the slope of standardised logits, against few or separable papers


@dataclass(frozen=True)
class Scaling:
    """Platt scaling, for two classes or more: calibrated = softmax(slope * log(own) + intercepts).

    Scores are [..., classes], or with `is_binary` the second class's probability alone.
    """

    slope: float
    intercepts: Sequence[float]
    is_binary: bool

    @classmethod
    def fit(
        cls, labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
    ) -> "Scaling":
        """A model that ranks these papers backwards knows nothing, and gets the classes' shares."""
        logits = _logits(scores, is_binary := scores.ndim == 1)
        centre = logits.mean(axis=0)
        spread = max((logits - centre).std(), 1e-6)  # a constant model's is rounding error
        standard, targets = (logits - centre) / spread, _softened(labels, len(centre))
        shares = 1 if weights is None else weights[:, None] / weights.mean()

        # Not scikit-learn's logistic regression, which has a slope for each pair of classes.
        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            slope, intercepts = line[0], line[1:]
            fitted = scipy.special.log_softmax(slope * standard + intercepts, axis=-1)
            errors = shares * (np.exp(fitted) - targets)
            gradient = np.append(np.sum(errors * standard) + _RIDGE * slope, errors.sum(axis=0))
            return _RIDGE * slope**2 / 2 - np.sum(shares * targets * fitted), gradient

        bounds = [(_LEAST_SLOPE, None), *[(None, None)] * len(centre)]
        line = scipy.optimize.minimize(
            loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-12
        ).x
        slope = float(line[0] / spread)
        return cls(slope, (line[1:] - slope * centre).tolist(), is_binary)

    def apply(self, own: Any) -> np.ndarray:
        return self._scores(self.slope * _logits(own, self.is_binary) + self.intercepts)

    def undo(self, calibrated: Any) -> np.ndarray:
        return self._scores((_logits(calibrated, self.is_binary) - self.intercepts) / self.slope)

    def _scores(self, logits: np.ndarray) -> np.ndarray:
        probabilities = scipy.special.softmax(logits, axis=-1)
        return probabilities[..., 1] if self.is_binary else probabilities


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


def _logits(scores: Any, is_binary: bool) -> np.ndarray:
    """[..., classes], with mean 0. Only probabilities that were rounded to 0 or 1 are clipped."""
    scores = np.clip(scores, 1e-38, 1 - 1e-15)
    logits = np.log(np.stack([1 - scores, scores], axis=-1) if is_binary else scores)
    return logits - logits.mean(axis=-1, keepdims=True)


def _softened(labels: np.ndarray, classes: int) -> np.ndarray:
    """Platt's targets [papers, classes], which keep a few papers from claiming certainty.

    Each class gives about one paper's worth to the others, so their shares hardly change.
    """
    indices = labels.astype(int)
    doubt = 1 / (np.bincount(indices)[indices, None] + 2)
    return np.where(np.eye(classes)[indices], 1 - doubt, doubt / (classes - 1))
