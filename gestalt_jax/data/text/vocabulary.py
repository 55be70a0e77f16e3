"""Words and structure tags as embedding rows."""

import collections
import dataclasses
import functools
from collections.abc import Iterable

import numpy as np

from gestalt_jax.data.store.examples import Example
from gestalt_jax.data.text import splitting

PADDING, UNKNOWN, FIRST_TAG = 0, 1, 2
# The tag of each `splitting.Role`, by the number of tags. The ablation merges title and abstract.
_TAG_OF_ROLE = {3: np.array([0, 1, 2]), 2: np.array([0, 0, 1])}


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """Rows are padding, unknown, each tag's opening and closing, and then `words`.

    Tags have no spelling, so no text can turn into one.
    """

    words: list[str]
    tags: int

    @classmethod
    def build(cls, training: Iterable[Example], size: int, tags: int) -> "Vocabulary":
        """The commonest words. As in the paper's Table 3, the tags count towards `size`."""
        counts: collections.Counter[str] = collections.Counter()
        for example in training:
            counts.update(splitting.tokens(example))
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        return cls(ranked[: max(size - 2 * tags, 0)], tags)

    def __len__(self) -> int:
        return FIRST_TAG + 2 * self.tags + len(self.words)

    @functools.cached_property
    def rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words, FIRST_TAG + 2 * self.tags)}

    def lengths(self, example: Example) -> np.ndarray:
        """Tokens in each sentence, with its tags."""
        return example["lengths"] + (2 if self.tags else 0)

    def is_word(self, example: Example) -> np.ndarray:
        """False at the tags among a paper's tokens."""
        lengths = self.lengths(example)
        ends = np.cumsum(lengths)
        mask = np.ones(ends[-1], bool)
        if self.tags:
            mask[ends - lengths] = mask[ends - 1] = False
        return mask

    def encode(self, example: Example) -> np.ndarray:
        """The paper's tokens end to end, each sentence as `<ROLE> words </ROLE>`."""
        is_word = self.is_word(example)
        ids = np.empty(len(is_word), np.int32)
        ids[is_word] = [self.rows.get(token, UNKNOWN) for token in splitting.tokens(example)]
        if self.tags:
            opening = FIRST_TAG + 2 * _TAG_OF_ROLE[self.tags][example["roles"]]
            ids[~is_word] = np.stack([opening, opening + 1], axis=1).ravel()
        return ids
