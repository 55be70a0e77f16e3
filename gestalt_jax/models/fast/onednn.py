"""The convolution and the matrix product of oneDNN, the library that PyTorch uses on a CPU.

jaxlib holds a copy on x86, but its compiler never chooses it, whatever the flags. So it is called
by name. That call is not public, and a wrong one ends the process, so it is made only in the
versions of jaxlib that it was tested in.
"""

import functools
import json
import platform
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import jaxlib

from gestalt_jax import runtime

Array = jax.Array
Pair = tuple[int, int]
_TESTED = ("0.10.2", "0.11.0", "0.11.1", "0.11.2")
_NHWC = {"dims": 4, "data": {"batch_dim": 0, "feature_dim": 3, "spatial_dims": [1, 2]}}


def is_available() -> bool:
    is_built = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    return is_built and jaxlib.__version__ in _TESTED


def has_bfloat16() -> bool:
    return jax.default_backend() == "cpu" and is_available() and runtime.has_bfloat16()


def matmul(left: Array, right: Array, transposed: tuple[bool, bool]) -> Array:
    """Of two matrices or two stacks, as float32. `transposed` says which to transpose first."""
    of_left, of_right = transposed
    assert left.shape[:-2] == right.shape[:-2]
    shape = jax.eval_shape(
        lambda a, b: (a.mT if of_left else a) @ (b.mT if of_right else b), left, right
    ).shape
    config = {"onednn_matmul_config": {"transpose_a": of_left, "transpose_b": of_right}}
    return _call("matmul", config, shape, jnp.float32, left, right)


def convolve(
    images: Array,
    kernel: Array,
    layout: str,
    stride: int,
    padding: Sequence[Pair],
    dilation: Pair,
    dtype: jax.typing.DTypeLike,
) -> Array:
    """[N, H, W, C] to [N, H', W', F]. The kernel's `layout` is such as "HWIO"."""
    height, width, inputs, outputs = map(layout.index, "HWIO")
    axes = {"input_feature_dim": inputs, "output_feature_dim": outputs}
    before, after = zip(*padding, strict=True)
    window = {"pad_left": before, "pad_right": after, "window_dilations": dilation}
    config = {
        **{"dims": 4, "feature_groups": 1, "input": _NHWC, "output": _NHWC},
        "kernel": {"dims": 4, "filter": axes | {"spatial_dims": [height, width]}},
        "window": window | {"strides": [stride, stride]},
    }
    sides = (
        (side + sum(edges) - (kernel.shape[axis] - 1) * step - 1) // stride + 1
        for side, edges, axis, step in zip(
            images.shape[1:3], padding, (height, width), dilation, strict=True
        )
    )
    shape = (len(images), *sides, kernel.shape[outputs])
    return _call("convolution", {"onednn_conv_config": config}, shape, dtype, images, kernel)


def _call(
    name: str, config: dict, shape: Sequence[int], dtype: jax.typing.DTypeLike, *operands: Array
) -> Array:
    call = jax.ffi.ffi_call(
        f"__onednn${name}",
        jax.ShapeDtypeStruct(shape, dtype),
        vmap_method="sequential",
        custom_call_api_version=1,
        legacy_backend_config=json.dumps(config),
    )
    return _uncached(call(*operands))


def _uncached(array: Array) -> Array:
    """Keeps the program out of JAX's cache on disk, since XLA cannot write oneDNN's calls down.

    JAX stores no program that has a callback, and XLA then removes the branch that is never taken.
    """
    never = functools.partial(jax.pure_callback, jnp.copy, array, array, vmap_method="sequential")
    return jax.lax.cond(False, never, lambda: array)
