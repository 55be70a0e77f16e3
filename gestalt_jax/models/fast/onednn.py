"""The convolution of oneDNN, the library that PyTorch uses on a CPU.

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

Array = jax.Array
Pair = tuple[int, int]
_TESTED = ("0.10.2", "0.11.0", "0.11.1", "0.11.2")
_NHWC = {"dims": 4, "data": {"batch_dim": 0, "feature_dim": 3, "spatial_dims": [1, 2]}}


def is_available() -> bool:
    is_built = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    return is_built and jaxlib.__version__ in _TESTED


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
    call = jax.ffi.ffi_call(
        "__onednn$convolution",
        jax.ShapeDtypeStruct((len(images), *sides, kernel.shape[outputs]), dtype),
        vmap_method="sequential",
        custom_call_api_version=1,
        legacy_backend_config=json.dumps({"onednn_conv_config": config}),
    )
    return _uncached(call(images, kernel))


def _uncached(array: Array) -> Array:
    """Keeps the program out of JAX's cache on disk, since XLA cannot write oneDNN's calls down.

    JAX stores no program that has a callback, and XLA then removes the branch that is never taken.
    """
    never = functools.partial(jax.pure_callback, jnp.copy, array, array, vmap_method="sequential")
    return jax.lax.cond(False, never, lambda: array)
