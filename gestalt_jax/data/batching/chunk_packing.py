"""An encoder's chunks, packed end to end into rows of one width."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gestalt_jax.data.batching.packing import within
from gestalt_jax.data.store.examples import Example


def place(sizes: Sequence[int] | np.ndarray, width: int) -> tuple[np.ndarray, int]:
    """Where each chunk starts in a flattened [rows, width] array, and the number of rows used.

    This is best-fit bin packing: the longest chunk goes first, into the fullest row with room.
    """
    starts, free = np.zeros(len(sizes), np.int64), np.full(len(sizes), width)
    for chunk in np.argsort(-np.asarray(sizes), kind="stable").tolist():
        row = np.where(free >= sizes[chunk], free, width + 1).argmin()
        starts[chunk] = (row + 1) * width - free[row]
        free[row] -= sizes[chunk]
    return starts, int(np.sum(free < width))


def scatter(values: np.ndarray, places: np.ndarray, shape: tuple[int, ...], fill: int) -> Any:
    """An array of this shape that has `values` at the flat indices `places`, and else `fill`."""
    flat = np.full((math.prod(shape), *values.shape[1:]), fill, values.dtype)
    flat[places] = values
    return flat.reshape(*shape, *values.shape[1:])


@dataclasses.dataclass(frozen=True)
class ChunkLayout:
    """A batch's encoded chunks as arrays. Padding holds the index one past the last.

        roles      [chunks]          in reading order
        owner      [chunks]          the paper that each chunk belongs to
        mask       [papers]          0 for padding
        means      [chunks, ...]     unless the embeddings are tuned
        states     [rows, width, H]  if only layers are unfrozen
        tokens     [rows, width]     if the embeddings are tuned, with their `positions`
        chunk      [rows, width]     the chunk that each state or token belongs to

    Each shape must be compiled, so the numbers of chunks and rows are rounded up to a few sizes.
    """

    papers: int
    width: int
    usual_chunks: int
    usual_rows: int

    @classmethod
    def fit(cls, corpus: Sequence[np.ndarray], papers: int, width: int) -> "ChunkLayout":
        """The layout that holds most random batches of papers with chunks of these sizes."""
        draws = np.random.default_rng(0).integers(len(corpus), size=(50, papers))
        batches = [np.concatenate([corpus[index] for index in draw]) for draw in draws]
        rows = np.quantile([place(sizes, width)[1] for sizes in batches], 0.8)
        return cls(papers, width, max(map(len, batches)), math.ceil(rows))

    def shape(self, batch: Sequence[Example]) -> tuple[int, int]:
        sizes = _sizes(batch)
        needed = place(sizes, self.width)[1] if batch and _by_token(batch[0]) else 0
        chunks, rows, growth = self.usual_chunks, self.usual_rows, 1.15
        while chunks < len(sizes) or rows < needed:
            chunks, rows, growth = math.ceil(chunks * growth), math.ceil(rows * growth), 2
        return chunks, rows

    def pack(self, batch: Sequence[Example], like: Example, shape: tuple[int, int]) -> Example:
        """`like` is any example. It gives the arrays' widths and types when the batch is empty."""
        (count, rows), sizes = shape, _sizes(batch)
        chunk = np.arange(len(sizes), dtype=np.int32)

        def joined(name: str) -> np.ndarray:
            return np.concatenate([like[name][:0], *(example[name] for example in batch)])

        owner = np.repeat(np.arange(len(batch)), [len(example["sizes"]) for example in batch])
        packed = {
            "roles": scatter(joined("roles"), chunk, (count,), 0),
            "owner": scatter(owner.astype(np.int32), chunk, (count,), self.papers),
            "mask": np.float32(np.arange(self.papers) < len(batch)),
        }
        if "means" in like:
            packed["means"] = scatter(joined("means"), chunk, (count,), 0)
        if name := _by_token(like):
            positions, grid = within(sizes), (rows, self.width)
            places = np.repeat(place(sizes, self.width)[0], sizes) + positions
            packed[name] = scatter(joined(name), places, grid, 0)
            packed["chunk"] = scatter(np.repeat(chunk, sizes), places, grid, count)
            if name == "tokens":
                packed["positions"] = scatter(positions.astype(np.int32), places, grid, 0)
        return packed


def _by_token(example: Example) -> str | None:
    """The name of the array that has a row for each token, if the example has one."""
    return next((name for name in ("states", "tokens") if name in example), None)


def _sizes(batch: Sequence[Example]) -> np.ndarray:
    return np.array([size for example in batch for size in example["sizes"]], np.int64)
