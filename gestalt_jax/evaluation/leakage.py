"""Ways in which a dataset can give its labels away. Labels here are 1 or 0."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from gestalt_jax.evaluation import metrics
from gestalt_jax.evaluation.duplicates import namesakes

PHRASE_PRECISION, PHRASE_COVERAGE = 0.97, 0.1
# A phrase that few papers have cannot decide the label, but it can still tilt the model.
LOPSIDED_RATIO, LOPSIDED_COVERAGE = 3.0, 0.04
SUSPECT_AUC = 0.7  # on corpora without leaks, even the whole text reaches only about this
DUPLICATE_COSINE = 0.6


@dataclass(frozen=True)
class Telltale:
    phrases: list[str]  # they occur in nearly the same papers
    label: int
    papers: np.ndarray  # the indices of the papers that contain the first phrase


@dataclass(frozen=True)
class Shortcut:
    auc: float
    interval: list[float]
    scores: np.ndarray

    @property
    def suspect(self) -> bool:
        return self.auc > SUSPECT_AUC and self.interval[0] > 0.6


def telltale_phrases(texts: Sequence[str], labels: np.ndarray) -> list[Telltale]:
    """Words and pairs that are far more common in one class than in the other, beyond chance.

    A phrase counts if it is common and nearly pure, as "anonymous authors" is, or if it is several
    times as common in one class, as "github" is.
    """
    vectorizer = CountVectorizer(ngram_range=(1, 2), binary=True, min_df=5)
    try:
        present = vectorizer.fit_transform(texts).tocsc()
    except ValueError:  # no phrase is in five papers
        return []
    phrases, having = vectorizer.get_feature_names_out(), np.diff(present.indptr)
    found: list[Telltale] = []
    for label in (0, 1):
        members = labels == label
        hits = present.T @ members.astype(int)
        strong = (hits >= PHRASE_PRECISION * having) & (hits >= PHRASE_COVERAGE * members.sum())
        ratio = _least_ratio(hits, having - hits) * np.sum(~members) / members.sum()
        strong |= (ratio >= LOPSIDED_RATIO) & (hits >= LOPSIDED_COVERAGE * members.sum())
        for term in sorted(np.flatnonzero(strong), key=lambda t: (-hits[t], " " not in phrases[t])):
            chance = stats.hypergeom.sf(hits[term] - 1, len(labels), members.sum(), having[term])
            if chance * len(phrases) > 0.001:
                continue
            papers = np.sort(present[:, [term]].indices)
            kin = next((f for f in found if np.isin(papers, f.papers).mean() > 0.8), None)
            if kin:
                kin.phrases.append(phrases[term])
            else:
                found.append(Telltale([phrases[term]], label, papers))
    return found


def _least_ratio(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A 95% lower confidence bound for the ratio of two counts."""
    first, second = first + 0.5, second + 0.5
    return first / second * np.exp(-1.645 * np.sqrt(1 / first + 1 / second))


def shortcut(features: np.ndarray, labels: np.ndarray) -> Shortcut:
    """How well [papers, features] alone predict the label, cross-validated."""
    if features.shape[1] == 1:  # unlike a linear model, a tree can learn "exactly 8 pages"
        model = DecisionTreeClassifier(max_depth=2, class_weight="balanced", random_state=0)
    else:
        model = LogisticRegression(max_iter=500, class_weight="balanced")
    folds = StratifiedKFold(min(5, np.bincount(labels).min()), shuffle=True, random_state=0)
    scores = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")[:, 1]
    scores = scores.round(6)
    auc = float(metrics.auc(labels, scores))
    return Shortcut(auc, metrics.interval(metrics.auc, labels, scores), scores)


def near_duplicates(
    titles: Sequence[str], texts: Sequence[str], splits: Sequence[str]
) -> list[tuple[int, int, float]]:
    """Pairs of papers in different splits that share a title or most phrases, with their cosine."""
    try:
        vectors = TfidfVectorizer(ngram_range=(3, 3), binary=True, dtype=np.float32).fit_transform(
            texts
        )
    except ValueError:  # no text has three words
        return []
    pairs = {pair for same in namesakes(titles) for pair in itertools.combinations(same, 2)}
    held_out, transposed = np.flatnonzero(np.array(splits) != "train"), vectors.T.tocsr()
    for start in range(0, len(held_out), 256):
        block = held_out[start : start + 256]
        rows, columns = (vectors[block] @ transposed >= DUPLICATE_COSINE).nonzero()
        pairs |= {(min(pair), max(pair)) for pair in zip(block[rows], columns, strict=True)}
    crossing = [(int(a), int(b)) for a, b in sorted(pairs) if splits[a] != splits[b]]
    return [(a, b, float(vectors[a].multiply(vectors[b]).sum())) for a, b in crossing]
