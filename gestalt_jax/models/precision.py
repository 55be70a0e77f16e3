"""The precision of matrix products and convolutions. Weights and their sums are always float32.

It must be set, since a GPU would otherwise use TensorFloat-32, and its scores differ from a CPU's.
"""

import re
from typing import Any

import jax

from gestalt_jax import runtime
from gestalt_jax.errors import UserError
from gestalt_jax.models.fast import onednn, products

_SETTINGS = {"float32": "highest", "tensorfloat32": "tensorfloat32", "bfloat16": "BF16_BF16_F32"}
_AMPERE = 8  # the first compute capability with bfloat16 and TensorFloat-32


def resolved(precision: str) -> str:
    """What `auto` means on this device. A precision that the device lacks is refused."""
    if precision == "float32":
        return precision
    if jax.default_backend() == "cpu":
        fastest = "bfloat16" if runtime.has_bfloat16() else "float32"
        return fastest if precision == "auto" else precision
    for device in jax.local_devices():
        # AMD's GPUs give a name, such as gfx90a, in place of a number.
        major = re.match(r"(\d+)\.", str(getattr(device, "compute_capability", "")))
        is_old = major and int(major[1]) < _AMPERE
        if precision == "bfloat16" and is_old:
            raise UserError(
                f"precision=bfloat16 needs a GPU of compute capability {_AMPERE} or more, and the "
                f"{device.device_kind} has {device.compute_capability}; use precision=float32"
            )
        if precision == "auto" and (is_old or not major):
            return "float32"
    return "tensorfloat32" if precision == "auto" else precision


def matmul_precision(precision: str) -> Any:
    """A context for code that is being traced."""
    precision = resolved(precision)
    if precision != "bfloat16" and jax.default_backend() == "cpu":
        # A CPU uses float32 anyway, and asking for it makes XLA choose slower code.
        return jax.default_matmul_precision(None)
    return jax.default_matmul_precision(_SETTINGS[precision])


def is_bfloat16() -> bool:
    return jax.default_matmul_precision.value == _SETTINGS["bfloat16"]


def matmul(rows: jax.Array, matrix: jax.Array) -> jax.Array:
    """`rows @ matrix`. For bfloat16 it rounds both itself, since a CPU ignores the setting."""
    is_worth_rounding = is_bfloat16() and matrix.shape[-1] > 1
    return products.matmul(rows, matrix) if is_worth_rounding else rows @ matrix


def stacked_matmul(left: jax.Array, right: jax.Array, *, transposed: bool = False) -> jax.Array:
    """`left @ right`, or `left @ right.mT`, for two stacks of matrices such as attention's."""
    are_alike = left.shape[:-2] == right.shape[:-2] and left.size and right.size
    if is_bfloat16() and are_alike and onednn.has_bfloat16():
        return products.differentiable(left, right, (False, transposed))
    return left @ (right.mT if transposed else right)


def dense_dot_general(rows: jax.Array, matrix: jax.Array, *_: Any, **__: Any) -> jax.Array:
    """`matmul` as the `dot_general` of Flax's dense layer."""
    return matmul(rows, matrix)
