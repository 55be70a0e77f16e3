"""What a run trains on, and whether that can do the run's precision."""

import collections
import contextlib
import platform
import re
from pathlib import Path
from typing import Any

import jax

from gestalt_jax.errors import UserError

_BFLOAT16_CAPABILITY = 8  # Ampere


def describe(uses_jax: bool = True) -> dict[str, Any]:
    """The `platform`, the `kind` of device, their `count`, and the number of `hosts`."""
    if not uses_jax:  # asking JAX would take a GPU's memory
        return {"platform": "cpu", "kind": processor(), "count": 1, "hosts": 1}
    name = jax.default_backend()
    kinds = collections.Counter(device.device_kind for device in jax.devices())
    kind = processor() if name == "cpu" else " and ".join(kinds)
    return {"platform": name, "kind": kind, "count": kinds.total(), "hosts": jax.process_count()}


def sentence(devices: dict[str, Any]) -> str:
    hosts = " on {hosts} hosts" if devices["hosts"] > 1 else ""
    return ("Devices: {count} {platform} ({kind})" + hosts).format(**devices)


def processor() -> str:
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.machine()


def check_precision(precision: str) -> None:
    for device in jax.local_devices() if precision == "bfloat16" else ():
        if not has_bfloat16(device):
            raise UserError(
                f"precision=bfloat16 needs a GPU of compute capability {_BFLOAT16_CAPABILITY} or "
                f"more, and the {device.device_kind} has {device.compute_capability}; "
                "use precision=float32"
            )


def has_bfloat16(device: Any) -> bool:
    """False only for an old NVIDIA GPU. AMD's give a name, such as gfx90a, in place of a number."""
    major = re.match(r"(\d+)\.", str(getattr(device, "compute_capability", "")))
    return not major or int(major[1]) >= _BFLOAT16_CAPABILITY
