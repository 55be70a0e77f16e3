"""The task of both papers: whether a paper was accepted."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gestalt_jax.evaluation import calibration, significance
from gestalt_jax.evaluation import metrics as evaluation
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.evaluation.tasks.base import Task, Wording


class Acceptance(Task):
    """The label is 1 or 0, and the score is the probability of acceptance."""

    name, column, label_name = "accept", "accepted", "accepted"
    group_names = ("rejected", "accepted")
    has_classes, is_decision, outputs = True, True, 2
    metrics = {"accuracy": evaluation.accuracy, "auc": evaluation.auc}
    metrics_within = {"accuracy": evaluation.accuracy_within, "auc": evaluation.auc_within}
    headline, baseline_name, test_name = "auc", "majority", "McNemar"
    test_metric = "accuracy"

    def is_better(self, labels: np.ndarray) -> np.ndarray:
        return labels == 1

    def linear_model(self, penalty: float) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=1 / penalty, max_iter=1000)

    def from_linear(self, linear: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # not SciPy's, which every worker would have to import
            return 1 / (1 + np.exp(-linear))

    def to_linear(self, scores: np.ndarray) -> np.ndarray:
        return calibration.log_odds(scores)

    def linear_loss(self, linear: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, linear) - labels * linear

    def p_value(self, labels: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
        return significance.mcnemar(
            *(significance.vote(each) == labels for each in (first, second))
        )

    def interpreter(self, validation: Predictions) -> Callable[[float], float]:
        return float if validation.scaling else calibration.platt(validation)

    def wording(self, validation: Predictions, score: float) -> Wording:
        chance = np.clip(self.interpreter(validation)(score), 0.01, 0.99)
        note = (
            f"Of past papers that scored like this one, {100 * chance:.0f} in 100 were accepted. "
            f"Of all past papers, {100 * calibration.base_rate(validation):.0f} in 100 were."
        )
        return Wording(f"{chance:.0%}", "chance of acceptance", note)

    def trust(self, test: dict[str, float], intervals: dict[str, list[float]]) -> str:
        low, high = (100 * end for end in intervals["auc"])
        return (
            "Given one accepted and one rejected paper, this model picks the accepted one "
            f"{100 * test['auc']:.0f} times in 100 ({low:.0f} to {high:.0f}). A coin gets 50."
        )
