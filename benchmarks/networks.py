"""Every network beside PyTorch, which must compute the same.

Both run in each precision, and PyTorch also with torch.compile where that works. A side's best is
its fastest mode. The peak is the fastest product of two large matrices, by either library, in the
same rounds.
"""

import dataclasses
import os
import sys
from collections.abc import Sequence

import numpy as np

from benchmarks import turns
from benchmarks.work import Inputs
from gestalt_jax import runtime
from gestalt_jax.desk import tables


@dataclasses.dataclass(frozen=True)
class Row:
    unit: str
    ours: str  # a function in this package that makes the `Work`
    peer: str
    compiles: bool = True  # torch.compile takes neither an LSTM nor a second derivative
    tolerance: float = 1e-3


def _sides(name: str) -> tuple[str, str]:
    return f"jax_side:{name}", f"torch_side:{name}"


_ENCODER = Row("abstracts", "encoders:ours", "encoders:transformers")
ROWS = {
    "han": Row("steps", *_sides("han"), compiles=False),
    "bilstm": Row("steps", *_sides("bilstm"), compiles=False),
    "resnet_training": Row("images", *_sides("resnet_training")),
    "resnet_inference": Row("images", *_sides("resnet_inference")),
    "progan": Row("steps", *_sides("progan"), compiles=False),
    # Adam's first step follows each gradient's sign, which rounding decides where it is near 0.
    "cyclegan": Row("steps", *_sides("cyclegan"), tolerance=5e-3),
    **dict.fromkeys(("minilm", "modernbert", "smollm2"), _ENCODER),
}
_COARSE_TOLERANCE = 0.03
_HEADER = ["Work", "Ours", "Over PyTorch's best", "Its best mode", "Both in float32"]
_HEADER += ["Share of peak: ours", "PyTorch's"]


def _compare(
    name: str,
    inputs: Inputs,
    rounds: int,
    precisions: Sequence[str],
    products: Sequence[turns.Side],
) -> list[str]:
    row, inputs = ROWS[name], dataclasses.replace(inputs, encoder=name)
    ours = [dataclasses.replace(inputs, precision=precision) for precision in precisions]
    peers = [*ours, *[dataclasses.replace(ours[-1], compiled=True)] * row.compiles]
    jobs = [*((row.ours, each) for each in ours), *((row.peer, each) for each in peers)]
    with turns.started(jobs) as sides:
        timed = turns.seconds([*sides, *products], rounds)
        peer = sides[len(ours)]
        _check(name, peer(turns.check), sides[: len(ours)], ours)
        items, flops = peer(turns.items), peer(turns.flops)

    mine, theirs, multiplying = np.split(timed, [len(ours), len(jobs)], axis=1)
    own, other = (np.median(each, axis=0).argmin() for each in (mine, theirs))
    peak = products[0](turns.flops) / multiplying.min()
    return [
        name,
        f"{items / np.median(mine[:, own]):.3g} {row.unit}/s in {ours[own].precision}",
        turns.spread(theirs[:, other] / mine[:, own]),
        peers[other].precision + ", compiled" * peers[other].compiled,
        turns.spread(theirs[:, 0] / mine[:, 0]),
        f"{flops / np.median(mine[:, own]) / peak:.0%} of {peak / 1e9:.0f} GFLOP/s",
        f"{flops / np.median(theirs[:, other]) / peak:.0%}",
    ]


def _check(
    name: str, expected: np.ndarray, sides: Sequence[turns.Side], modes: Sequence[Inputs]
) -> None:
    for side, mode in zip(sides, modes, strict=True):
        # On a GPU both frameworks multiply in TensorFloat-32.
        is_exact = mode.precision == "float32" and not mode.full_size
        gap = np.linalg.norm(side(turns.check) - expected) / np.linalg.norm(expected)
        if not gap < (ROWS[name].tolerance if is_exact else _COARSE_TOLERANCE):
            raise SystemExit(f"error: in {mode.precision}, {name} is {gap:.2%} off the peer")


def table(names: Sequence[str], inputs: Inputs, rounds: int) -> str:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the sides share the GPU
    with turns.started([(name, inputs) for name in _sides("product")]) as sides:
        device, other = (side(turns.device) for side in sides)
    if (device == "cpu") != (other == "cpu"):
        raise SystemExit(f"error: JAX runs on {device} but PyTorch on {other}")
    precisions = ["float32", *["bfloat16"] * (device != "cpu" or runtime.has_bfloat16())]
    inputs = dataclasses.replace(inputs, full_size=device != "cpu", precision=precisions[-1])
    rows = [_HEADER]
    with turns.started([(name, inputs) for name in _sides("product")]) as products:
        for name in names:
            rows.append(_compare(name, inputs, rounds, precisions, products))
            print(*rows[-1], sep="; ", file=sys.stderr)
    machine = f"On {device}, with {os.cpu_count()} cores of {runtime.processor_name()}."
    return f"{machine}\n\n{tables.markdown(rows)}"
