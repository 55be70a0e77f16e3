"""This machine's CPU and this process's memory, as far as Linux tells."""

import ctypes
import functools
import itertools
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

_GROWTH = 1.15  # over what a step needs
_LARGEST_SPARE = 1_000_000_000  # bytes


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

    The scratch space is one large block, which `runtime.keep_freed_memory` makes glibc keep for the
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
