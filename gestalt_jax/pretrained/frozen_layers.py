"""Runs papers through an encoder's frozen layers once, as a reader, so the result is cached."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from gestalt_jax.data.batching import chunk_packing, packing
from gestalt_jax.data.store.examples import Example
from gestalt_jax.data.text import chunks
from gestalt_jax.errors import Unreadable
from gestalt_jax.models import bert
from gestalt_jax.models.precision import matmul_precision
from gestalt_jax.paper import Paper
from gestalt_jax.pretrained.bert_checkpoint import Pretrained

_SHORTEST_CHUNK = 3


@dataclasses.dataclass(frozen=True)
class EncodingReader:
    """Gives the chunks' `text` (UTF-8, one a line), `roles`, `sizes` in tokens, and `means`.

    `means` is [chunks, frozen layers + 1, H]. If any layers are left to train, it also gives their
    input: `states`, [tokens, H]. Both are float16.
    """

    encoder: Pretrained
    unfrozen_layers: int
    chunk_tokens: int
    max_characters: int
    precision = "float32"  # not a field, since the fields are the key of what is cached

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        limits = (self.chunk_tokens, self.max_characters)
        cut = [list(chunks.chunks(paper, self.encoder.tokenizer, *limits)) for paper in papers]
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
        at_once = 512 if jax.default_backend() == "cpu" else 8192
        group = max(1, at_once // width)
        (starts, rows), positions = chunk_packing.place(sizes, width), packing.within(sizes)
        shape, places = (-(-rows // group) * group, width), np.repeat(starts, sizes) + positions
        # Each call takes `group` rows. Within a call, a text is numbered by where it starts.
        call, offset = np.divmod(starts, group * width)
        number, count = offset // _SHORTEST_CHUNK, group * width // _SHORTEST_CHUNK + 1
        columns = [(np.concatenate(texts), 0), (positions, 0), (np.repeat(number, sizes), count)]
        packed = np.array(
            [chunk_packing.scatter(values, places, shape, fill) for values, fill in columns]
        )

        depth = self.encoder.shape.num_hidden_layers - self.unfrozen_layers
        network, encoded = bert.Bert(self.encoder.shape, depth), {}
        for index, arrays in enumerate(np.split(packed, shape[0] // group, axis=1)):
            states, means = jax.device_get(
                _run(network, count, self.precision, self._params, *arrays)
            )
            for text in np.flatnonzero(call == index).tolist():
                own = states.reshape(group * width, -1)[offset[text] :][: sizes[text]]
                encoded[text] = (own, means[number[text]].copy())
        return [encoded[text] for text in range(len(texts))]

    @functools.cached_property
    def _params(self) -> Any:
        return jax.device_put(self.encoder.params)

    def _example(self, cut: Sequence[chunks.Chunk], encoded: Sequence[tuple]) -> Example:
        states, means = zip(*encoded, strict=True)
        example = chunks.example(cut) | {"means": np.array(means, np.float16)}
        if self.unfrozen_layers:
            example["states"] = np.concatenate(states, dtype=np.float16)
        return example


@dataclasses.dataclass(frozen=True)
class RoundingEncodingReader(EncodingReader):
    """The same in a coarser precision, whose output is cached apart."""

    precision: str = "bfloat16"


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _run(network: bert.Bert, count: int, precision: str, params: Any, *rows: Any) -> Any:
    with matmul_precision(precision):
        return network.apply({"params": params}, *rows, count)
