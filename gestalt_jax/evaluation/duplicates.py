"""Finds the versions of one paper, such as a resubmission that has been reworded and renamed."""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

MOST_VERSIONS = 10  # more papers than this that are all alike share a template or a placeholder
_LEAD = 0.15  # of a pair's cosine, over that of either paper with the next most alike
_COMMON = 100  # papers. A term in more than these tells no two apart, and would cost most time.
_LEAST_WORDS = 20


def groups(titles: Sequence[str], texts: Sequence[str]) -> list[list[int]]:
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
