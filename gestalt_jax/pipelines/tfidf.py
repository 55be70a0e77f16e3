"""TF-IDF with logistic or ridge regression, stored as JSON and plain arrays."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

from gestalt_jax import files
from gestalt_jax.data.examples import Example, array_text
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import metrics
from gestalt_jax.pipelines import outcomes
from gestalt_jax.runs import Run

if TYPE_CHECKING:
    from gestalt_jax.pipelines.datasets import Dataset

PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


def train(run: Run, dataset: "Dataset") -> None:
    config = run.config
    training, validation = dataset.splits["train"], dataset.splits["validation"]
    vectorizer = _vectorizer(min_df=2, max_features=config.model.max_terms)
    try:
        features = vectorizer.fit_transform(_texts(training))
    except ValueError:
        raise UserError("no word occurs in two training papers, so TF-IDF has no terms") from None
    held_out = vectorizer.transform(_texts(validation))

    def fit(penalty: float) -> tuple[float, float, dict[str, np.ndarray]]:
        accept = config.task == "accept"
        model = LogisticRegression(C=1 / penalty, max_iter=1000) if accept else Ridge(penalty)
        model.fit(features, training.labels)
        weights = {"weights": model.coef_.ravel(), "bias": np.ravel(model.intercept_)}
        scores = _scores(config.task, held_out, weights)
        measured = metrics.measure(config.task, validation.labels, scores)
        return metrics.merit(config.task, config.select, measured), penalty, weights

    _, penalty, weights = max(map(fit, PENALTIES), key=lambda fitted: fitted[:2])
    files.write_json(run.path / "vocabulary.json", vectorizer.get_feature_names_out().tolist())
    np.savez(run.path / "linear.npz", idf=vectorizer.idf_, **weights)  # type: ignore[arg-type]
    outcomes.finish(run, outcomes.predict(dataset, Model(run).scores), {"penalty": penalty})


class Model:
    def __init__(self, run: Run) -> None:
        self.task = run.config.task
        self.weights = dict(np.load(run.path / "linear.npz"))
        self.vectorizer = _vectorizer(vocabulary=files.read_json(run.path / "vocabulary.json"))
        self.vectorizer.idf_ = self.weights["idf"]

    def scores(self, examples: Iterable[Example]) -> np.ndarray:
        return _scores(self.task, self.vectorizer.transform(_texts(examples)), self.weights)

    def unknown_share(self, example: Example) -> float:
        words = self.vectorizer.build_tokenizer()(array_text(example["text"]).lower())
        return 1 - sum(word in self.vectorizer.vocabulary_ for word in words) / max(len(words), 1)

    def evidence(self, example: Example) -> dict[str, Any]:
        """The terms that move this paper's score most."""
        row = self.vectorizer.transform(_texts([example]))
        terms = self.vectorizer.get_feature_names_out()[row.indices].tolist()
        effects = sorted(zip(row.data * self.weights["weights"][row.indices], terms, strict=True))
        return {
            "raising": [term for effect, term in effects[::-1][:12] if effect > 0],
            "lowering": [term for effect, term in effects[:12] if effect < 0],
        }


def _vectorizer(**options: Any) -> TfidfVectorizer:
    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, **options)


def _texts(examples: Iterable[Example]) -> Iterator[str]:
    return (array_text(example["text"]) for example in examples)


def _scores(task: str, features: Any, weights: dict[str, np.ndarray]) -> np.ndarray:
    linear = features @ weights["weights"] + weights["bias"]
    return expit(linear) if task == "accept" else linear
