"""What a run trains on."""

from typing import Any

import jax

from gestalt_jax import processor
from gestalt_jax.errors import UserError
from gestalt_jax.models.precision import resolved


def describe(precision: str | None = "float32") -> dict[str, Any]:
    """The `platform`, the `kind` of device, their `count`, the `hosts`, and the `precision` in use.

    None stands for a model that does not use JAX, which would take a GPU's memory if it were asked.
    """
    if precision is None:
        return {"platform": "cpu", "kind": processor.name(), "count": 1, "hosts": 1}
    platform, kinds = jax.default_backend(), sorted({each.device_kind for each in jax.devices()})
    return {
        "platform": platform,
        "kind": processor.name() if platform == "cpu" else " and ".join(kinds),
        "count": jax.device_count(),
        "hosts": jax.process_count(),
        "precision": resolved(precision),
    }


def require_named_platform() -> None:
    """JAX passes over a GPU that `JAX_PLATFORMS` names first, if the machine has none."""
    if (named := jax.config.values["jax_platforms"] or "").partition(",")[0] not in (
        "cuda",
        "rocm",
        "gpu",
    ):
        return
    try:
        cause = "" if jax.default_backend() == "gpu" else "none is visible"
    except (RuntimeError, AssertionError) as error:  # the latter if no other platform is named
        cause = str(error).partition("\n")[0] or "none is visible"
    if cause:
        raise UserError(
            f"JAX_PLATFORMS={named} asks for a GPU, and JAX can use none ({cause}); check "
            "nvidia-smi and the 'cuda' extra, or set JAX_PLATFORMS=cpu"
        )


def sentence(devices: dict[str, Any]) -> str:
    hosts = " on {hosts} hosts" * (devices["hosts"] > 1)
    precision = ", in {precision}" * ("precision" in devices)
    return ("Devices: {count} {platform} ({kind})" + hosts + precision).format(**devices)
