"""The one linear model behind `tfidf`, `ngram`, `whole` and `structure`, and the ways to fit it."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import joblib
import numpy as np

from gestalt_jax import workers
from gestalt_jax.data.examples import Dataset, Example, Examples, Preprocessor
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import metrics
from gestalt_jax.evaluation.tasks import Task
from gestalt_jax.paper import Paper
from gestalt_jax.training import settings
from gestalt_jax.training.families import base, features
from gestalt_jax.training.run_folder import Run

_FITS_AT_ONCE = 4  # each may hold a copy of the features
_PAPERS_AT_ONCE = 64


@dataclasses.dataclass(frozen=True)
class LinearModel:
    """A paper's linear score is slope × (its features · weights) + intercept."""

    views: Mapping[str, Any]  # each a `Tfidf` or a `Standardised`; they lie end to end
    weights: np.ndarray  # [features], or for a user's classes [features, classes]
    slope: float = 1.0
    intercept: Any = 0.0

    @functools.cached_property
    def places(self) -> dict[str, slice]:
        """Where each view's features lie."""
        ends = np.cumsum([len(view) for view in self.views.values()]).tolist()
        return dict(zip(self.views, map(slice, [0, *ends], ends), strict=True))

    def rows(self, examples: Iterable[Example]) -> Iterator[features.Row]:
        starts = [place.start for place in self.places.values()]
        for block in workers.blocks(examples, _PAPERS_AT_ONCE):
            for parts in zip(*(view.rows(block) for view in self.views.values()), strict=True):
                places, values = zip(*parts, strict=True)
                yield np.concatenate(list(map(np.add, places, starts))), np.concatenate(values)

    def totals(self, examples: Iterable[Example]) -> np.ndarray:
        return np.array([values @ self.weights[places] for places, values in self.rows(examples)])

    def scores(self, task: Task, examples: Iterable[Example]) -> np.ndarray:
        return task.from_linear(self.slope * self.totals(examples) + self.intercept)

    def calibrated(self, task: Task, validation: Examples) -> Self:
        """With the slope and intercept that turn its totals into these papers' labels."""
        totals = self.totals(validation)
        centre, spread = totals.mean(), totals.std() or 1
        fitted = task.linear_model(1.0).fit((totals[:, None] - centre) / spread, validation.labels)
        # A few validation papers may be ranked backwards by chance. The order is kept even then.
        slope = float(max(fitted.coef_.item(), 1e-3) / spread)
        intercept = float(np.ravel(fitted.intercept_)[0] - slope * centre)
        return dataclasses.replace(self, slope=slope, intercept=intercept)


class LinearFamily(base.Family):
    uses_devices = False

    def check(self) -> None:
        if settings.auxiliary_task(self.config) == self.config.task:
            raise UserError("'also' must name another task than 'task', or be empty")

    def best_fit(
        self, task: Task, dataset: Dataset, seen: Any, held_out: Any, penalties: Sequence[float]
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The best penalty on validation, with its weights and bias. A tie takes the larger.

        `seen` and `held_out` are the features of the training and the validation papers.
        """
        training, validation = dataset.splits["train"], dataset.splits["validation"]
        shares = training.weights
        if task.classes and self.config.balance != "none":
            shares = metrics.balanced(training.labels, shares)

        def fit(penalty: float) -> tuple[float, float, np.ndarray, np.ndarray]:
            model = task.linear_model(penalty).fit(seen, training.labels, shares)
            weights, bias = task.coefficients(model)
            scores = task.from_linear(held_out @ weights + bias)
            measured = task.measure(validation.labels, scores, dataset.cohorts("validation"))
            return task.selection_score(self.config.select, measured), penalty, weights, bias

        threads = joblib.Parallel(min(joblib.cpu_count(), _FITS_AT_ONCE), prefer="threads")
        return max(threads(map(joblib.delayed(fit), penalties)), key=lambda each: each[:2])[1:]


class LinearPredictor(base.Predictor):
    """It explains a score by the view "words"."""

    def __init__(self, run: Run, preprocessor: Preprocessor, model: LinearModel) -> None:
        super().__init__(run, preprocessor)
        self.task, self.model = run.task, model
        self.words: Any = model.views.get("words")
        self.is_portable = isinstance(getattr(self.words, "terms", None), features.HashedTerms)

    def scores(self, examples: Iterable[Example]) -> np.ndarray:
        return self.model.scores(self.task, examples)

    def vectors(self, examples: Iterable[Example]) -> np.ndarray:
        return features.sketch(self.words.rows(examples))

    def unknown_share(self, example: Example) -> float:
        return self.words.terms.unknown_share(self.words.text(example)) if self.words else 0.0

    def evidence(self, paper: Paper, example: Example) -> dict[str, Any]:
        ((places, values),) = self.words.rows([example])
        weights = self.model.weights[self.model.places["words"]][places]
        effects = values * self.task.towards(weights, self.scores([example]))
        terms = self.words.terms.spellings(self.words.text(example), places)
        return strongest(
            (effect, term) for effect, term in zip(effects, terms, strict=True) if term
        )


def strongest(effects: Iterable[tuple[float, str]], count: int = 12) -> dict[str, Any]:
    """The terms with the largest effects either way, as `Predictor.evidence` gives them."""
    ranked = sorted(effects)
    return {
        "raising": [term for effect, term in ranked[::-1][:count] if effect > 0],
        "lowering": [term for effect, term in ranked[:count] if effect < 0],
    }
