"""Trains the progressive GAN on good papers, and samples from it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from gestalt_jax import figures, files
from gestalt_jax.data import batches
from gestalt_jax.data.examples import Dataset, Examples
from gestalt_jax.data.page_grids import GridPreprocessor
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import images
from gestalt_jax.evaluation.images import nearest
from gestalt_jax.evaluation.tasks import TASKS
from gestalt_jax.models import progan
from gestalt_jax.models.layers import Tree
from gestalt_jax.training import checkpoints, devices, loop, progan_step, results
from gestalt_jax.training.batches import device_sharding
from gestalt_jax.training.families import base
from gestalt_jax.training.run_folder import Run

MEASURED_GRIDS, _SHOWN_GRIDS = 128, 8


class ProgressiveGan(base.Family):
    def check(self) -> None:
        size = self.config.data.size
        if not TASKS[self.config.task].is_decision:
            raise UserError("progan needs accepted and rejected papers, so task=accept")
        if size < 8 or size & size - 1:
            raise UserError(f"progan needs a data.size that is a power of 2 from 8 up, not {size}")

    def preprocessor(self, *, keep_short: bool = False, bodies: bool = True) -> GridPreprocessor:
        data, min_pages = self.config.data, 0 if keep_short else self.config.data.min_pages
        return GridPreprocessor(data.size, data.size, data.renderer, data.mask, min_pages)

    def fit(self, run: Run, dataset: Dataset) -> None:
        _fit(run, dataset)

    def load(self, run: Run) -> Tree:
        return checkpoints.restore_best(run.path)


@dataclasses.dataclass(frozen=True)
class Growth:
    """Phases of equal length: 4×4, then for each larger size one to fade in and one to settle."""

    stages: int
    epochs_per_phase: int
    steps_per_epoch: int

    @classmethod
    def plan(cls, config: ConfigDict) -> "Growth":
        stages = len(objective(config).channels)
        epochs = (2 * stages - 1) * config.epochs_per_phase
        return cls(
            stages, config.epochs_per_phase, -(-config.images // (epochs * config.batch_size))
        )

    @property
    def epochs(self) -> int:
        return (2 * self.stages - 1) * self.epochs_per_phase

    def at(self, epoch: int, step: int) -> tuple[int, float, int]:
        """The stage, its fade, and the steps that it has had before this one."""
        stage = (epoch // self.epochs_per_phase + 1) // 2
        first_epoch = max(0, 2 * stage - 1) * self.epochs_per_phase
        age = (epoch - first_epoch) * self.steps_per_epoch + step
        fade = min(1.0, age / (self.epochs_per_phase * self.steps_per_epoch)) if stage else 1.0
        return stage, fade, age


def objective(config: ConfigDict) -> progan_step.WganObjective:
    model = config.model
    channels = progan.stage_channels(config.data.size, model.channel_base, model.max_channels)
    one_sided = config.penalty == "one_sided"
    return progan_step.WganObjective(channels, model.latent_size, config.learning_rate, one_sided)


def draw(
    config: ConfigDict, weights: Tree, latents: np.ndarray, stage: int = -1, fade: float = 1
) -> np.ndarray:
    """uint8 grids at the run's full size, by default from the last stage."""
    channels = objective(config).channels
    groups = [batches.padded(latents[at : at + 16], 16) for at in range(0, len(latents), 16)]
    drawn = [_generate(channels, stage % len(channels), weights, z, float(fade)) for z in groups]
    grids = figures.pixels(np.concatenate(drawn)[: len(latents)])
    factor = config.data.size // grids.shape[1]
    return grids.repeat(factor, axis=1).repeat(factor, axis=2)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _generate(
    channels: tuple[int, ...], stage: int, weights: Tree, latents: Any, fade: float
) -> Any:
    return progan.ProgressiveGenerator(channels).apply(weights, latents, stage, fade)


def _fit(run: Run, dataset: Dataset) -> None:
    config, training = run.config, dataset.splits["train"]
    gan, growth = objective(config), Growth.plan(config)
    sharding = device_sharding(config.batch_size)
    collate = functools.partial(batches.collate_grids, sharding.per_device)
    good = np.flatnonzero(training.labels == 1)
    latents = np.random.default_rng(config.seed).normal(size=(MEASURED_GRIDS, gan.latent_size))
    reference = _signature(training)

    @functools.cache
    def update(stage: int) -> Callable:
        step = functools.partial(gan.train_step, stage=stage)
        return devices.compile_step(step, config.precision)

    def batch(epoch: int, step: int) -> batches.Batch:
        rng, size = np.random.default_rng([config.seed, epoch, step]), config.batch_size
        chosen, everyone = rng.choice(good, size, replace=len(good) < size), np.arange(size)
        grids = sharding.collate(collate, training, chosen)
        _, fade, age = growth.at(epoch, step)
        return grids | {
            "latents": sharding.gather(rng.normal(size=(size, 2, gan.latent_size)), everyone),
            "mix": sharding.gather(rng.random(size), everyone),
            "fade": np.full(len(grids["mask"]), fade, np.float32),
            "steps_in_stage": np.full(len(grids["mask"]), age, np.int32),
        }

    def epoch(index: int) -> loop.Epoch:
        stage = growth.at(index, 0)[0]
        return loop.Epoch(growth.steps_per_epoch, functools.partial(batch, index), update(stage))

    def evaluate(weights: Tree, index: int) -> loop.Validation:
        stage, fade, _ = growth.at(index, growth.steps_per_epoch)
        grids = draw(config, jax.device_get(weights), latents, stage, fade)
        distance = images.distance(images.signature(grids), reference)
        grid = np.asarray(figures.montage(list(grids[:16]), 4, 340))
        return loop.Validation(
            {}, pictures={"samples": grid}, others={"side": 4 << stage, "swd": distance}
        )

    state = devices.run_once(gan.create_state, jax.random.key(config.seed))
    untrained = draw(config, state["average"], latents)
    plan = loop.Plan(growth.epochs, epoch, lambda state: state["average"], evaluate)
    progress = loop.run_epochs(plan, state, run.path, config.seed, config.checkpoint_steps)
    trained = draw(config, checkpoints.restore_best(run.path), latents)
    if devices.is_writer():
        made = {"swd": trained, "swd_untrained": untrained}
        signatures = {name: images.signature(grids) for name, grids in made.items()}
        signatures["swd_of_training_sheets"] = reference
        summary = {
            split: _distances(dataset.splits[split], signatures) for split in results.HELD_OUT
        }
        for split, likeness in _check_for_copies(run, dataset, trained).items():
            summary[split] |= likeness
        chosen = results.record_training(run, progress)
        files.write_json(run.path / "results.json", {**summary, "chosen": chosen})


def _check_for_copies(run: Run, dataset: Dataset, drawn: np.ndarray) -> dict[str, dict[str, float]]:
    """Shows grids beside their nearest training grids, and says how near real new ones come."""
    training = dataset.splits["train"]
    known = [training[index]["sheet"] for index in np.flatnonzero(training.labels).tolist()]
    indices, likeness = nearest(drawn, known)
    shown = [*range(_SHOWN_GRIDS - 1), int(likeness.argmax())]  # the last is most like a copy
    grids = [grid for at in shown for grid in (drawn[at], known[indices[at]])]
    labels = ("generated", "nearest training grid, likeness {:.2f}")
    captions = [label.format(likeness[at]) for at in shown for label in labels]
    figures.montage(grids, 4, 340, captions).save(results.plot_path(run, "nearest.png"))
    real = {split: nearest(_good(dataset.splits[split]), known)[1] for split in results.HELD_OUT}
    return {
        split: {"likeness": float(likeness.mean()), "likeness_of_real_sheets": float(own.mean())}
        for split, own in real.items()
    }


def _good(split: Examples) -> np.ndarray:
    spread = np.random.default_rng(0).permutation(np.flatnonzero(split.labels == 1))
    return np.array([split[index]["sheet"] for index in spread[:MEASURED_GRIDS]])


def _signature(split: Examples) -> np.ndarray:
    return images.signature(_good(split))


def _distances(split: Examples, signatures: dict[str, np.ndarray]) -> dict[str, float]:
    real = _signature(split)
    distances = {name: images.distance(made, real) for name, made in signatures.items()}
    return {"n": min(int(split.labels.sum()), MEASURED_GRIDS), **distances}
