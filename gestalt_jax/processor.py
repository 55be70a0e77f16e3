"""What this machine's CPU is, as far as Linux tells."""

import functools
import platform
import re
from pathlib import Path


def name() -> str:
    return _field("model name") or platform.machine()


def has_bfloat16() -> bool:
    return not {"amx_bf16", "avx512_bf16"}.isdisjoint(_field("flags").split())


@functools.cache
def _field(key: str) -> str:
    path = Path("/proc/cpuinfo")
    found = path.exists() and re.search(rf"^{key}\s*: (.+)", path.read_text(), re.MULTILINE)
    return found[1] if found else ""
