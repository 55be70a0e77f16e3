"""What is timed. Both sides start from the same weights, and see the same batches."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

BATCH, BATCHES, HIDDEN, EMBEDDING, DROPOUT = 4, 6, 256, 50, 0.5
LATENT, CYCLEGAN_WIDTH, CYCLEGAN_BLOCKS = 512, 64, 9
PROGAN_CHANNELS = (32, 32, 32, 16, 8)
PDFS, ABSTRACTS = 16, 128


@dataclasses.dataclass(frozen=True)
class Work:
    check: Callable[[], np.ndarray] | None  # numbers on which the two sides must agree
    round: Callable[[], object]  # returns when the device has finished
    items: int  # in a round
    flops: Callable[[], float] | None = None  # in a round, of the plain algorithm without padding


@dataclasses.dataclass(frozen=True)
class Inputs:
    tokens: list[np.ndarray]
    lengths: list[np.ndarray]
    sheets: np.ndarray
    abstracts: Sequence[str] = ()
    pdfs: Sequence[Path] = ()
    precision: str = "float32"
    table: Path | None = None  # of abstracts to score
    compiled: bool = False  # by torch.compile
    full_size: bool = False  # of the GANs, which only a GPU can train
    encoder: str = "minilm"

    @classmethod
    def load(cls, path: Path, pdfs: Path | None = None, table: Path | None = None) -> "Inputs":
        arrays = np.load(path)
        lengths = np.split(arrays["lengths"], np.cumsum(arrays["sentences"])[:-1])
        tokens = np.split(arrays["tokens"], np.cumsum([paper.sum() for paper in lengths])[:-1])
        paths = sorted(pdfs.rglob("*.pdf")) if pdfs else []
        given = (tokens, lengths, arrays["sheets"], arrays["abstracts"].tolist(), paths[:PDFS])
        return cls(*given, table=table)

    def batches(self) -> list[tuple[list[np.ndarray], list[np.ndarray]]]:
        order = np.random.default_rng(0).permutation(len(self.tokens))[: BATCH * BATCHES]
        groups = order.reshape(-1, BATCH)
        return [([self.tokens[i] for i in g], [self.lengths[i] for i in g]) for g in groups]

    def han_flops(self) -> float:
        def level(inputs: int) -> int:  # multiply-adds for one position
            return 8 * HIDDEN * (inputs + HIDDEN) + 4 * HIDDEN**2

        papers = [paper for _, lengths in self.batches() for paper in lengths]
        return 6.0 * sum(
            int(p.sum()) * level(EMBEDDING) + len(p) * level(2 * HIDDEN) for p in papers
        )

    def bilstm_flops(self) -> float:
        sentences = sum(len(paper) for _, lengths in self.batches() for paper in lengths)
        return 6.0 * sentences * 8 * HIDDEN * (EMBEDDING + HIDDEN)

    def progan(self) -> tuple[tuple[int, ...], dict[str, Any]]:
        """The channels of each stage and a batch, as in `progan:cvpg` or else `progan:accept`."""
        channels = (512,) * 4 + (256, 128, 64, 32) if self.full_size else PROGAN_CHANNELS
        count, side, rng = 16 if self.full_size else 8, 2 << len(channels), np.random.default_rng(0)
        return channels, {
            "sheet": self._resized(count, side, side),
            "latents": rng.standard_normal((count, 2, LATENT), np.float32),
            "mix": rng.random(count, np.float32),
            **{"mask": np.ones(count, np.float32), "fade": 0.5, "steps_in_stage": 1},
        }

    def cyclegan(self) -> dict[str, Any]:
        """A batch for the paper's networks, as large as in `cyclegan:cvpg` or `cyclegan:accept`."""
        good, bad = self._resized(2, *((440, 680) if self.full_size else (132, 204)))[:, None]
        return {"good": good, "bad": bad, "mask": np.ones(1, np.float32)}

    def _resized(self, count: int, height: int, width: int) -> np.ndarray:
        rows, columns = (np.arange(n) * self.sheets.shape[1] // n for n in (height, width))
        return np.ascontiguousarray(self.sheets[:count, rows][:, :, columns])

    def resnet_flops(self) -> float:
        return 2 * 1.814e9 * len(self.sheets)


def labels(count: int) -> np.ndarray:
    return np.arange(count) % 2


def han_weights() -> dict[str, Any]:
    rng = np.random.default_rng(0)

    def draw(*shape: int) -> np.ndarray:
        return rng.normal(0, 0.05, shape).astype(np.float32)

    params: dict[str, Any] = {"embedding": 10 * draw(10_002, EMBEDDING)}
    params["head"] = {"kernel": 10 * draw(2 * HIDDEN, 2), "bias": draw(2)}
    for level, inputs in (("word", EMBEDDING), ("sentence", 2 * HIDDEN)):
        params[f"{level}_lstm"] = {
            f"{direction}_{name}": draw(rows, 4 * HIDDEN)
            for direction in ("forward", "backward")
            for name, rows in (("input", inputs), ("state", HIDDEN), ("biases", 2))
        }
        params[f"{level}_attention"] = {
            "projection": {"kernel": draw(2 * HIDDEN, 2 * HIDDEN), "bias": draw(2 * HIDDEN)},
            "context": {"kernel": draw(2 * HIDDEN, 1)},
        }
    return params


def bilstm_weights() -> dict[str, Any]:
    han = han_weights()
    params = {name: han[name] for name in ("embedding", "head")} | {"lstm": han["word_lstm"]}
    return params | {
        name: han[f"{level}_attention"]["projection"]
        for name, level in (("first", "word"), ("second", "sentence"))
    }


def gan_weight(name: str, shape: tuple[int, ...], deviation: float) -> np.ndarray:
    """Of a kernel or a bias, which depends only on its path among the parameters and its shape."""
    drawn = np.random.default_rng(list(name.encode())).standard_normal(shape, np.float32)
    return drawn * np.float32(0.02 if name.endswith("bias") else deviation)


def resnet_weights(shapes: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """A state dict in which each tensor depends only on its name and shape."""

    def draw(name: str, shape: tuple[int, ...]) -> np.ndarray:
        rng = np.random.default_rng(list(name.encode()))
        if len(shape) > 1:
            return rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        return rng.normal(float(name.endswith(("weight", "var"))), 0.1, shape)

    return {name: draw(name, shape).astype(np.float32) for name, shape in shapes.items()}
