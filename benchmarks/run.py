"""Times ours and the peer in turn, and checks that they compute the same function.

    python -m benchmarks.run --inputs=inputs.npz [--pdfs=pdfs/] [--only=han]

Each side lives in a process of its own, so that memory and thread pools are its alone. Rounds
alternate between the sides, so that a machine's drift touches both.
"""

import argparse
import contextlib
import dataclasses
import multiprocessing
import os
import pkgutil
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
from gestalt_jax.training import memory


@dataclasses.dataclass(frozen=True)
class Row:
    unit: str
    ours: str  # a function in this package that makes the `Work`
    peer: str
    tolerance: float = 1e-3


ROWS = {
    "han": Row("steps", "jax_side:han", "torch_side:han"),
    "han_3_seeds": Row("steps", "jax_side:three_hans", "torch_side:three_hans"),
    "resnet_inference": Row("images", "jax_side:resnet_inference", "torch_side:resnet_inference"),
    "resnet_training": Row("images", "jax_side:resnet_training", "torch_side:resnet_training"),
    # Our vectors are kept in float16.
    "encoding": Row("abstracts", "encoders:ours", "encoders:sentence_transformers", 2e-3),
    "sheets": Row("PDFs", "pdfs:sheets", "pdfs:sheets_by_the_papers_recipe", 0.06),
    "text": Row("PDFs", "pdfs:text", "pdfs:text_by_pdfium", 0.05),
    "text_pdfminer": Row("PDFs", "pdfs:text", "pdfs:text_by_pdfminer", 0.05),
    "text_all_cores": Row("PDFs", "pdfs:text_on_all_cores", "pdfs:text", 0),
    "report": Row("commands", "pdfs:report", "pdfs:two_imports"),
}
_work: Work  # the one job of a worker process
_trimming = memory.trimming()  # as in the training loop


def _start(function: str, inputs: Inputs) -> tuple[str, int, float]:
    global _work
    runtime.keep_freed_memory()  # it speeds PyTorch up too
    make = pkgutil.resolve_name(f"benchmarks.{function}")
    _work, side = make(inputs), sys.modules[make.__module__]
    return side.device() if hasattr(side, "device") else "cpu", _work.items, _work.flops


def _check() -> np.ndarray | None:
    return np.asarray(_work.check()) if _work.check else None


def _time() -> float:
    start = time.perf_counter()
    _work.round()
    seconds = time.perf_counter() - start
    next(_trimming)
    return seconds


def _peak_gigabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e6)


@contextlib.contextmanager
def _worker() -> Iterator[Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def compare(name: str, inputs: Inputs, rounds: int, peak_rate: float) -> list[str]:
    row = ROWS[name]
    with _worker() as ours, _worker() as peer:
        device, items, flops = ours(_start, row.ours, inputs)
        other, *_ = peer(_start, row.peer, inputs)
        if (device == "cpu") != (other == "cpu"):
            raise SystemExit(f"error: JAX runs on {device} but PyTorch on {other}")
        first = ours(_time)
        peer(_time)
        seconds = np.array([[side(_time) for side in (ours, peer)] for _ in range(rounds)])
        peaks = [side(_peak_gigabytes) for side in (ours, peer)]
        # Both frameworks multiply in TensorFloat-32 on a GPU.
        tolerance = row.tolerance if device == "cpu" else 3e-2
        if (found := ours(_check)) is not None:
            np.testing.assert_allclose(found, peer(_check), tolerance, tolerance / 10)
    ratios, (mine, theirs) = seconds[:, 1] / seconds[:, 0], np.median(seconds, axis=0)
    return [
        f"{name}, {row.unit}/s",
        f"{items / mine:.3g}",
        f"{items / theirs:.3g}",
        f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})",
        f"{max(first - mine, 0):.0f} s",
        "{:.1f} / {:.1f} GB".format(*peaks) if flops else "",
        f"{flops / mine / peak_rate:.0%} / {flops / theirs / peak_rate:.0%}" if flops else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=Path, required=True, help="from benchmarks.prepare")
    parser.add_argument("--pdfs", type=Path, help="a folder, for the rows on PDFs")
    parser.add_argument("--only", choices=ROWS, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the GPU
    inputs = Inputs.load(options.inputs, options.pdfs)
    with _worker() as worker:
        device, _, flops = worker(_start, "jax_side:product", inputs)
        peak_rate = flops / min(worker(_time) for _ in range(10))
    print(
        f"{device}, {os.cpu_count()} cores; matrix products reach {peak_rate / 1e9:.0f} GFLOP/s\n"
    )
    possible = [name for name, row in ROWS.items() if inputs.pdfs or "pdfs:" not in row.ours]
    if missing := set(options.only or ()) - set(possible):
        parser.error(f"--only={missing.pop()} needs --pdfs, a folder of PDFs")
    names = options.only or [name for name in possible if (name, device) != ("han_3_seeds", "cpu")]
    rows = [
        ["work", "ours", "peer", "ratio (range)", "compile", "host memory", "share of product rate"]
    ]
    for name in names:
        rows.append(compare(name, inputs, options.rounds, peak_rate))
        print(*rows[-1], sep="; ", file=sys.stderr)
    print(tables.markdown(rows))


if __name__ == "__main__":
    main()
