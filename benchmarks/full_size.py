"""Takes one training step of a GAN's :cvpg architecture, at its last size, on random sheets.

python -m benchmarks.full_size {progan,cyclegan}
"""

import argparse
import functools
import os
import resource
import time
from typing import Any

import jax
import numpy as np

from gestalt_jax import load_config
from gestalt_jax.reading.pdf.pages import HEIGHT, WIDTH
from gestalt_jax.training.families import cyclegan, progan

_RNG = np.random.default_rng(0)


def progan_step() -> tuple[Any, Any, dict[str, Any]]:
    settings = load_config("progan:cvpg")
    gan, side = progan.objective(settings), settings.data.size
    batch = {
        "sheet": _RNG.integers(256, size=(2, side, side, 3), dtype=np.uint8),
        "latents": _RNG.normal(size=(2, 2, gan.latent_size)),
        **{"mask": np.ones(2), "mix": _RNG.random(2), "fade": 0.5, "steps_in_stage": 0},
    }
    step = functools.partial(gan.train_step, stage=len(gan.channels) - 1)
    return step, jax.jit(gan.create_state)(jax.random.key(0)), batch


def cyclegan_step() -> tuple[Any, Any, dict[str, Any]]:
    gan = cyclegan.objective(load_config("cyclegan:cvpg"), steps=2)
    good, bad = _RNG.integers(256, size=(2, 1, HEIGHT, WIDTH, 3), dtype=np.uint8)
    state = jax.jit(gan.create_state, static_argnums=1)(jax.random.key(0), good.shape[1:])
    return gan.train_step, state, {"good": good, "bad": bad, "mask": np.ones(1)}


if __name__ == "__main__":
    steps = {"progan": progan_step, "cyclegan": cyclegan_step}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gan", choices=steps)
    os.environ.setdefault(
        "XLA_FLAGS", "--xla_cpu_scheduler_type=CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
    )
    step, state, batch = steps[parser.parse_args().gan]()
    start, update = (
        time.process_time(),
        jax.jit(functools.partial(step, axis=None), donate_argnums=0),
    )
    state, metrics = jax.block_until_ready(update(state, batch, jax.random.key(1)))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))
    print({name: float(total / count) for name, (total, count) in metrics.items()})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{time.process_time() - start:.0f} CPU seconds with compilation, peak {peak:.1f} GB")
