"""A paper as an encoder's input: chunks of tokens, or their output from its frozen layers."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
import tokenizers

from gestalt_jax.data import packing
from gestalt_jax.data.examples import Example, Preprocessor, text_array
from gestalt_jax.data.text.splitting import Role, paragraphs
from gestalt_jax.errors import Unreadable
from gestalt_jax.models import backbone
from gestalt_jax.models.precision import matmul_precision
from gestalt_jax.paper import Paper
from gestalt_jax.pretrained.encoders import Pretrained

_USUAL_TEXTS = 32  # in one call of the encoder. A call with more is compiled for twice as many.
_TAGS = {
    3: ("TITLE", "ABSTRACT", "BODY_TEXT"),
    2: ("TITLE_ABSTRACT", "TITLE_ABSTRACT", "BODY_TEXT"),
    0: ("", "", ""),
}
_SENTENCE_START = re.compile(r"(?<=[.?!] )[A-Z]|(?<=\n).")


@dataclasses.dataclass(frozen=True)
class Chunk:
    role: Role
    text: str
    tokens: list[int]  # with any special tokens around them, such as [CLS] and [SEP]


def chunks(paper: Paper, tokenizer: Any, size: int, max_characters: int | None) -> Iterator[Chunk]:
    """At most `size` tokens each, of one role, and ending with a sentence where one is near."""
    first, last = _special_tokens(tokenizer)
    for role, found in itertools.groupby(paragraphs(paper, max_characters), lambda pair: pair[0]):
        text = "\n".join(paragraph for _, paragraph in found)
        encoded = tokenizer.encode(text, add_special_tokens=False)
        ids, offsets = encoded.ids, [start for start, _ in encoded.offsets] + [len(text)]
        sentences = {match.start() for match in _SENTENCE_START.finditer(text)}
        is_bpe = isinstance(tokenizer.model, tokenizers.models.BPE)
        # Some byte pairs begin with the space before their word.
        letters = [at + (is_bpe and text[at : at + 1] == " ") for at in offsets]
        # A cut before a token is best at the start of a sentence, and next best after a space.
        preference = [(at in sentences) + text[at - 1].isspace() for at in letters]
        if is_bpe:  # which may spell one character with several tokens that share its offset
            preference = np.where(np.diff(offsets, prepend=-1) > 0, preference, -1).tolist()
        start, room = 0, size - len(first) - len(last)
        while start < len(ids):
            end = min(start + room, len(ids))
            if end < len(ids):
                end = max(range(end, start + room // 2, -1), key=preference.__getitem__)
            shown = " ".join(text[offsets[start] : offsets[end]].split())
            yield Chunk(role, shown, [*first, *ids[start:end], *last])
            start = end


def _special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Those before a text and those after it. A decoder may have neither."""
    special = tokenizer.encode("").ids
    before = tokenizer.encode("a").special_tokens_mask.index(0)
    return special[:before], special[before:]


def example(cut: Sequence[Chunk]) -> Example:
    """The chunks' `text` (UTF-8, one a line), `roles`, and `sizes` in tokens."""
    return {
        "text": text_array("\n".join(chunk.text for chunk in cut)),
        "roles": np.array([chunk.role for chunk in cut], np.int8),
        "sizes": np.array([len(chunk.tokens) for chunk in cut], np.int32),
    }


@dataclasses.dataclass(frozen=True)
class TokenPreprocessor:
    """Gives the chunks' `text` (UTF-8, one a line), `roles`, `sizes`, and `tokens` end to end."""

    encoder: Pretrained
    chunk_tokens: int
    max_characters: int | None

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        return [self._example(paper) for paper in papers]

    def _example(self, paper: Paper) -> Example | Unreadable:
        limits = (self.chunk_tokens, self.max_characters)
        cut = list(chunks(paper, self.encoder.tokenizer, *limits))
        if not cut:
            return Unreadable(paper.id, "no text")
        tokens = np.concatenate([chunk.tokens for chunk in cut], dtype=np.int32)
        return example(cut) | {"tokens": tokens}


@dataclasses.dataclass(frozen=True)
class EncodingPreprocessor:
    """Gives the chunks' `text` (UTF-8, one a line), `roles`, `sizes` in tokens, and `means`.

    `means` is float16 [chunks, frozen layers + 1, H]. If any layers are left to train, it also
    gives their input: `states`, [tokens, H].
    """

    encoder: Pretrained
    unfrozen_layers: int
    chunk_tokens: int
    max_characters: int | None
    precision = "float32"  # not a field, since the fields are the key of what is cached

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        limits = (self.chunk_tokens, self.max_characters)
        cut = [list(chunks(paper, self.encoder.tokenizer, *limits)) for paper in papers]
        encoded = iter(self.encode([chunk.tokens for each in cut for chunk in each]))
        return [
            self._example(each, [next(encoded) for _ in each])
            if each
            else Unreadable(paper.id, "no text")
            for paper, each in zip(papers, cut, strict=True)
        ]

    def encode(self, texts: Sequence[Sequence[int]]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each text's token states and its means, after the frozen layers."""
        if not texts:
            return []
        sizes, width = np.array(list(map(len, texts))), self.chunk_tokens
        # Tokens in each call. A CPU is fastest when their states fit in its cache.
        at_once = 1024 if jax.default_backend() == "cpu" else 8192
        group = max(1, at_once // width)
        (starts, rows), positions = packing.place(sizes, width), packing.within(sizes)
        shape, places = (-(-rows // group) * group, width), np.repeat(starts, sizes) + positions
        # Each call takes `group` rows. Within a call, the texts are numbered from 0.
        call, offset = np.divmod(starts, group * width)
        number = np.empty_like(call)
        number[np.argsort(starts)] = packing.within(np.bincount(call))
        count = max(_USUAL_TEXTS, 2 ** int(number.max()).bit_length())
        columns = [(np.concatenate(texts), 0), (positions, 0), (np.repeat(number, sizes), count)]
        packed = np.array(
            [packing.scatter(values, places, shape, fill) for values, fill in columns]
        )

        network, encoded = backbone.Backbone(self.encoder.shape, self._depth), {}
        for index, arrays in enumerate(np.split(packed, shape[0] // group, axis=1)):
            states, means = jax.device_get(
                _run(network, count, self.precision, self._params, *arrays)
            )
            for text in np.flatnonzero(call == index).tolist():
                own = states.reshape(group * width, -1)[offset[text] :][: sizes[text]]
                encoded[text] = (own, means[number[text]].copy())
        return [encoded[text] for text in range(len(texts))]

    @property
    def _depth(self) -> int:
        return self.encoder.shape.num_hidden_layers - self.unfrozen_layers

    @functools.cached_property
    def _params(self) -> Any:
        layers = self.encoder.of_layers(range(self._depth))
        if self.precision == "bfloat16":
            layers = jax.tree.map_with_path(_rounded, layers)
        return jax.device_put(self.encoder.params | {"layers": layers})

    def _example(self, cut: Sequence[Chunk], encoded: Sequence[tuple]) -> Example:
        states, means = zip(*encoded, strict=True)
        arrays = example(cut) | {"means": np.array(means, np.float16)}
        if self.unfrozen_layers:
            arrays["states"] = np.concatenate(states, dtype=self.encoder.shape.state_dtype)
        return arrays


@dataclasses.dataclass(frozen=True)
class RoundingEncodingPreprocessor(EncodingPreprocessor):
    """The same in a coarser precision, whose output is cached apart."""

    precision: str = "bfloat16"


@dataclasses.dataclass(frozen=True)
class WithJoinedRoles:
    """Makes one text of title, abstract and body, so that a long chunk reads them together.

    Each is wrapped in its tag, as in Structure-Tags. The text has the role of its last part.
    """

    preprocessor: Preprocessor
    tags: int
    max_characters: int

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        return self.preprocessor([self._joined(paper) for paper in papers])

    def _joined(self, paper: Paper) -> Paper:
        found = list(paragraphs(paper, self.max_characters))
        parts = []
        for tag, own in itertools.groupby(found, lambda pair: _TAGS[self.tags][pair[0]]):
            text = "\n\n".join(paragraph for _, paragraph in own)
            parts.append(f"<{tag}> {text} </{tag}>" if tag else text)
        field = ("title", "abstract", "body")[found[-1][0] if found else 0]
        fields: dict[str, Any] = {field: "\n\n".join(parts)}
        return Paper(paper.id, **fields)


def _rounded(path: Any, weights: np.ndarray) -> np.ndarray:
    """Once, and not in every call. Not stacked kernels, which XLA slices slowly in bfloat16."""
    is_kernel = path[-1].key == "kernel" and weights.ndim == 2
    return weights.astype(jax.numpy.bfloat16) if is_kernel else weights


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _run(network: backbone.Backbone, count: int, precision: str, params: Any, *rows: Any) -> Any:
    with matmul_precision(precision):
        return network.apply({"params": params}, *rows, count)
