"""Ways in which a dataset gives its labels away: phrases, shortcuts and versions of one paper.

Labels here are 1 or 0.
"""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, stats
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from gestalt_jax.evaluation import metrics

MOST_VERSIONS = 10  # more papers than this that are all alike share a template or a placeholder
_LEAD = 0.15  # of a pair's cosine, over that of either paper with the next most alike
_COMMON = 100  # papers. A term in more than these tells no two apart, and would cost most time.
_LEAST_WORDS = 20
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


def version_groups(titles: Sequence[str], texts: Sequence[str]) -> list[list[int]]:
    """The indices of papers that share a title or much of their wording, two or more in each."""
    group_of = {index: [index] for index in range(len(texts))}
    for first, second in (*_same_titles(titles), *_reworded(texts)):
        ours, theirs = group_of[first], group_of[second]
        if ours is not theirs and len(ours) + len(theirs) <= MOST_VERSIONS:
            ours += theirs
            group_of |= dict.fromkeys(theirs, ours)
    return [sorted(own) for index, own in group_of.items() if len(own) > 1 and index == min(own)]


def namesakes(titles: Sequence[str]) -> list[list[int]]:
    """The indices under each title that is long enough to tell papers apart."""
    by_title = collections.defaultdict(list)
    for index, title in enumerate(titles):
        if len(letters := re.sub(r"\W", "", title.lower())) > 12:
            by_title[letters].append(index)
    return list(by_title.values())


def term_vectors(texts: Sequence[str]) -> tuple[Any, np.ndarray]:
    """The TF-IDF of their words and pairs of words, and how many texts have each term."""
    hasher = HashingVectorizer(
        ngram_range=(1, 2), stop_words="english", binary=True, norm=None, n_features=2**22
    )
    terms = hasher.transform([text if text.count(" ") >= _LEAST_WORDS else "" for text in texts])
    used, columns = np.unique(terms.indices, return_inverse=True)  # most of the hashes are not
    terms = sparse.csr_matrix((terms.data, columns, terms.indptr), (len(texts), max(len(used), 1)))
    return TfidfTransformer().fit_transform(terms), terms.getnnz(axis=0)


def _same_titles(titles: Sequence[str]) -> Iterator[tuple[int, int]]:
    for same in namesakes(titles):
        yield from itertools.pairwise(same if len(same) <= MOST_VERSIONS else ())


def _reworded(texts: Sequence[str]) -> list[tuple[int, int]]:
    """The most alike first, by the cosine of their rarer words and pairs of words."""
    vectors, having = term_vectors(texts)
    rare = sparse.csr_array(vectors.multiply(having <= _COMMON))
    rare.eliminate_zeros()
    columns, background = rare.T.tocsr(), np.zeros(len(texts))
    pairs: list[tuple[float, int, int]] = []
    for start in range(0, len(texts), 1000):
        block = rare[start : start + 1000] @ columns
        for own, (begin, end) in enumerate(itertools.pairwise(block.indptr), start):
            cosines, others = block.data[begin:end], block.indices[begin:end]
            if len(cosines) > MOST_VERSIONS:
                background[own] = -np.partition(-cosines, MOST_VERSIONS)[MOST_VERSIONS]
            near = (cosines >= background[own] + _LEAD) & (others < own)
            pairs += zip(cosines[near].tolist(), itertools.repeat(own), others[near].tolist())
    ranked = sorted(pairs, reverse=True)
    return [(own, other) for cosine, own, other in ranked if cosine >= background[other] + _LEAD]
