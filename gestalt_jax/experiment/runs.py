"""A run: one movable folder that holds an experiment and is enough to score with."""

import contextlib
import csv
import functools
import importlib.metadata
import platform
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from ml_collections import ConfigDict

import gestalt_jax
from gestalt_jax import files
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.experiment import config as configs
from gestalt_jax.tasks import TASKS, Task

FORMAT = 1
_PREDICTION_FILES = {"validation": "validation.csv", "test": "predictions.csv"}
# These keys may change between runs of one experiment. The data is compared by its digest instead.
_NOT_IDENTITY = ("data.path", "data.exclude", "checkpoint_steps", "name", "variant")
_PACKAGES = ("jax", "flax", "optax", "orbax-checkpoint", "spacy", "pypdfium2")


@dataclass(frozen=True)
class Run:
    path: Path

    @functools.cached_property
    def config(self) -> ConfigDict:
        return ConfigDict(files.read_json(self.path / "config.json")).lock()

    @property
    def task(self) -> Task:
        return TASKS[self.config.task]

    @functools.cached_property
    def dataset(self) -> dict[str, Any]:
        """The name, digest, counts and notes of the data that the run was trained on."""
        return files.read_json(self.path / "run.json")["dataset"]

    @property
    def dataset_title(self) -> str:
        if self.dataset["synthetic"]:
            return "the synthetic sample"
        if self.dataset["name"] == "table":
            return Path(self.config.data.path).name
        return self.config.variant or self.dataset["name"]

    @property
    def finished(self) -> bool:
        return (self.path / "results.json").exists()

    @functools.cached_property
    def results(self) -> dict[str, Any]:
        return files.read_json(self.path / "results.json")

    def predictions(self, split: str) -> Predictions:
        if not (self.path / _PREDICTION_FILES[split]).exists():
            raise UserError(f"{self.path} is a {self.config.name} run and has no predictions")
        with files.open_text(self.path / _PREDICTION_FILES[split]) as stream:
            ids, labels, scores = zip(*list(csv.reader(stream))[1:], strict=True)
        return Predictions(ids, np.array(labels, float), np.array(scores, float))

    def write_predictions(self, split: str, predictions: Predictions) -> None:
        labels = predictions.labels.astype(int if self.task.has_classes else float)
        rows = zip(predictions.ids, labels.tolist(), predictions.scores.tolist(), strict=True)
        with files.replacing(self.path / _PREDICTION_FILES[split]) as stream:
            files.write_rows(stream, [("id", "label", "score"), *rows])


def open_run(path: Run | str | Path, model: str | None = None) -> Run:
    """A finished run, of that `model` if one is named."""
    run = path if isinstance(path, Run) else Run(files.existing(path, "the run"))
    if not (run.path / "run.json").is_file():
        raise UserError(f"{run.path} is not a run: it has no run.json")
    _check_format(run)
    if not run.finished:
        raise UserError(f"{run.path} has not finished; repeat its training command to resume it")
    if model and run.config.model.name != model:
        raise UserError(f"{run.path} is a {run.config.name} run, and this needs a {model} run")
    return run


def open_distinct(given: Iterable[Run | str | Path]) -> list[Run]:
    """These finished runs, each once, however often and by whatever path it is named."""
    return list({run.path.resolve(): run for run in map(open_run, given)}.values())


def identity(config: ConfigDict) -> dict[str, Any]:
    """The settings that make two experiments the same."""
    values = configs.flatten(configs.as_dict(config))
    return {key: value for key, value in values.items() if key not in _NOT_IDENTITY}


def check_available(path: Path, config: ConfigDict) -> None:
    """Refuses a folder that holds anything but this experiment."""
    if not (path / "run.json").exists():
        if path.is_file() or any(path.glob("[!.]*")):
            raise UserError(f"{path} is neither a run nor an empty folder; use another --workdir")
        return
    _check_format(Run(path))
    theirs = identity(Run(path).config) if (path / "config.json").exists() else {}
    ours = identity(config)
    # A key that a later version adds keeps the old behaviour by default, so it is not compared.
    changed = [key for key in theirs if theirs[key] != ours.get(key)]
    if changed:
        shown = [f"{key} is {theirs[key]} there, {ours.get(key)} here" for key in changed[:3]]
        raise UserError(
            f"{path} holds a different experiment ({'; '.join(shown)}); use another --workdir"
        )


@contextlib.contextmanager
def claim(path: Path, config: ConfigDict, dataset: dict[str, Any]) -> Iterator[Run]:
    """Starts or reopens this experiment's run, and keeps other processes out of it."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"another process is writing {path}") from None
    with lock:
        check_available(path, config)
        if not (path / "run.json").exists():
            manifest = {"format": FORMAT, "versions": _versions(), "dataset": dataset}
            files.write_json(path / "run.json", manifest)
        elif Run(path).dataset["digest"] != dataset["digest"]:
            raise UserError(
                f"{path} holds a different experiment (its data differs); use another --workdir"
            )
        if not (path / "config.json").exists():
            files.write_json(path / "config.json", configs.as_dict(config))
        yield Run(path)


def _check_format(run: Run) -> None:
    manifest = files.read_json(run.path / "run.json")
    if not isinstance(manifest, dict) or "format" not in manifest:
        raise UserError(f"{run.path} is not a run: its run.json belongs to another program")
    if manifest["format"] > FORMAT:
        raise UserError(f"{run.path} has format {manifest['format']}; upgrade gestalt_jax")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "gestalt-jax": gestalt_jax.__version__}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
