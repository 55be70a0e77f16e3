"""A paper as chunks of an encoder's tokens."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tokenizers

from gestalt_jax.data.store.examples import Example, text_array
from gestalt_jax.data.text.splitting import Role, paragraphs
from gestalt_jax.paper import Paper

_SENTENCE_START = re.compile(r"(?<=[.?!] )[A-Z]|(?<=\n).")


@dataclasses.dataclass(frozen=True)
class Chunk:
    role: Role
    text: str
    tokens: list[int]  # with the first and last special tokens, such as [CLS] and [SEP]


def chunks(paper: Paper, tokenizer: Any, size: int, max_characters: int) -> Iterator[Chunk]:
    """At most `size` tokens each, of one role, and ending with a sentence where one is near."""
    first, last = tokenizer.encode("").ids
    for role, found in itertools.groupby(paragraphs(paper, max_characters), lambda pair: pair[0]):
        text = "\n".join(paragraph for _, paragraph in found)
        encoded = tokenizer.encode(text, add_special_tokens=False)
        ids, offsets = encoded.ids, [start for start, _ in encoded.offsets] + [len(text)]
        sentences = {match.start() for match in _SENTENCE_START.finditer(text)}
        # A cut before a token is best at the start of a sentence, and next best after a space.
        preference = [(offset in sentences) + text[offset - 1].isspace() for offset in offsets]
        if isinstance(tokenizer.model, tokenizers.models.BPE):
            # Byte pairs may spell one character with several tokens, which share its offset.
            preference = np.where(np.diff(offsets, prepend=-1) > 0, preference, -1).tolist()
        start, room = 0, size - 2
        while start < len(ids):
            end = min(start + room, len(ids))
            if end < len(ids):
                end = max(range(end, start + room // 2, -1), key=preference.__getitem__)
            shown = " ".join(text[offsets[start] : offsets[end]].split())
            yield Chunk(role, shown, [first, *ids[start:end], last])
            start = end


def example(cut: Sequence[Chunk]) -> Example:
    """The chunks' `text` (UTF-8, one a line), `roles`, and `sizes` in tokens."""
    return {
        "text": text_array("\n".join(chunk.text for chunk in cut)),
        "roles": np.array([chunk.role for chunk in cut], np.int8),
        "sizes": np.array([len(chunk.tokens) for chunk in cut], np.int32),
    }
