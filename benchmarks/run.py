"""Times ours and the peer in turn, after checking that they compute the same function.

    python -m benchmarks.run --inputs=inputs.npz [--pdfs=pdfs/] [--only=han]

Each side lives in a process of its own, so that memory and thread pools are its alone. Rounds
alternate between the sides, so that a machine's drift touches both.
"""

import argparse
import contextlib
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.work import Inputs, Work
from gestalt_jax import runtime
from gestalt_jax.reports import tables

UNITS = {
    "han": "steps",
    "han_3_seeds": "steps",
    "resnet_inference": "images",
    "resnet_training": "images",
    "sheets": "PDFs",
}
_work: Work  # the one job of a worker process


def _start(name: str, ours: bool, inputs: Path, pdfs: Path | None) -> tuple[str, int, float]:
    global _work
    runtime.keep_freed_memory()  # it speeds PyTorch up too
    if name == "sheets":
        from benchmarks import sheets_side

        assert pdfs
        paths = sorted(pdfs.rglob("*.pdf"))[:16]
        _work = (sheets_side.ours if ours else sheets_side.recipe)(paths)
        return "cpu", _work.items, 0
    side: Any
    if ours:
        from benchmarks import jax_side as side
    else:
        from benchmarks import torch_side as side
    if name == "product":
        _work = side.product()
    elif name == "han_3_seeds":
        _work = side.han(Inputs.load(inputs), seeds=3)
    else:
        _work = getattr(side, name)(Inputs.load(inputs))
    return side.device(), _work.items, _work.flops


def _check() -> np.ndarray:
    return np.asarray(_work.check())


def _time() -> float:
    start = time.perf_counter()
    _work.round()
    return time.perf_counter() - start


def _peak_gigabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e6)


@contextlib.contextmanager
def _worker() -> Iterator[Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def compare(name: str, inputs: Path, pdfs: Path | None, rounds: int, peak_rate: float) -> list[str]:
    with _worker() as ours, _worker() as peer:
        (device, items, flops), (other, *_) = (
            side(_start, name, side is ours, inputs, pdfs) for side in (ours, peer)
        )
        if (device == "cpu") != (other == "cpu"):
            raise SystemExit(f"error: JAX runs on {device} but PyTorch on {other}")
        first = ours(_time)
        peer(_time)
        # Both frameworks multiply in TensorFloat-32 on a GPU.
        tolerance = 0.06 if name == "sheets" else 1e-3 if device == "cpu" else 3e-2
        memory = [side(_peak_gigabytes) for side in (ours, peer)]
        np.testing.assert_allclose(ours(_check), peer(_check), tolerance, tolerance / 10)
        seconds = np.array([[side(_time) for side in (ours, peer)] for _ in range(rounds)])
    ratios, (mine, theirs) = seconds[:, 1] / seconds[:, 0], np.median(seconds, axis=0)
    return [
        f"{name}, {UNITS[name]}/s",
        f"{items / mine:.3g}",
        f"{items / theirs:.3g}",
        f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})",
        f"{max(first - mine, 0):.0f} s",
        "{:.1f} / {:.1f} GB".format(*memory) if flops else "",
        f"{flops / mine / peak_rate:.0%} / {flops / theirs / peak_rate:.0%}" if flops else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=Path, required=True, help="from benchmarks.prepare")
    parser.add_argument("--pdfs", type=Path, help="a folder, for the PDF row")
    parser.add_argument("--only", choices=UNITS, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the GPU
    with _worker() as worker:
        device, _, flops = worker(_start, "product", True, options.inputs, None)
        peak_rate = flops / min(worker(_time) for _ in range(10))
    print(
        f"{device}, {os.cpu_count()} cores; matrix products reach {peak_rate / 1e9:.0f} GFLOP/s\n"
    )
    skipped = {"sheets": not options.pdfs, "han_3_seeds": device == "cpu"}
    names = options.only or [name for name in UNITS if not skipped.get(name)]
    rows = [
        ["work", "ours", "peer", "ratio (range)", "compile", "host memory", "share of product rate"]
    ]
    for name in names:
        rows.append(compare(name, options.inputs, options.pdfs, options.rounds, peak_rate))
        print(*rows[-1], sep="; ", file=sys.stderr)
    print(tables.markdown(rows))


if __name__ == "__main__":
    main()
