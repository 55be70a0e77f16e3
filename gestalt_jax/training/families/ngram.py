"""Ridge regressions on a paper's words, grammar and characters, as for the shipped abstracts.

It learns one number, the paper's standing within its cohort, from its label and from any second
label that `config.also` names. A line fitted on the validation papers turns that into the score.
Scoring needs only NumPy.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gestalt_jax import files, workers
from gestalt_jax.data.examples import Dataset, Example, Examples, Preprocessor, array_text
from gestalt_jax.data.text import ngrams
from gestalt_jax.data.text.plain import WithoutMarkup
from gestalt_jax.data.text.splitting import PlainPreprocessor
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import cohorts
from gestalt_jax.evaluation.tasks import Task
from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.paper import Paper
from gestalt_jax.training import results
from gestalt_jax.training.families import base, linear, preprocessors
from gestalt_jax.training.run_folder import Run

_FILE = "ngrams.npz"
_TEXTS_AT_ONCE = 64


class Ngram(base.Family):
    title = "How it is worded"
    uses_devices, learns_one_number = False, True

    def check(self) -> None:
        linear.check_also(self.config)

    def preprocessor(self, *, keep_short: bool = False, bodies: bool = True) -> Preprocessor:
        plain = WithoutMarkup(PlainPreprocessor(self.config.data.max_characters))
        return preprocessors.text_preprocessor(self.config, plain, bodies=bodies)

    def train(self, run: Run, dataset: Dataset) -> None:
        papers = linear.standings(self.config, dataset, ["train"])
        texts, standings = (
            [_text(p.example) for p in papers],
            np.array([p.standing for p in papers]),
        )
        weights = cohorts.recency([paper.cohort for paper in papers], self.config.yearly_weight)
        views = {}
        for name, view in ngrams.VIEWS.items():
            fitted = Linear.fit(view, texts, standings, weights, self.config.model)
            scaled = fitted.weights * self.config.model.shares[name]
            views[name] = dataclasses.replace(fitted, weights=scaled.astype(np.float16))
        model = NgramRegression(run.task, views).calibrated(dataset.splits["validation"])
        model.save(run)
        also = results.predict(dataset.also, model.scores) if dataset.also else None
        chosen = {"slope": model.slope, "intercept": model.intercept}
        results.finish(run, results.predict(dataset, model.scores), chosen, also)

    def load(self, run: Run) -> base.Predictor:
        return NgramPredictor(run, self.scoring_preprocessor(run))


@dataclasses.dataclass(frozen=True)
class Linear:
    """One view's TF-IDF and its regression weights. The arrays are in the order of `hashes`."""

    view: ngrams.NgramView
    hashes: np.ndarray
    idf: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(
        cls,
        view: ngrams.NgramView,
        texts: Sequence[str],
        targets: np.ndarray,
        weights: np.ndarray,
        settings: Any,
    ) -> "Linear":
        from scipy import sparse
        from sklearn.linear_model import Ridge

        seen = np.concatenate([np.unique(view.hashes(text)) for text in texts])
        hashes, papers = np.unique(seen, return_counts=True)
        common = papers >= settings.min_papers
        if not common.any():
            raise UserError(f"no word occurs in {settings.min_papers} training papers")
        idf = (1 + np.log(len(texts) / papers[common])) ** settings.idf_power
        unfitted = cls(view, hashes[common], idf.astype(np.float16), np.zeros(0))
        columns, values = zip(*map(unfitted.features, texts), strict=True)
        ends = np.cumsum([0, *map(len, columns)])
        features = sparse.csr_matrix((np.concatenate(values), np.concatenate(columns), ends))
        ridge = Ridge(settings.penalty, tol=1e-5).fit(features, targets, weights)
        return dataclasses.replace(unfitted, weights=ridge.coef_)

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Each n-gram's index, or -1 if it is unknown."""
        places = np.minimum(self.hashes.searchsorted(hashes), len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, places, -1)

    def features(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the text's known n-grams, and their TF-IDF as a vector of length 1."""
        hashes, counts = np.unique(self.view.hashes(text), return_counts=True)
        places = self.find(hashes)
        values = (1 + np.log(counts[places >= 0])) * self.idf[places[places >= 0]]
        return places[places >= 0], values / (np.linalg.norm(values) or 1)

    def block_features(self, texts: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each text's `features`. Sorted together, their n-grams are found in one sweep."""
        occurring = list(map(self.view.hashes, texts))
        owners = np.repeat(np.arange(len(texts), dtype=np.uint16), list(map(len, occurring)))
        keys = np.concatenate(occurring).astype(np.uint64) << 16 | owners
        keys, counts = np.unique(keys, return_counts=True)
        places, owners = self.find((keys >> 16).astype(np.uint32)), keys.astype(np.uint16)
        known = np.flatnonzero(places >= 0)
        known = known[owners[known].argsort(kind="stable")]
        places, values = places[known], (1 + np.log(counts[known])) * self.idf[places[known]]
        ends = np.cumsum(np.bincount(owners[known], minlength=len(texts)))
        for start, end in itertools.pairwise([0, *ends.tolist()]):
            yield places[start:end], values[start:end] / (np.linalg.norm(values[start:end]) or 1)

    def predict(self, text: str) -> float:
        return self.predictions([text])[0]

    def predictions(self, texts: Sequence[str]) -> list[float]:
        return [float(values @ self.weights[at]) for at, values in self.block_features(texts)]

    def unknown_share(self, text: str) -> float:
        """Of the text's tokens, for the view of words."""
        words = dataclasses.replace(self.view, longest=1).hashes(text)
        return np.count_nonzero(self.find(np.sort(words)) < 0) / len(words) if len(words) else 1.0

    def strongest_terms(self, text: str) -> dict[str, Any]:
        """The words and pairs of words that move the text's score most, for the view of words."""
        tokens = ngrams.tokens(text)
        terms = [*tokens, *map(" ".join, itertools.pairwise(tokens))]
        spelling = dict(zip(self.find(self.view.hashes(text)).tolist(), terms, strict=True))
        places, values = self.features(text)
        effects = zip(values * self.weights[places], [spelling[p] for p in places], strict=True)
        # Punctuation and function words count too, but would tell an author nothing.
        return linear.strongest((effect, term) for effect, term in effects if _is_telling(term))


@dataclasses.dataclass(frozen=True)
class NgramRegression:
    """The sum of the views' regressions, and the line that turns it into a score."""

    task: Task
    views: dict[str, Linear]
    slope: float = 1.0
    intercept: float = 0.0

    def standings(self, examples: Iterable[Example]) -> np.ndarray:
        found: list[float] = []
        for texts in workers.blocks(map(_text, examples), _TEXTS_AT_ONCE):
            found.extend(np.sum([view.predictions(texts) for view in self.views.values()], axis=0))
        return np.array(found)

    def scores(self, examples: Iterable[Example]) -> np.ndarray:
        return self.task.from_linear(self.slope * self.standings(examples) + self.intercept)

    def calibrated(self, validation: Examples) -> "NgramRegression":
        slope, intercept = linear.line(self.task, self.standings(validation), validation.labels)
        return dataclasses.replace(self, slope=slope, intercept=intercept)

    def save(self, run: Run) -> None:
        arrays: dict[str, Any] = {
            f"{name}_{part}": getattr(view, part)
            for name, view in self.views.items()
            for part in ("hashes", "idf", "weights")
        }
        np.savez_compressed(run.path / _FILE, line=[self.slope, self.intercept], **arrays)

    @classmethod
    def load(cls, run: Run) -> "NgramRegression":
        with files.intact(run.path / _FILE), np.load(run.path / _FILE) as arrays:
            views = {
                name: Linear(
                    view, *(arrays[f"{name}_{part}"] for part in ("hashes", "idf", "weights"))
                )
                for name, view in ngrams.VIEWS.items()
            }
            return cls(run.task, views, *arrays["line"].tolist())


class NgramPredictor(base.Predictor):
    is_portable = True

    def __init__(self, run: Run, preprocessor: Preprocessor) -> None:
        super().__init__(run, preprocessor)
        self.regression = NgramRegression.load(run)

    def scores(self, examples: Iterable[Example]) -> np.ndarray:
        return self.regression.scores(examples)

    def vectors(self, examples: Iterable[Example]) -> np.ndarray:
        return linear.sketch(map(self.regression.views["words"].features, map(_text, examples)))

    def unknown_share(self, example: Example) -> float:
        return self.regression.views["words"].unknown_share(_text(example))

    def evidence(self, paper: Paper, example: Example) -> dict[str, Any]:
        return self.regression.views["words"].strongest_terms(_text(example))


def _is_telling(term: str) -> bool:
    words = term.lower().split()
    return all(map(str.isalpha, words)) and not FUNCTION_WORDS.issuperset(words)


def _text(example: Example) -> str:
    return array_text(example["text"])
