"""What a run remembers of its papers without their text: hashes of each, and their word counts.

With them it recognises a paper that it has seen, and one that is unlike any of those.
"""

import collections
import dataclasses
import hashlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from gestalt_jax import files
from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.paper import Paper

_WORD_COUNTS = "familiarity.json"
_CHARACTERS = 2000  # about an abstract, so that a full text and its abstract score alike
_FALSE_ALARMS = 0.01  # at most this share of training or validation papers is below the threshold
_MARGIN = 0.5  # keeps the threshold below the median by this much, for a very uniform corpus
_RAREST = 0.001  # rarer words count as unseen, since every real paper has a few new names
_HASHES = "papers.npz"
Keys = Sequence[int]  # 0 where the paper has nothing to hash


def of(paper: Paper) -> Keys:
    """A hash of the paper's content, and one of its id and title, which outlasts a revision."""
    title, abstract = (re.sub(r"\W", "", part.lower()) for part in (paper.title, paper.abstract))
    content = abstract if len(abstract) > 100 else title + abstract + paper.body[:2000]
    if paper.source and not (paper.abstract or paper.body):
        content = files.content_hash(Path(paper.pdf or paper.file))
    return _hash(content), _hash(f"{paper.id} {title or content}")


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:7]) if text else 0


def save(run: Path, by_split: Mapping[str, Iterable[Keys]]) -> None:
    arrays = {split: np.unique(np.array(list(keys), np.int64)) for split, keys in by_split.items()}
    with files.drafting(run / _HASHES) as draft, draft.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **arrays)


class Seen:
    """The papers of a run's splits, and of its members' or folds'."""

    def __init__(self, run: Path) -> None:
        self._keys: dict[str, set[int]] = {}
        for path in run.rglob(_HASHES):
            with files.intact(path), np.load(path) as arrays:
                for split in arrays:
                    self._keys.setdefault(split, set()).update(filter(None, arrays[split].tolist()))

    def __bool__(self) -> bool:
        """False for a run of release 0.1, which kept no such record."""
        return bool(self._keys)

    def split(self, keys: Keys) -> str | None:
        """The first of train, validation and test that held this paper."""
        return next(
            (split for split, known in self._keys.items() if known.intersection(keys)), None
        )

    def held_out(self, keys: Keys) -> bool:
        """Whether the run has a score for this paper under this id, made without training on it."""
        return any(keys[1] in self._keys.get(split, ()) for split in ("validation", "test"))


@dataclasses.dataclass(frozen=True)
class Familiarity:
    """Whether a text is of the kind that a model was trained on.

    A text's familiarity is the mean, over its distinct content words, of the logarithm of the share
    of training papers that use the word. A recipe, another field or another language scores low.
    """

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
        files.write_json(run / _WORD_COUNTS, dataclasses.asdict(self))

    @classmethod
    def load(cls, run: Path) -> "Familiarity | None":
        """None for a run that reads no text, or that is older than this check."""
        with files.intact(run / _WORD_COUNTS):
            return (
                cls(**files.read_json(run / _WORD_COUNTS))
                if (run / _WORD_COUNTS).exists()
                else None
            )


def _words(text: str) -> set[str]:
    distinct = " ".join(set(text.lower().split()) - FUNCTION_WORDS)  # half as much to search
    return set(re.findall(r"[^\W\d_]{2,}", distinct)) - FUNCTION_WORDS
