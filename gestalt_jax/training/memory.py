"""Stops XLA's scratch space on a CPU from piling up.

The scratch space is one large block, which `runtime.keep_freed_memory` makes glibc keep for the
next step. But glibc often cannot use the block again, and then takes another beside it. One
spare block is allowed, since returning it each time can take a sixth of the training's time.
"""

import ctypes
import itertools
import os
import platform
from collections.abc import Iterator
from pathlib import Path

_GROWTH = 1.15  # over what a step needs
_LARGEST_SPARE = 1_000_000_000  # bytes


def trimming() -> Iterator[None]:
    """Advance it after each finished step. It returns freed memory to the system when needed."""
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
