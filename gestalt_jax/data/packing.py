"""Ragged papers as dense arrays with little padding and few shapes.

A batch's sentences are laid end to end in columns called lanes. The LSTM takes one step in every
lane at once, and resets its state where a new sentence starts:

    tokens    [steps, lanes]   embedding rows
    sentence  [steps, lanes]   the slot of each token's sentence in `paper`, flattened
    paper     [slots, papers]  the paper that each sentence slot belongs to

Padding holds the index one past the last, which segment sums ignore. The number of lanes is fixed
for a run. `steps` and `slots` are rounded up to a few sizes, since each shape must be compiled.
"""

import dataclasses
import heapq
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gestalt_jax.data.examples import Example

Lengths = Sequence[np.ndarray]  # for each paper, the length of each sentence
_MAX_LANES = 256  # all lanes are as long as the longest sentence, so more would be padding


@dataclasses.dataclass(frozen=True)
class SentenceLayout:
    papers: int
    lanes: int
    usual_steps: int
    usual_slots: int

    @classmethod
    def fit(cls, corpus: Lengths, papers: int) -> "SentenceLayout":
        """The layout that suits random batches of this corpus."""
        rng = np.random.default_rng(0)
        draws = rng.integers(len(corpus), size=(200, papers))
        tokens, longest, count = np.array([(p.sum(), p.max(), len(p)) for p in corpus]).T
        tokens, longest = tokens[draws].sum(axis=1), longest[draws].max(axis=1)
        # A lane must hold most batches' longest sentence. Take as many as the tokens then fill.
        lanes = int(np.clip(np.median(tokens) / np.quantile(longest, 0.9), 1, _MAX_LANES))
        steps = np.quantile(np.maximum(tokens / lanes + 2, longest), 0.7)
        slots = np.quantile(count[draws].max(axis=1), 0.97)
        return cls(papers, lanes, math.ceil(steps), math.ceil(slots))

    def shape(self, batch: Lengths) -> tuple[int, int]:
        """The smallest of the allowed numbers of steps and slots that hold this batch."""
        needed = _place(batch, self.lanes)[2]
        most = max(map(len, batch), default=0)
        steps = self.usual_steps if needed <= self.usual_steps else self.usual_steps * 1.2
        slots = self.usual_slots
        while steps < needed:
            steps *= 1.7
        while slots < most:
            slots *= 3
        return math.ceil(steps), slots

    def positions(self, batch: Lengths) -> np.ndarray:
        """Where each token, in reading order, lies in the flattened [steps, lanes]."""
        lane, start, _ = _place(batch, self.lanes)
        lengths = _joined(batch)
        steps = np.repeat(start, lengths) + within(lengths)
        return steps * self.lanes + np.repeat(lane, lengths)

    def pack(
        self, tokens: Sequence[np.ndarray], batch: Lengths, shape: tuple[int, int]
    ) -> dict[str, np.ndarray]:
        steps, slots = shape
        packed = {
            "tokens": np.zeros((steps, self.lanes), np.int32),
            "sentence": np.full((steps, self.lanes), slots * self.papers, np.int32),
            "paper": np.full((slots, self.papers), self.papers, np.int32),
        }
        slot = _joined([np.arange(len(each)) * self.papers + i for i, each in enumerate(batch)])
        positions = self.positions(batch)
        packed["tokens"].flat[positions] = _joined(tokens)
        packed["sentence"].flat[positions] = np.repeat(slot, _joined(batch))
        packed["paper"].flat[slot] = slot % self.papers
        return packed


def within(lengths: np.ndarray) -> np.ndarray:
    """Each token's position in its own sequence, for sequences laid end to end."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int64), *arrays])


def _place(batch: Lengths, lanes: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Each sentence's lane and first step, and the number of steps needed.

    The longest sentence goes first, and each goes into the lane that is emptiest so far.
    """
    lengths = _joined(batch)
    lane, start = np.zeros((2, len(lengths)), np.int64)
    filled = [(0, index) for index in range(lanes)]
    for sentence in np.argsort(-lengths, kind="stable").tolist():
        depth, index = filled[0]
        lane[sentence], start[sentence] = index, depth
        heapq.heapreplace(filled, (depth + int(lengths[sentence]), index))
    return lane, start, max(filled)[0]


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
