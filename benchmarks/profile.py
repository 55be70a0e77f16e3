"""Where one of our steps spends its time, by the kind of XLA operation.

python -m benchmarks.profile han --inputs=inputs.npz
"""

import argparse
import collections
import dataclasses
import re
import tempfile
from pathlib import Path

import jax

from benchmarks import networks, turns
from benchmarks.work import Inputs
from gestalt_jax import runtime

_CONTAINERS = ("while", "call", "conditional")  # their time is that of what they hold


def shares(trace: Path) -> list[tuple[str, float]]:
    spent: dict[str, float] = collections.defaultdict(float)
    for plane in jax.profiler.ProfileData.from_file(str(trace)).planes:
        for event in (event for line in plane.lines for event in line.events):
            kind = re.sub(r"\.\w+", "", event.name)
            if "hlo_op" in dict(event.stats) and kind not in _CONTAINERS:
                spent[kind] += event.duration_ns
    total = sum(spent.values())
    return sorted(((kind, time / total) for kind, time in spent.items()), key=lambda row: -row[1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=[*networks.ROWS])
    parser.add_argument("--inputs", type=Path, required=True, help="from benchmarks.prepare")
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    options = parser.parse_args()
    runtime.configure()
    row = networks.ROWS[options.work]
    inputs = dataclasses.replace(
        Inputs.load(options.inputs), precision=options.precision, encoder=options.work
    )
    work = turns.function(row.ours)(inputs)
    work.round()
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            work.round()
        for kind, share in shares(next(Path(folder).rglob("*.xplane.pb")))[:15]:
            print(f"{share:6.1%}  {kind}")
