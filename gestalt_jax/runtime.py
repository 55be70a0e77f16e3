"""Process-wide settings that the command line makes before JAX starts."""

import ctypes
import os
import platform

from gestalt_jax.data.store import cache

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def configure() -> None:
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache.root() / "xla"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.5")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Makes glibc keep freed memory, which XLA would otherwise request again at every step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)
