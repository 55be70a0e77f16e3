"""The things that can be predicted. Each task holds its label, loss, metrics and wording.

To add one, subclass `Regression` or `Task`, and list it in `TASKS`.
"""

import abc
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy

from gestalt_jax.evaluation import calibration, metrics, significance
from gestalt_jax.evaluation.metrics import Metric
from gestalt_jax.evaluation.predictions import Predictions


class Wording(NamedTuple):
    """One prediction as the report says it: "31%", "chance of acceptance", and a note."""

    figure: str
    unit: str
    note: str


class Task(abc.ABC):
    name: str
    column: str  # the field of `Paper`, and the column of a table, that gives the label
    label_name: str  # on a plot's axis
    group_names: tuple[str, str]  # of the worse papers and of the better ones
    has_classes: bool  # the label is 0 or 1, so classes can be balanced and a cut-off set
    outputs: int  # of a network's last layer
    metrics: Mapping[str, Metric]
    headline: str  # the metric that selects a model and compares two
    baseline_name: str  # of the model that gives every paper the same score
    test_name: str  # of the paired significance test
    score_column: str  # the field of `Score` that `interpreter` fills

    def label(self, paper: Any) -> float | None:
        value = getattr(paper, self.column)
        return None if value is None else float(value)

    @abc.abstractmethod
    def is_better(self, labels: np.ndarray) -> np.ndarray:
        """Divides papers into the two groups of `group_names`."""

    @abc.abstractmethod
    def loss_name(self, regression_loss: str) -> str:
        """The key in `training.supervised.LOSSES` that a network trains with."""

    @abc.abstractmethod
    def linear_model(self, penalty: float) -> Any:
        """A scikit-learn estimator with this L2 penalty."""

    @abc.abstractmethod
    def from_linear(self, linear: np.ndarray) -> np.ndarray:
        """A linear model's outputs as scores."""

    @abc.abstractmethod
    def to_linear(self, scores: np.ndarray) -> np.ndarray:
        """The inverse of `from_linear`."""

    @abc.abstractmethod
    def linear_loss(self, linear: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each paper's loss. Its derivative must be `from_linear(linear) - labels`."""

    @abc.abstractmethod
    def p_value(self, labels: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
        """Of the paired test between two models, each with scores of shape [seeds, papers]."""

    @abc.abstractmethod
    def interpreter(self, validation: Predictions) -> Callable[[float], float]:
        """Turns a score into the number that a person wants: a probability, or a count."""

    @abc.abstractmethod
    def wording(self, validation: Predictions, score: float) -> Wording: ...

    def measure(self, labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
        return {name: float(metric(labels, scores)) for name, metric in self.metrics.items()}

    def intervals(self, labels: np.ndarray, scores: np.ndarray) -> dict[str, list[float]]:
        return {name: metrics.interval(each, labels, scores) for name, each in self.metrics.items()}

    def baseline(self, labels: np.ndarray, training_mean: float) -> dict[str, float]:
        """The metrics of always answering with the training split's majority class, or its mean."""
        return self.measure(labels, np.full(len(labels), training_mean))

    def selection_score(self, select: str, measured: dict[str, float]) -> float:
        """The metric that `config.select` names, signed so that the best model has the highest."""
        name = self.headline if select == "auto" else select
        return -measured[name] if name in metrics.LOWER_IS_BETTER else measured[name]

    def paired(
        self, labels: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> significance.Paired:
        """Compares two models' [seeds, papers] scores, after averaging each model's seeds."""
        metric, merged = self.metrics[self.headline], (first.mean(axis=0), second.mean(axis=0))

        def gain(truth: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
            return metric(truth, ours) - metric(truth, theirs)

        return significance.Paired(
            float(gain(labels, *merged)),
            metrics.interval(gain, labels, *merged),
            self.p_value(labels, first, second),
        )


class Acceptance(Task):
    """The label is 1 or 0, and the score is the probability of acceptance."""

    name, column, label_name = "accept", "accepted", "accepted"
    group_names = ("rejected", "accepted")
    has_classes, outputs = True, 2
    metrics = {"accuracy": metrics.accuracy, "auc": metrics.auc}
    headline, baseline_name, test_name = "auc", "majority", "McNemar"
    score_column = "calibrated"

    def is_better(self, labels: np.ndarray) -> np.ndarray:
        return labels == 1

    def loss_name(self, regression_loss: str) -> str:
        return "cross_entropy"

    def linear_model(self, penalty: float) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=1 / penalty, max_iter=1000)

    def from_linear(self, linear: np.ndarray) -> np.ndarray:
        return scipy.special.expit(linear)

    def to_linear(self, scores: np.ndarray) -> np.ndarray:
        return calibration.log_odds(scores)

    def linear_loss(self, linear: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, linear) - labels * linear

    def p_value(self, labels: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
        return significance.mcnemar(
            *(significance.vote(each) == labels for each in (first, second))
        )

    def interpreter(self, validation: Predictions) -> Callable[[float], float]:
        return calibration.platt(validation)

    def wording(self, validation: Predictions, score: float) -> Wording:
        chance = np.clip(self.interpreter(validation)(score), 0.01, 0.99)
        note = f"Calibrated on past papers, of which {validation.labels.mean():.0%} were accepted."
        return Wording(f"{chance:.0%}", "chance of acceptance", note)


class Regression(Task):
    """The label is a number, and the score is an estimate of it."""

    has_classes, outputs = False, 1
    metrics: Mapping[str, Metric] = {"r2": metrics.r2, "mse": metrics.mse, "mae": metrics.mae}
    headline, baseline_name, test_name = "r2", "mean", "Wilcoxon"

    def is_better(self, labels: np.ndarray) -> np.ndarray:
        return labels > np.median(labels)

    def loss_name(self, regression_loss: str) -> str:
        return regression_loss

    def linear_model(self, penalty: float) -> Any:
        from sklearn.linear_model import Ridge

        return Ridge(penalty)

    def from_linear(self, linear: np.ndarray) -> np.ndarray:
        return linear

    def to_linear(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def linear_loss(self, linear: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.square(linear - labels) / 2

    def p_value(self, labels: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
        errors = (np.abs(each.mean(axis=0) - labels) for each in (first, second))
        return significance.wilcoxon(*errors)


class Citations(Regression):
    name, column, label_name = "citations", "citations", "ln(citations + 1)"
    group_names = ("less cited", "more cited")
    score_column = "citations"

    def label(self, paper: Any) -> float | None:
        return None if paper.citations is None else math.log1p(paper.citations)

    def interpreter(self, validation: Predictions) -> Callable[[float], float]:
        return calibration.citation_count

    def wording(self, validation: Predictions, score: float) -> Wording:
        low, middle, high = calibration.citation_range(validation, score)
        note = (
            "By the model's past errors, 8 in 10 such papers get "
            f"between {low:,.0f} and {high:,.0f}."
        )
        return Wording(f"{middle:,.0f}", "citations", note)


TASKS: dict[str, Task] = {task.name: task for task in (Acceptance(), Citations())}
