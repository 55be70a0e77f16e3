"""Reads files in worker processes under time and memory limits, so that none can stop a batch.

The pool is pebble's, since it kills and replaces only the worker whose job ran out of time or
crashed. With joblib or the standard library, either would cost the whole pool and its other jobs.
"""

import contextlib
import contextvars
import functools
import gc
import multiprocessing.util
import os
import resource
import signal
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import pebble
from joblib.externals import loky

from gestalt_jax import cache, workers
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper

Result = TypeVar("Result")
SECONDS = 30
MEMORY_BYTES = 2 << 30
_is_worker = False
_stopped_ids = contextvars.ContextVar[set[str] | None]("stopped_ids", default=None)


class Stopped(Exception):
    """A worker did not live to finish its job."""

    def at(self, paper: Paper) -> Unreadable:
        return Unreadable(paper.id, f"the {kind_of_file(paper)} {self}")


def map_files(read: Callable[[Path], Result], papers: Sequence[Paper]) -> list[Result | Unreadable]:
    """`read` of each paper's file, on all cores."""
    return map_jobs([(functools.partial(read, Path(each.source)), each) for each in papers])


def kind_of_file(paper: Paper) -> str:
    """What a message calls the paper's file."""
    return "PDF" if paper.source == paper.pdf else "file"


@contextlib.contextmanager
def recording_stopped() -> Iterator[set[str]]:
    """The ids of the papers whose worker times out or is killed within this.

    That may be the machine's fault, so a cache must not take it as final.
    """
    before = _stopped_ids.set(ids := set[str]())
    try:
        yield ids
    finally:
        _stopped_ids.reset(before)


def map_jobs(jobs: Collection[tuple[Callable[[], Result], Paper]]) -> list[Result | Unreadable]:
    """Each job opens its paper's file."""
    attempts = [
        functools.partial(_attempt, job, paper.id, paper.source, kind_of_file(paper))
        for job, paper in jobs
    ]
    # A worker's own job has the limits already.
    outcomes = [each if _is_worker else begin(each) for each in attempts]
    results = []
    for (_, paper), outcome in zip(jobs, outcomes, strict=True):
        try:
            results.append(outcome())
        except Stopped as stopped:
            results.append(stopped.at(paper))
            if (ids := _stopped_ids.get()) is not None:
                ids.add(paper.id)
    return results


def begin(work: Callable[[], Result]) -> Callable[[], Result]:
    """Gives a worker this job. What is returned waits for the result, or raises `Stopped`."""
    future = _pool().schedule(_in_folder, [Path.cwd(), cache.root(), work], timeout=SECONDS)

    def outcome() -> Result:
        try:
            return future.result()
        except TimeoutError:
            raise Stopped(f"took over {SECONDS} s to read") from None
        except (pebble.ProcessExpired, MemoryError):
            raise Stopped("crashed its reader or ran out of memory") from None

    return outcome


def _in_folder(folder: Path, cache_root: Path, work: Callable[[], Result]) -> Result:
    """A worker outlives its job, and the program may have changed its folders since the last."""
    os.chdir(folder)
    os.environ["GESTALT_CACHE"] = str(cache_root)
    return work()


def _attempt(job: Callable[[], Result], name: str, file: str, noun: str) -> Result | Unreadable:
    if not file:
        return Unreadable(name, "no PDF")
    try:
        if not Path(file).exists() or (noun == "PDF" and not Path(file).is_file()):
            raise UserError(f"the {noun} does not exist")
        return job()
    except UserError as error:
        reason = str(error)
    except MemoryError:
        reason = f"the {noun} needs over {MEMORY_BYTES >> 30} GB to read"
    except RecursionError:
        reason = f"the {noun} is nested too deeply"
    except Exception as error:  # whatever a parser makes of one file costs only that file
        reason = f"the {noun} could not be read ({type(error).__name__})"
    return Unreadable(name, reason)


@functools.cache
def _pool() -> pebble.ProcessPool:
    # Forking a process with JAX's threads can deadlock, and spawning reruns the user's script.
    context = loky.backend.get_context("loky")
    pool = pebble.ProcessPool(
        workers.count(), initializer=_limit_worker, initargs=[os.getpid()], context=context
    )
    # Unlike atexit, this also runs in a multiprocessing child, which would wait for the workers.
    multiprocessing.util.Finalize(None, lambda: (pool.stop(), pool.join()), exitpriority=0)
    # The workers inherit this mask, so that Ctrl-C does not reach them even while they start.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    pool.schedule(int)  # the first task starts them
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return pool


def collect_garbage_rarely() -> None:
    gc.set_threshold(100_000)  # a paper makes that many small objects, with hardly a cycle


def _limit_worker(parent: int) -> None:
    global _is_worker
    _is_worker = True
    workers.follow(parent)
    collect_garbage_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # SciPy's would reserve memory for every core
    if sys.platform == "linux":  # other systems do not enforce a limit on address space
        used = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        if hard == resource.RLIM_INFINITY or used + MEMORY_BYTES < hard:
            resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY_BYTES, hard))
