"""Times ours and the peer in turn, and checks that they compute the same function.

    python -m benchmarks.run --inputs=inputs.npz [--pdfs=pdfs/] [--abstracts=table.csv] [--only=han]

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
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.work import Inputs, Work
from gestalt_jax import runtime
from gestalt_jax.desk import tables


@dataclasses.dataclass(frozen=True)
class Row:
    unit: str
    ours: str  # a function in this package that makes the `Work`
    peer: str
    tolerance: float = 1e-3
    needs: str = ""  # a flag. The networks need none.


ROWS = {
    "han": Row("steps", "jax_side:han", "torch_side:han"),
    "han_3_seeds": Row("steps", "jax_side:three_hans", "torch_side:three_hans"),
    "resnet_inference": Row("images", "jax_side:resnet_inference", "torch_side:resnet_inference"),
    "resnet_training": Row("images", "jax_side:resnet_training", "torch_side:resnet_training"),
    # Our vectors are kept in float16.
    "encoding": Row("abstracts", "encoders:ours", "encoders:sentence_transformers", 2e-3),
    "sheets": Row("PDFs", "pdfs:sheets", "pdfs:sheets_by_the_papers_recipe", 0.06, "pdfs"),
    "text": Row("PDFs", "pdfs:text", "pdfs:text_by_pdfium", 0.05, "pdfs"),
    "text_pdfminer": Row("PDFs", "pdfs:text", "pdfs:text_by_pdfminer", 0.05, "pdfs"),
    "text_all_cores": Row("PDFs", "pdfs:text_on_all_cores", "pdfs:text", 0, "pdfs"),
    "score_pdfs": Row("PDFs", "commands:score_pdfs", "commands:extract_pdfs", needs="pdfs"),
    "score_abstracts": Row(
        "abstracts", "commands:score_abstracts", "commands:hash_abstracts", needs="abstracts"
    ),
    "report": Row("commands", "commands:report", "commands:two_imports", needs="pdfs"),
}
_LEAST_SECONDS = 2  # of a turn. A single short step would mostly time the cores' waking up.
_work: Work  # the one job of a worker process
_trimming = runtime.trimming()  # as in the training loop


def _start(function: str, inputs: Inputs) -> tuple[str, int, float]:
    global _work
    runtime.keep_freed_memory()  # it speeds PyTorch up too
    make = pkgutil.resolve_name(f"benchmarks.{function}")
    _work, side = make(inputs), sys.modules[make.__module__]
    return side.device() if hasattr(side, "device") else "cpu", _work.items, _work.flops


def _check() -> np.ndarray | None:
    return np.asarray(_work.check()) if _work.check else None


def _time() -> float:
    """The mean seconds of a round, in one side's turn."""
    start, rounds = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < _LEAST_SECONDS:
        _work.round()
        next(_trimming)
        rounds += 1
    return seconds / rounds


def _peak_gigabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e6)


@contextlib.contextmanager
def _worker() -> Iterator[Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def compare(
    name: str, inputs: Inputs, rounds: int, precisions: Sequence[str]
) -> Iterator[list[str]]:
    """A row for each precision. Every side takes its turn in every round."""
    row = ROWS[name]
    precisions = precisions[:1] if row.needs else precisions
    with contextlib.ExitStack() as stack:
        sides = [[stack.enter_context(_worker()) for _ in range(2)] for _ in precisions]
        for precision, (ours, peer) in zip(precisions, sides, strict=True):
            given = dataclasses.replace(inputs, precision=precision)
            (device, items, _), (other, *_) = (
                ours(_start, row.ours, given),
                peer(_start, row.peer, given),
            )
            if (device == "cpu") != (other == "cpu"):
                raise SystemExit(f"error: JAX runs on {device} but PyTorch on {other}")
        # The first turn compiles, and the second takes back the memory that is then trimmed.
        first, _, *timed = (
            [[side(_time) for side in pair] for pair in sides] for _ in range(rounds + 2)
        )
        peaks = [[side(_peak_gigabytes) for side in pair] for pair in sides]
        if (expected := sides[0][1](_check)) is not None:  # the peer's, in float32
            for precision, (ours, _) in zip(precisions, sides, strict=True):
                # On a GPU both frameworks multiply in TensorFloat-32.
                is_exact = (device, precision) == ("cpu", "float32")
                found = ours(_check)
                if is_exact:
                    np.testing.assert_allclose(found, expected, row.tolerance, row.tolerance / 10)
                elif (gap := np.linalg.norm(found - expected) / np.linalg.norm(expected)) > 0.03:
                    raise SystemExit(f"error: in {precision}, {name} is {gap:.1%} off the peer")

    seconds = np.array(timed)  # [rounds, precisions, sides]
    medians = np.median(seconds, axis=0)
    peers_best = seconds[:, medians[:, 1].argmin(), 1]
    for index, precision in enumerate(precisions):
        (mine, theirs), own = medians[index], seconds[:, index, 0]
        cells = [f"{name}, {row.unit}/s", "", f"{items / mine:.4g} / {items / theirs:.4g}"]
        cells += [_ratio(seconds[:, index, 1], own), "", "", "", ""]
        if not row.needs:
            cells[1], cells[4] = precision, _ratio(peers_best, own)
            cells[5] = _ratio(seconds[:, 0, 0], own) if index else ""
            cells[6:] = (
                f"{max(first[index][0] - mine, 0):.0f} s",
                "{:.1f} / {:.1f} GB".format(*peaks[index]),
            )
        yield cells


def _ratio(theirs: np.ndarray, ours: np.ndarray) -> str:
    ratios = theirs / ours
    return f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=Path, required=True, help="from benchmarks.prepare")
    parser.add_argument("--pdfs", type=Path, help="a folder, for the rows on PDFs")
    parser.add_argument("--abstracts", type=Path, help="a table, for the row that scores it")
    parser.add_argument("--only", choices=ROWS, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the GPU
    inputs = Inputs.load(options.inputs, options.pdfs, options.abstracts)
    at_hand = {"": True, "pdfs": inputs.pdfs, "abstracts": inputs.table}
    possible = [name for name, row in ROWS.items() if at_hand[row.needs]]
    for name in set(options.only or ()) - set(possible):
        parser.error(f"--only={name} needs --{ROWS[name].needs}")
    with _worker() as worker:
        device, *_ = worker(_start, "jax_side:product", inputs)
        precisions = ["float32", "bfloat16"]
        if device == "cpu" and not runtime.has_bfloat16():
            print(f"The processor has no units for {precisions.pop()}, so that is left out.")
        for precision in precisions:
            given = dataclasses.replace(inputs, precision=precision)
            *_, flops = worker(_start, "jax_side:product", given)
            rate = flops / min(worker(_time) for _ in range(3))
            print(f"In {precision}, matrix products reach {rate / 1e9:.0f} GFLOP/s.")
    print(f"On {device}, with {os.cpu_count()} cores of {runtime.processor_name()}.\n")
    names = options.only or [name for name in possible if (name, device) != ("han_3_seeds", "cpu")]
    ratios = ["over the peer", "over the peer's best", "over our float32"]
    rows = [["work", "precision", "ours / the peer's", *ratios, "compile", "host memory"]]
    for name in names:
        for cells in compare(name, inputs, options.rounds, precisions):
            rows.append(cells)
            print(*cells, sep="; ", file=sys.stderr)
    print(tables.markdown(rows))


if __name__ == "__main__":
    main()
