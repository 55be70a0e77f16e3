"""Whether a text is of the kind that a model was trained on.

A text's familiarity is the mean, over its distinct content words, of the logarithm of the share of
training papers that use the word. A recipe, another field or another language scores low.
"""

import collections
import dataclasses
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from gestalt_jax import files
from gestalt_jax.function_words import FUNCTION_WORDS

_FILE = "familiarity.json"
_CHARACTERS = 2000  # about an abstract, so that a full text and its abstract score alike
_FALSE_ALARMS = 0.01  # at most this share of training or validation papers is below the threshold
_MARGIN = 0.5  # keeps the threshold below the median by this much, for a very uniform corpus
_RAREST = 0.001  # rarer words count as unseen, since every real paper has a few new names


@dataclasses.dataclass(frozen=True)
class Familiarity:
    papers: int
    counts: Mapping[str, int]  # of the training papers that use each word
    threshold: float = -math.inf
    few_words: float | None = None  # the 5th percentile of the training papers' lengths

    @classmethod
    def fit(cls, training: Iterable[str], validation: Iterable[str]) -> "Familiarity":
        texts, lengths = zip(*((t[:_CHARACTERS], len(t.split())) for t in training), strict=True)
        counts = collections.Counter(word for text in texts for word in _words(text))
        common = {word: n for word, n in sorted(counts.items()) if n > _RAREST * len(texts)}
        fitted = cls(len(texts), common)
        scores = [fitted.score(text, is_training=True) for text in texts]
        lowest = [
            np.quantile(each, _FALSE_ALARMS)
            for each in (scores, list(map(fitted.score, validation)))
        ]
        threshold = min(*lowest, np.median(scores) - _MARGIN)
        few_words = float(np.quantile(lengths, 0.05))
        return dataclasses.replace(fitted, threshold=float(threshold), few_words=few_words)

    def score(self, text: str, *, is_training: bool = False) -> float:
        """A training paper is scored as if it had been left out of the counts."""
        counts = np.array([self.counts.get(word, 0) for word in _words(text[:_CHARACTERS])] or [0])
        floor = max(_RAREST * self.papers, 0.5)
        return float(np.log(np.maximum(counts - is_training, floor) / self.papers).mean())

    def is_unfamiliar(self, text: str) -> bool:
        return self.score(text) < self.threshold

    def save(self, run: Path) -> None:
        files.write_json(run / _FILE, dataclasses.asdict(self))

    @classmethod
    def load(cls, run: Path) -> "Familiarity | None":
        """None for a run that reads no text, or that is older than this check."""
        with files.intact(run / _FILE):
            return cls(**files.read_json(run / _FILE)) if (run / _FILE).exists() else None


def _words(text: str) -> set[str]:
    distinct = " ".join(set(text.lower().split()) - FUNCTION_WORDS)  # half as much to search
    return set(re.findall(r"[^\W\d_]{2,}", distinct)) - FUNCTION_WORDS
