"""Times several sides in turn.

Each side lives in a process of its own, so that memory and thread pools are its alone. Rounds
alternate between the sides, so that a machine's drift touches them all.
"""

import contextlib
import multiprocessing
import pkgutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from benchmarks.work import Inputs, Work
from gestalt_jax import runtime

Side = Callable[..., Any]  # runs one of the functions below in the side's process
_LEAST_SECONDS = 1  # of a turn. A single short step would mostly time the cores' waking up.
_work: Work  # the one job of a process
_trimming = runtime.trimming()  # as in the training loop


def function(name: str) -> Callable[[Inputs], Work]:
    return pkgutil.resolve_name(f"benchmarks.{name}")


@contextlib.contextmanager
def started(jobs: Sequence[tuple[str, Inputs]]) -> Iterator[list[Side]]:
    """A side for each function in this package that makes a `Work`, compiled and warm."""
    with contextlib.ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        pools = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in jobs]
        for future in [p.submit(_start, *job) for p, job in zip(pools, jobs, strict=True)]:
            future.result()
        yield [lambda work, pool=pool: pool.submit(work).result() for pool in pools]


def seconds(sides: Sequence[Side], rounds: int) -> np.ndarray:
    """[rounds, sides]."""
    return np.array([[side(_time) for side in sides] for _ in range(rounds)])


def spread(ratios: np.ndarray) -> str:
    return f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"


def check() -> np.ndarray | None:
    return np.asarray(_work.check()) if _work.check else None


def items() -> int:
    return _work.items


def flops() -> float:
    assert _work.flops
    return _work.flops()


def device() -> str:
    return sys.modules[_work.round.__module__].device()


def _start(name: str, inputs: Inputs) -> None:
    global _work
    runtime.keep_freed_memory()  # it speeds PyTorch up too
    runtime.use_wide_vectors()
    _work = function(name)(inputs)
    for _ in range(2):  # the first compiles, and the second takes back what is then trimmed
        _time()


def _time() -> float:
    """The mean seconds of a round, in one side's turn."""
    start, rounds = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < _LEAST_SECONDS:
        _work.round()
        next(_trimming)
        rounds += 1
    return spent / rounds
