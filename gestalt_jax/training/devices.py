"""One step function on any number of devices and hosts: `jit` on one, `pmap` on several.

Steps take `axis`, the name of the device axis, which is None on a single device.
"""

import os
import re
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from gestalt_jax import runtime
from gestalt_jax.errors import UserError
from gestalt_jax.models.layers import Tree
from gestalt_jax.models.precision import matmul_precision, resolved

AXIS = "devices"
# Preparing data can take days. A host that has died is noticed much sooner, by its heartbeat.
_LONGEST_WAIT_MILLISECONDS = 21 * 24 * 3600 * 1000


def describe(precision: str | None = "float32") -> dict[str, Any]:
    """The `platform`, the `kind` of device, their `count`, the `hosts`, and the `precision` in use.

    None stands for a model that does not use JAX, which would take a GPU's memory if it were asked.
    """
    if precision is None:
        return {"platform": "cpu", "kind": runtime.processor_name(), "count": 1, "hosts": 1}
    platform, kinds = jax.default_backend(), sorted({each.device_kind for each in jax.devices()})
    return {
        "platform": platform,
        "kind": runtime.processor_name() if platform == "cpu" else " and ".join(kinds),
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


def join_hosts() -> None:
    """Joins the other hosts of a job, if the environment names a coordinator."""
    address = os.environ.get("GESTALT_COORDINATOR")
    if address is None:
        return
    if not jax.distributed.is_initialized():
        _initialize(address)
    # The hosts must start their backends within two minutes of each other. So they do it now, while
    # they are in step, and not when each has prepared its data.
    jax.devices()


def _initialize(address: str) -> None:
    # This service takes SIGTERM as a notice and lets the process run on. A run survives a kill.
    jax.config.update("jax_enable_preemption_service", False)
    if address == "auto":  # Slurm, Open MPI and cloud TPUs describe the job themselves
        jax.distributed.initialize()
        return
    try:
        count, rank = int(os.environ["GESTALT_PROCESSES"]), int(os.environ["GESTALT_PROCESS"])
    except (KeyError, ValueError):
        raise UserError(
            "GESTALT_COORDINATOR needs the numbers GESTALT_PROCESSES and GESTALT_PROCESS"
        ) from None
    jax.distributed.initialize(address, count, rank, coordinator_bind_address=listen_at(address))


def listen_at(address: str) -> str | None:
    """Where the coordinator listens. None is JAX's default: on every interface.

    A host's name will not do, since on that host it often means loopback, which no other reaches.
    """
    return address if re.fullmatch(r"(localhost|[\d.]+|\[.*\]):\d+", address) else None


def axis_name() -> str | None:
    return AXIS if jax.device_count() > 1 else None


def local_devices() -> slice:
    """This host's place among all the devices."""
    first = jax.process_index() * jax.local_device_count()
    return slice(first, first + jax.local_device_count())


def is_writer() -> bool:
    return jax.process_index() == 0


def wait_for_all(name: str) -> None:
    if jax.process_count() > 1:
        from orbax.checkpoint import multihost  # slow to import, and one host may not need it

        # A collective operation gives up on a late host, on CPUs after 30 s. So the hosts first
        # meet at the coordinator, and then make their connections while they are in step.
        multihost.get_barrier_sync_fn()(key=name, timeout_ms=_LONGEST_WAIT_MILLISECONDS)
        multihost_utils.sync_global_devices(name)


def compile_step(
    step: Callable[..., Tree], precision: str = "float32"
) -> Callable[[Tree, Tree, Any], Tree]:
    """Compiles `step(state, batch, key, axis)`. The batch is split, and the rest is shared."""
    axis = axis_name()

    def update(state: Tree, batch: Tree, key: Any) -> Tree:
        with matmul_precision(precision):
            return step(state, batch if axis else _only_shard(batch), key, axis=axis)

    if axis:
        return jax.pmap(update, AXIS, in_axes=(None, 0, None), out_axes=None, donate_argnums=0)
    return jax.jit(update, donate_argnums=0)


def compile_forward(forward: Callable[..., Tree]) -> Callable[[Tree, Tree], Tree]:
    """Compiles `forward(weights, batch)`. The results' first axis is this host's devices."""
    if axis_name():
        return jax.pmap(forward, AXIS, in_axes=(None, 0))
    compiled = jax.jit(lambda *inputs: jax.tree.map(lambda x: x[None], forward(*inputs)))
    return lambda weights, batch: compiled(weights, _only_shard(batch))


def run_once(function: Callable[..., Tree], *arguments: Any) -> Tree:
    """Runs a function that is needed only once, such as a module's `init`.

    On a CPU it is compiled without optimisation, which would take most of a minute.
    """
    options = {"xla_backend_optimization_level": 0} if jax.default_backend() == "cpu" else None
    return jax.jit(function, compiler_options=options)(*arguments)


def from_all_hosts(results: jax.Array) -> np.ndarray:
    """Gathers results whose first axis is this host's devices from all the hosts."""
    local = np.asarray(results)
    if jax.process_count() == 1:
        return local
    return np.asarray(multihost_utils.process_allgather(local, tiled=True))


def _only_shard(batch: Tree) -> Tree:
    return jax.tree.map(lambda array: array[0], batch)
