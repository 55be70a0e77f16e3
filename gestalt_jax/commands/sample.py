"""Draws sheets from a progressive GAN: a grid, and a walk through its latent space."""

from pathlib import Path

import numpy as np

from gestalt_jax.errors import UserError
from gestalt_jax.pipelines import progan
from gestalt_jax.reports import pictures
from gestalt_jax.runs import open_run
from gestalt_jax.training import checkpoints

MAX_COUNT, _STOPS, _FRAMES_PER_STOP = 256, 6, 16


def sample(run: Path, out: Path, seed: int = 0, count: int = 16) -> None:
    if seed < 0 or not 1 <= count <= MAX_COUNT:
        raise UserError(f"--seed must be zero or more, and --count from 1 to {MAX_COUNT}")
    config = open_run(run, "progan").config
    weights, rng = checkpoints.restore_best(run), np.random.default_rng(seed)
    latents = rng.normal(size=(max(count, _STOPS), config.model.latent_size))
    sheets = progan.draw(config, weights, latents[:count])
    walk = progan.draw(config, weights, _tour(latents[:_STOPS]))
    out.mkdir(parents=True, exist_ok=True)
    pictures.grid(list(sheets), int(np.ceil(count**0.5)), 340).save(out / "samples.png")
    pictures.animate(list(map(pictures.proportioned, walk)), 80, out / "interpolation.gif")
    print(f"Wrote samples.png and interpolation.gif in {out}")


def _tour(stops: np.ndarray) -> np.ndarray:
    """A closed path. The generator normalises latents, so straight lines become great circles."""
    share = np.linspace(0, 1, _FRAMES_PER_STOP, endpoint=False)[None, :, None]
    path = (1 - share) * stops[:, None] + share * np.roll(stops, -1, axis=0)[:, None]
    return path.reshape(-1, stops.shape[1])
