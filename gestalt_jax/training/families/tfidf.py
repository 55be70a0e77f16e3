"""TF-IDF with logistic or ridge regression, stored as JSON and plain arrays."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from gestalt_jax import files
from gestalt_jax.data.examples import Dataset, Example, Examples, Preprocessor
from gestalt_jax.data.text import ngrams
from gestalt_jax.data.text.splitting import PlainPreprocessor
from gestalt_jax.errors import UserError
from gestalt_jax.paper import Paper
from gestalt_jax.training import results as outcomes
from gestalt_jax.training.families import base, linear, preprocessors
from gestalt_jax.training.run_folder import Run
from gestalt_jax.workers import map_on_all_cores

PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_FEW_PAPERS = 2000  # they take less time than starting worker processes does


class Tfidf(base.Family):
    title = "Words and word pairs"
    uses_devices = False

    def preprocessor(self, *, keep_short: bool = False, bodies: bool = True) -> Preprocessor:
        plain = PlainPreprocessor(self.config.data.max_characters)
        return preprocessors.text_preprocessor(self.config, plain, bodies=bodies)

    def train(self, run: Run, dataset: Dataset) -> None:
        config = run.config
        training, validation = dataset.splits["train"], dataset.splits["validation"]
        vectorizers, features = _fit_views(config, training)
        held_out = _features(config, vectorizers, validation)
        penalty, slopes, bias = linear.best_fit(run, dataset, features, held_out, PENALTIES)
        vocabulary = {
            name: each.get_feature_names_out().tolist() for name, each in vectorizers.items()
        }
        files.write_json(run.path / "vocabulary.json", vocabulary)
        weights = {"weights": slopes, "bias": bias}
        weights |= {f"idf_{name}": each.idf_ for name, each in vectorizers.items()}
        np.savez(run.path / "linear.npz", **weights)  # type: ignore[arg-type]
        outcomes.finish(run, outcomes.predict(dataset, self.load(run).scores), {"penalty": penalty})

    def load(self, run: Run) -> "TfidfPredictor":
        return TfidfPredictor(run, self.scoring_preprocessor(run))


class TfidfPredictor(base.Predictor):
    def __init__(self, run: Run, preprocessor: Preprocessor) -> None:
        super().__init__(run, preprocessor)
        self.task, self.vectorizers = run.task, {}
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
        margins = features @ self.weights["weights"] + self.weights["bias"]
        return self.task.from_linear(margins)

    def vectors(self, examples: Iterable[Example]) -> np.ndarray:
        features = _features(self.config, self.vectorizers, examples)
        return linear.sketch((row.indices, row.data) for row in features)

    def unknown_share(self, example: Example) -> float:
        vectorizer = self.vectorizers["words"]
        words = vectorizer.build_tokenizer()(ngrams.text(example).lower())
        return 1 - sum(word in vectorizer.vocabulary_ for word in words) / max(len(words), 1)

    def evidence(self, paper: Paper, example: Example) -> dict[str, Any]:
        """The words and pairs that move this paper's score most."""
        row = self.vectorizers["words"].transform([ngrams.text(example)])
        found = self.vectorizers["words"].get_feature_names_out()[row.indices].tolist()
        # The view of plain words comes first in the weights, so its indices need no offset.
        weights = self.task.towards(self.weights["weights"][row.indices], self.scores([example]))
        effects = row.data * weights
        return linear.strongest(zip(effects, found, strict=True))


def _views(config: ConfigDict) -> dict[str, ngrams.TermView]:
    return ngrams.STYLE if config.model.style else ngrams.PLAIN


def _vectorizer(view: ngrams.TermView, **options: Any) -> TfidfVectorizer:
    return TfidfVectorizer(sublinear_tf=True, **view.options, **options)


def _fit_views(config: ConfigDict, training: Examples) -> tuple[dict[str, Any], Any]:
    """The vectorizer of each view that has terms, and the training papers' features."""
    views = _views(config)
    jobs = ((view, map(view.part, training)) for view in views.values())
    fit = functools.partial(_fit_view, max_terms=config.model.max_terms)
    if len(views) > 1 and len(training) > _FEW_PAPERS:
        # A worker must be sent its texts whole. Otherwise they are read one at a time.
        results = map_on_all_cores(fit, ((view, list(texts)) for view, texts in jobs), at_once=1)
    else:
        results = list(map(fit, jobs))
    fitted = {name: result for name, result in zip(views, results, strict=True) if result}
    if "words" not in fitted:
        raise UserError("no word occurs in two training papers, so TF-IDF has no terms")
    vectorizers, blocks = zip(*fitted.values(), strict=True)
    return dict(zip(fitted, vectorizers, strict=True)), sparse.hstack(blocks, "csr")


def _fit_view(
    job: tuple[ngrams.TermView, Iterable[str]], max_terms: int
) -> tuple[TfidfVectorizer, Any] | None:
    view, texts = job
    vectorizer = _vectorizer(view, min_df=2, max_features=max_terms)
    try:
        return vectorizer, view.weight * vectorizer.fit_transform(texts)
    except ValueError:  # a table without titles has no terms in that view
        return None


def _features(config: ConfigDict, vectorizers: dict[str, Any], examples: Iterable[Example]) -> Any:
    views = _views(config)
    blocks = [
        views[name].weight * vectorizer.transform(map(views[name].part, examples))
        for name, vectorizer in vectorizers.items()
    ]
    return sparse.hstack(blocks, "csr")
