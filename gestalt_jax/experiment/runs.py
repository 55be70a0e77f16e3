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
BUILTIN, SHIPPED = "builtin:", Path(gestalt_jax.__file__).parent / "shipped"
_PREDICTION_FILES = {
    "validation": "validation.csv",
    "test": "predictions.csv",
    "also_validation": "also_validation.csv",  # with the labels of the second task, `config.also`
    "also_test": "also_predictions.csv",
}
# These keys may change between runs of one experiment. The data is compared by its digest instead.
_NOT_IDENTITY = ("data.path", "data.exclude", "checkpoint_steps", "name", "variant")
# Keys that release 0.1 lacked. When switched off, they do not make an experiment a different one.
_OFF_IF_ABSENT = ("data.clean", "data.cohort")
_PACKAGES = ("jax", "flax", "optax", "orbax-checkpoint", "spacy", "pypdfium2")


@dataclass(frozen=True)
class Run:
    path: Path

    @functools.cached_property
    def config(self) -> ConfigDict:
        return ConfigDict(files.read_json(self.path / "config.json")).lock()

    @property
    def name(self) -> str:
        """What reports and tables call the run."""
        return BUILTIN + self.path.name if self.path.parent == SHIPPED else self.config.name

    @property
    def task(self) -> Task:
        return TASKS[self.config.task]

    @functools.cached_property
    def dataset(self) -> dict[str, Any]:
        """The name, digest, counts and notes of the data that the run was trained on."""
        return files.read_json(self.path / "run.json")["dataset"]

    @property
    def dataset_title(self) -> str:
        if "title" in self.dataset:
            return self.dataset["title"]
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

    def validations(self) -> list[tuple[Task, Predictions]]:
        """For each task that the run has learnt, its validation labels with the run's scores."""
        found = [(self.task, self.predictions("validation"))]
        if also := self.config.get("also"):
            found.append((TASKS[also], self.predictions("also_validation")))
        return found

    def predictions(self, split: str) -> Predictions:
        if not (self.path / _PREDICTION_FILES[split]).exists():
            raise UserError(f"{self.path} is a {self.config.name} run and has no predictions")
        with files.open_text(self.path / _PREDICTION_FILES[split]) as stream:
            ids, labels, scores, *rest = zip(*list(csv.reader(stream))[1:], strict=True)
        cohorts = np.array(rest[0], int) if rest else None
        return Predictions(ids, np.array(labels, float), np.array(scores, float), cohorts)

    def write_predictions(self, split: str, predictions: Predictions) -> None:
        is_class = self.task.has_classes and not split.startswith("also")
        labels = predictions.labels.astype(int if is_class else float)
        columns = {
            "id": predictions.ids,
            "label": labels.tolist(),
            "score": predictions.scores.tolist(),
        }
        if predictions.cohorts is not None:
            columns["cohort"] = predictions.cohorts.tolist()
        with files.replacing(self.path / _PREDICTION_FILES[split]) as stream:
            files.write_rows(stream, [list(columns), *zip(*columns.values(), strict=True)])


def open_run(path: Run | str | Path, model: str | None = None) -> Run:
    """A finished run, of that `model` if one is named."""
    run = path if isinstance(path, Run) else Run(_locate(path))
    if not (run.path / "run.json").is_file():
        raise UserError(f"{run.path} is not a run: it has no run.json")
    _check_format(run)
    if not run.finished:
        raise UserError(f"{run.path} has not finished; repeat its training command to resume it")
    if model and run.config.model.name != model:
        raise UserError(f"{run.path} is a {run.config.name} run, and this needs a {model} run")
    return run


def _locate(path: str | Path) -> Path:
    if not str(path).startswith(BUILTIN):
        return files.existing(path, "the run")
    shipped = {BUILTIN + each.parent.name: each.parent for each in SHIPPED.glob("*/run.json")}
    if str(path) not in shipped:
        raise UserError(f"there is no model {path}; the shipped ones are {', '.join(shipped)}")
    return shipped[str(path)]


def open_distinct(given: Iterable[Run | str | Path]) -> list[Run]:
    """These finished runs, each once, however often and by whatever path it is named."""
    return list({run.path.resolve(): run for run in map(open_run, given)}.values())


def identity(config: ConfigDict) -> dict[str, Any]:
    """The settings that make two experiments the same."""
    values = configs.flatten(configs.as_dict(config))
    return {
        key: value
        for key, value in values.items()
        if key not in _NOT_IDENTITY and (value or key not in _OFF_IF_ABSENT)
    }


def check_available(path: Path, config: ConfigDict) -> None:
    """Refuses a folder that holds anything but this experiment."""
    if not (path / "run.json").exists():
        if path.is_file() or any(path.glob("[!.]*")):
            raise UserError(f"{path} is neither a run nor an empty folder; use another --workdir")
        return
    _check_format(Run(path))
    ours = identity(config)
    theirs = identity(Run(path).config) if (path / "config.json").exists() else ours
    changed = [key for key in (*theirs, *_OFF_IF_ABSENT) if theirs.get(key) != ours.get(key)]
    if changed:
        shown = [
            f"{key} is {theirs.get(key, 'off')} there, {ours.get(key, 'off')} here"
            for key in list(dict.fromkeys(changed))[:3]
        ]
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
