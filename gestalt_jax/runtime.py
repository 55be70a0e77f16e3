"""This process and its machine: settings made before JAX starts, memory, and the kind of CPU."""

import contextlib
import ctypes
import functools
import gc
import itertools
import logging
import os
import platform
import re
import signal
from collections.abc import Iterator
from pathlib import Path

from gestalt_jax import cache, files

_GROWTH = 1.15  # over what a step needs
_LARGEST_SPARE = 1_000_000_000  # bytes
INTERRUPTED = "\nInterrupted. The same command resumes a training run."
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def configure() -> None:
    # Only the first host writes this cache. If it then skips a compilation that the others cannot,
    # they may wait for it for ever.
    if "GESTALT_COORDINATOR" not in os.environ:
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache.root() / "xla"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.5")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    use_wide_vectors()
    gc.set_threshold(100_000)  # importing and tracing make many objects, and hardly any garbage
    keep_freed_memory()


def use_wide_vectors() -> None:
    """Lets XLA's own loops use AVX-512, unless the user has chosen a width."""
    flags, flag = os.environ.get("XLA_FLAGS", ""), "--xla_cpu_prefer_vector_width"
    if flag not in flags and "avx512f" in _field("flags").split():
        os.environ["XLA_FLAGS"] = f"{flags} {flag}=512".strip()


def keep_freed_memory() -> None:
    """Makes glibc keep freed memory, which XLA would otherwise request again at every step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)


def exit_on_interrupt() -> None:
    """Makes Ctrl-C end the process at once, which every file that gestalt writes can survive.

    Python's own KeyboardInterrupt is swallowed by some imports, and makes threads print tracebacks.
    """

    def stop(*_: object) -> None:
        os.write(2, f"{INTERRUPTED}\n".encode())
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        for draft in files.OPEN_DRAFTS:
            draft.unlink(missing_ok=True)
        os._exit(130)

    signal.signal(signal.SIGINT, stop)


@contextlib.contextmanager
def notes_on_stderr() -> Iterator[None]:
    """Shows what the package logs, such as the columns that it read, and not Orbax's tracebacks."""
    logger, handler = logging.getLogger("gestalt_jax"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    for library in ("absl", "asyncio"):
        logging.getLogger(library).disabled = True
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def processor_name() -> str:
    return _field("model name") or platform.machine()


def has_bfloat16() -> bool:
    return not {"amx_bf16", "avx512_bf16"}.isdisjoint(_field("flags").split())


@functools.cache
def _field(key: str) -> str:
    path = Path("/proc/cpuinfo")
    found = path.exists() and re.search(rf"^{key}\s*: (.+)", path.read_text(), re.MULTILINE)
    return found[1] if found else ""


def trimming() -> Iterator[None]:
    """Stops XLA's scratch space on a CPU from piling up. Advance it after each finished step.

    The scratch space is one large block, which `keep_freed_memory` makes glibc keep for the
    next step. But glibc often cannot use the block again, and then takes another beside it. One
    spare block is allowed, since returning it each time can take a sixth of the training's time.
    """
    if platform.libc_ver()[0] != "glibc":
        yield from itertools.repeat(None)
    trim = ctypes.CDLL(None).malloc_trim
    trim(0)  # what the compiler has left, so that the next step shows its own needs
    yield
    limit = _GROWTH * resident_bytes()
    while resident_bytes() <= limit:
        yield
    limit = min(_GROWTH * resident_bytes(), limit + _LARGEST_SPARE)
    while True:
        if resident_bytes() > limit:
            trim(0)
        yield


def resident_bytes() -> int:
    """Without mapped files, such as the examples, which no trim would return."""
    resident, mapped = map(int, Path("/proc/self/statm").read_text().split()[1:3])
    return (resident - mapped) * os.sysconf("SC_PAGE_SIZE")
