"""The reader for an encoder that is trained whole, so that none of its output can be cached."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gestalt_jax.data.store.examples import Example
from gestalt_jax.data.text import chunks
from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import Paper
from gestalt_jax.pretrained.bert_checkpoint import Pretrained


@dataclasses.dataclass(frozen=True)
class TokenReader:
    """Gives the chunks' `text` (UTF-8, one a line), `roles`, `sizes`, and `tokens` end to end."""

    encoder: Pretrained
    chunk_tokens: int
    max_characters: int

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        return [self._example(paper) for paper in papers]

    def _example(self, paper: Paper) -> Example | Unreadable:
        limits = (self.chunk_tokens, self.max_characters)
        cut = list(chunks.chunks(paper, self.encoder.tokenizer, *limits))
        if not cut:
            return Unreadable(paper.id, "no text")
        tokens = np.concatenate([chunk.tokens for chunk in cut], dtype=np.int32)
        return chunks.example(cut) | {"tokens": tokens}
