"""What the linear families share: their targets, their penalty, and their strongest terms."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import joblib
import numpy as np
from ml_collections import ConfigDict

from gestalt_jax.data.examples import Dataset, Example, Pooled
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import cohorts, multiclass
from gestalt_jax.evaluation.tasks import Task
from gestalt_jax.training.run_folder import Run

_FITS_AT_ONCE = 4  # each may hold a copy of the features
_SKETCH_SIZE = 1024


class Standing(NamedTuple):
    example: Example
    cohort: str
    standing: float  # a weighted mean of its labels, each standardised within its cohort
    is_also_only: bool  # it has only the label of the second task


def check_also(config: ConfigDict) -> None:
    if config.also == config.task:
        raise UserError("'also' must name another task than 'task', or be empty")


def standings(config: ConfigDict, dataset: Dataset, splits: Sequence[str]) -> list[Standing]:
    labelled = [(dataset, 1 - config.also_weight), (dataset.also, config.also_weight)]
    found: dict[str, Standing] = {}
    totals: dict[str, np.ndarray] = {}
    for each, share in ((each, share) for each, share in labelled if each):
        part = Pooled([each.splits[split] for split in splits])
        names = part.cohorts if config.data.cohort else [""] * len(part)
        values = cohorts.standardised(part.labels, cohorts.codes(names))
        for index, paper in enumerate(part.ids):
            found.setdefault(paper, Standing(part[index], names[index], 0, each is not dataset))
            totals[paper] = totals.get(paper, 0) + share * np.array([values[index], 1])
    return [each._replace(standing=np.divide(*totals[paper])) for paper, each in found.items()]


def line(task: Task, standings: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The slope and intercept that turn a standing into the task's linear score."""
    centre, spread = standings.mean(), standings.std() or 1
    fitted = task.linear_model(1.0).fit((standings[:, None] - centre) / spread, labels)
    # A few validation papers may be ranked backwards by chance. The order is kept even then.
    slope = max(fitted.coef_.item(), 1e-3) / spread
    return float(slope), float(np.ravel(fitted.intercept_)[0] - slope * centre)


def best_fit(
    run: Run, dataset: Dataset, seen: Any, held_out: Any, penalties: Sequence[float]
) -> tuple[float, np.ndarray, np.ndarray]:
    """The penalty that does best on validation, with its weights and bias. A tie takes the larger.

    `seen` and `held_out` are the features of the training and the validation papers.
    """
    training, validation = dataset.splits["train"], dataset.splits["validation"]
    task, select, groups = run.task, run.config.select, dataset.cohorts("validation")
    shares = training.weights
    if task.classes and run.config.balance != "none":
        shares = multiclass.balanced(training.labels, shares)

    def fit(penalty: float) -> tuple[float, float, np.ndarray, np.ndarray]:
        model = task.linear_model(penalty).fit(seen, training.labels, shares)
        weights, bias = task.coefficients(model)
        scores = task.from_linear(held_out @ weights + bias)
        measured = task.measure(validation.labels, scores, groups)
        return task.selection_score(select, measured), penalty, weights, bias

    threads = joblib.Parallel(min(joblib.cpu_count(), _FITS_AT_ONCE), prefer="threads")
    return max(threads(map(joblib.delayed(fit), penalties)), key=lambda each: each[:2])[1:]


def sketch(rows: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Sparse vectors, each as its indices and values, in a few dense dimensions.

    This is the count sketch (Charikar et al., 2002), which keeps cosines to within about 0.03.
    """
    from sklearn.utils import murmurhash3_32

    found = []
    for places, values in rows:
        hashes = murmurhash3_32(places.astype(np.int32))
        found.append(np.bincount(hashes % _SKETCH_SIZE, np.sign(hashes) * values, _SKETCH_SIZE))
    return np.array(found, np.float32)


def strongest(effects: Iterable[tuple[float, str]], count: int = 12) -> dict[str, Any]:
    """The terms with the largest effects either way, as `Predictor.evidence` gives them."""
    ranked = sorted(effects)
    return {
        "raising": [term for effect, term in ranked[::-1][:count] if effect > 0],
        "lowering": [term for effect, term in ranked[:count] if effect < 0],
    }
