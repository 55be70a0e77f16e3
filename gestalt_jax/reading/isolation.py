"""Reads files in worker processes under time and memory limits, so that none can stop a batch."""

import functools
import gc
import multiprocessing.util
import os
import resource
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import pebble
import pypdfium2 as pdfium
from joblib.externals import loky

from gestalt_jax import workers
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import stalls

Result = TypeVar("Result")
SECONDS = 30
MEMORY_BYTES = 2 << 30
_is_worker = False


class PdfError(Exception):
    """Why a PDF cannot be used, in words for its owner."""


class Stopped(Exception):
    """A worker did not live to finish its job."""

    def at(self, paper: Paper) -> Unreadable:
        return Unreadable(paper.id, f"the {_noun(paper)} {self}")


def map_pdfs(read: Callable[[Path], Result], papers: Sequence[Paper]) -> list[Result | Unreadable]:
    """`read` of each paper's PDF, on all cores."""
    return _map([(read, paper.id, paper.pdf, "PDF") for paper in papers])


def map_files(read: Callable[[Path], Result], papers: Sequence[Paper]) -> list[Result | Unreadable]:
    """`read` of each paper's file, whatever its format."""
    return _map([_job(read, paper) for paper in papers])


def map_papers(
    use: Callable[[Paper], Result], papers: Sequence[Paper]
) -> list[Result | Unreadable]:
    """`map_files`, for a function that takes the paper and opens its file."""
    return _map([_job(functools.partial(_with_paper, use, paper), paper) for paper in papers])


def _with_paper(use: Callable[[Paper], Result], paper: Paper, _: Path) -> Result:
    return use(paper)


def _job(
    read: Callable[[Path], Result], paper: Paper
) -> tuple[Callable[[Path], Result], str, str, str]:
    return read, paper.id, paper.source, _noun(paper)


def _noun(paper: Paper) -> str:
    return "PDF" if paper.source == paper.pdf else "file"


def _map(
    jobs: Sequence[tuple[Callable[[Path], Result], str, str, str]],
) -> list[Result | Unreadable]:
    """A job is a reader, a paper's id, its file, and what a message calls that."""
    if _is_worker:  # its own job has the limits already
        return [_attempt(*job) for job in jobs]
    outcomes = [begin(functools.partial(_attempt, *job)) for job in jobs]
    results = []
    for (_, name, _, noun), outcome in zip(jobs, outcomes, strict=True):
        try:
            results.append(outcome())
        except Stopped as stopped:
            stalls.note(name)
            results.append(Unreadable(name, f"the {noun} {stopped}"))
    return results


def begin(work: Callable[[], Result]) -> Callable[[], Result]:
    """Gives a worker this job. What is returned waits for the result, or raises `Stopped`."""
    future = _pool().schedule(work, timeout=SECONDS)

    def outcome() -> Result:
        try:
            return future.result()
        except TimeoutError:
            raise Stopped(f"took over {SECONDS} s to read") from None
        except (pebble.ProcessExpired, MemoryError):
            raise Stopped("crashed its reader or ran out of memory") from None

    return outcome


def _attempt(
    read: Callable[[Path], Result], name: str, file: str, noun: str
) -> Result | Unreadable:
    if not file:
        return Unreadable(name, "no PDF")
    try:
        if not Path(file).exists() or (noun == "PDF" and not Path(file).is_file()):
            raise PdfError(f"the {noun} does not exist")
        return read(Path(file))
    except (PdfError, UserError) as error:
        reason = str(error)
    except MemoryError:
        reason = f"the {noun} needs over {MEMORY_BYTES >> 30} GB to read"
    except RecursionError:
        reason = f"the {noun} is nested too deeply"
    except pdfium.PdfiumError as error:
        locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        reason = "the PDF is encrypted" if locked else "the file is damaged or is not a PDF"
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
