"""TF-IDF with logistic or ridge regression, stored as JSON and plain arrays."""

import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from ml_collections import ConfigDict
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from gestalt_jax import files
from gestalt_jax.data.store.examples import Example, Reader
from gestalt_jax.data.text import terms
from gestalt_jax.data.text.splitting import PlainReader
from gestalt_jax.errors import UserError
from gestalt_jax.experiment import outcomes
from gestalt_jax.experiment.runs import Run
from gestalt_jax.families import base, readers
from gestalt_jax.tasks import TASKS

if TYPE_CHECKING:
    from gestalt_jax.experiment.datasets import Dataset

PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


class Tfidf(base.Family):
    title = "Words and word pairs"
    uses_devices = False

    def reader(self, *, keep_short: bool = False, bodies: bool = True) -> Reader:
        plain = PlainReader(self.config.data.max_characters)
        return readers.text_reader(self.config, plain, bodies=bodies)

    def train(self, run: Run, dataset: "Dataset") -> None:
        train(run, dataset)

    def load(self, run: Run) -> base.Predictor:
        return base.Trained.of(self, run, Model(run))


def train(run: Run, dataset: "Dataset") -> None:
    config = run.config
    training, validation = dataset.splits["train"], dataset.splits["validation"]
    vectorizers, blocks = {}, []
    for name, view in _views(config).items():
        vectorizer = _vectorizer(view, min_df=2, max_features=config.model.max_terms)
        with contextlib.suppress(ValueError):  # a table without titles has no terms in that view
            blocks.append(view.weight * vectorizer.fit_transform(map(view.part, training)))
            vectorizers[name] = vectorizer
    if "words" not in vectorizers:
        raise UserError("no word occurs in two training papers, so TF-IDF has no terms")
    features = sparse.hstack(blocks, "csr")
    held_out = _features(config, vectorizers, validation)

    def fit(penalty: float) -> tuple[float, float, dict[str, np.ndarray]]:
        model = run.task.linear_model(penalty).fit(features, training.labels, training.weights)
        weights = {"weights": model.coef_.ravel(), "bias": np.ravel(model.intercept_)}
        scores = _scores(config.task, held_out, weights)
        measured = run.task.measure(validation.labels, scores, dataset.cohorts("validation"))
        return run.task.selection_score(config.select, measured), penalty, weights

    _, penalty, weights = max(map(fit, PENALTIES), key=lambda fitted: fitted[:2])
    vocabulary = {name: each.get_feature_names_out().tolist() for name, each in vectorizers.items()}
    files.write_json(run.path / "vocabulary.json", vocabulary)
    weights |= {f"idf_{name}": each.idf_ for name, each in vectorizers.items()}
    np.savez(run.path / "linear.npz", **weights)  # type: ignore[arg-type]
    outcomes.finish(run, outcomes.predict(dataset, Model(run).scores), {"penalty": penalty})


class Model:
    def __init__(self, run: Run) -> None:
        self.config, self.vectorizers = run.config, {}
        with files.intact(run.path / "linear.npz"):
            self.weights = dict(np.load(run.path / "linear.npz"))
        with files.intact(run.path / "vocabulary.json"):
            for name, vocabulary in files.read_json(run.path / "vocabulary.json").items():
                self.vectorizers[name] = _vectorizer(
                    _views(run.config)[name], vocabulary=vocabulary
                )
                self.vectorizers[name].idf_ = self.weights[f"idf_{name}"]

    def scores(self, examples: Iterable[Example]) -> np.ndarray:
        features = _features(self.config, self.vectorizers, examples)
        return _scores(self.config.task, features, self.weights)

    def unknown_share(self, example: Example) -> float:
        vectorizer = self.vectorizers["words"]
        words = vectorizer.build_tokenizer()(terms.text(example).lower())
        return 1 - sum(word in vectorizer.vocabulary_ for word in words) / max(len(words), 1)

    def evidence(self, example: Example) -> dict[str, Any]:
        """The words and pairs that move this paper's score most."""
        row = self.vectorizers["words"].transform([terms.text(example)])
        found = self.vectorizers["words"].get_feature_names_out()[row.indices].tolist()
        # The view of plain words comes first in the weights, so its indices need no offset.
        effects = sorted(zip(row.data * self.weights["weights"][row.indices], found, strict=True))
        return {
            "raising": [term for effect, term in effects[::-1][:12] if effect > 0],
            "lowering": [term for effect, term in effects[:12] if effect < 0],
        }


def _views(config: ConfigDict) -> dict[str, terms.View]:
    return terms.STYLE if config.model.style else terms.PLAIN


def _vectorizer(view: terms.View, **options: Any) -> TfidfVectorizer:
    return TfidfVectorizer(sublinear_tf=True, **view.options, **options)


def _features(config: ConfigDict, vectorizers: dict[str, Any], examples: Iterable[Example]) -> Any:
    views = _views(config)
    blocks = [
        views[name].weight * vectorizer.transform(map(views[name].part, examples))
        for name, vectorizer in vectorizers.items()
    ]
    return sparse.hstack(blocks, "csr")


def _scores(task: str, features: Any, weights: dict[str, np.ndarray]) -> np.ndarray:
    return TASKS[task].from_linear(features @ weights["weights"] + weights["bias"])
