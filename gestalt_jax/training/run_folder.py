"""A run: one movable folder that holds an experiment and is enough to score with."""

import contextlib
import csv
import functools
import importlib.metadata
import io
import json
import platform
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from ml_collections import ConfigDict

from gestalt_jax import files, source_code
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import baselines, cohorts
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.evaluation.scaling import Scaling
from gestalt_jax.evaluation.tasks import TASKS, Task
from gestalt_jax.training import migration, settings
from gestalt_jax.version import __version__

FORMAT = 1
WHOLE = "whole"
BUILTIN, SHIPPED = "builtin:", Path(__file__).parent.parent / "shipped"
_PREDICTION_FILES = {
    "validation": "validation.csv",
    "test": "predictions.csv",
    "also_validation": "also_validation.csv",  # with the labels of the second task, `config.also`
    "also_test": "also_predictions.csv",
}
# These keys may change between runs of one experiment. The data is compared by its digest instead.
_NOT_IDENTITY = (
    *("data.path", "data.exclude", "data.encoding", "data.pdfs"),
    *("checkpoint_steps", "name", "variant"),
)
_PACKAGES = ("jax", "flax", "optax", "orbax-checkpoint", "spacy", "pypdfium2")


@dataclass(frozen=True)
class Run:
    path: Path

    @functools.cached_property
    def config(self) -> ConfigDict:
        return migration.upgraded(self.stored_config)

    @property
    def stored_config(self) -> ConfigDict:
        """As the release that began the run wrote it."""
        return ConfigDict(self._read("config.json", "model", "data", "task"))

    @property
    def name(self) -> str:
        """What reports and tables call the run."""
        if self.is_shipped:
            return BUILTIN + self.path.relative_to(SHIPPED).parts[0]
        return self.config.name

    @property
    def is_shipped(self) -> bool:
        return self.path.is_relative_to(SHIPPED)

    @functools.cached_property
    def task(self) -> Task:
        return TASKS[self.config.task].of(self.dataset)

    @functools.cached_property
    def dataset(self) -> dict[str, Any]:
        """The name, digest, counts and notes of the data that the run was trained on."""
        return self._read("run.json", "dataset")["dataset"]

    @property
    def devices(self) -> list[dict[str, Any]]:
        """Each set of devices that trained it. Runs of releases 0.1 and 0.2 name none."""
        return self._read("run.json").get("devices", [])

    @property
    def provenance(self) -> source_code.Digests:
        """A digest of each module and pretrained file that made it. Earlier releases kept none."""
        return self._read("run.json").get("provenance", {})

    @property
    def is_of_earlier_release(self) -> bool:
        """Whether it, or its prepared data, is from before cleaning and grouping by default."""
        return "versions" not in self._read("run.json").get("dataset", {})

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
        stored = self._read("results.json", "validation", "test")
        with files.intact(self.path / "results.json"):  # earlier releases stored no verdict
            return stored | baselines.verdict(self.task, stored)

    @functools.cached_property
    def scaling(self) -> Scaling | None:
        """Calibrates the model's own probabilities. An earlier release's run gets it here."""
        if "scaling" in self.results:
            return Scaling(**self.results["scaling"])
        if not distorts_shares(self.config, self.dataset):
            return None
        return fit_scaling(self.config, self.dataset, self._stored_predictions("validation"))

    @property
    def predicts(self) -> bool:
        """False for a GAN."""
        return "baseline" in self.results

    def _read(self, name: str, *keys: str) -> dict[str, Any]:
        with files.intact(self.path / name):
            stored = json.loads((self.path / name).read_bytes())
            return stored | {key: stored[key] for key in keys}  # fails if one is missing

    def shortfalls(self) -> list[str]:
        """A warning for each figure on which the run did not beat its baseline."""
        return baselines.shortfalls(self.task, self.results)

    def validations(self) -> list[tuple[Task, Predictions]]:
        """For each task that the run has learnt, its validation labels with the run's scores."""
        found = [(self.task, self.predictions("validation"))]
        if also := settings.auxiliary_task(self.config):
            found.append((TASKS[also], self.predictions("also_validation")))
        return found

    def predictions(self, split: str) -> Predictions:
        stored = self._stored_predictions(split)
        if "scaling" in self.results:
            return replace(stored, scaling=self.scaling)
        return stored.calibrated(self.scaling)

    def _stored_predictions(self, split: str) -> Predictions:
        if not self.predicts:
            raise UserError(f"{self.path} is a {self.config.name} run and has no predictions")
        path, results = self.path / _PREDICTION_FILES[split], self.results
        with files.intact(path):
            names = self.task.classes
            if split.startswith("also_"):
                results, split = results["also"][self.config.also], split.removeprefix("also_")
            text = path.read_bytes().decode("utf-8-sig")
            header, *rows = csv.reader(io.StringIO(text, newline=""))
            if len(rows) != results[split]["n"] or not text.endswith("\n"):
                raise UserError(
                    f"{path} is damaged: it has {len(rows):,} papers, and results.json counts "
                    f"{results[split]['n']:,} whole ones; train the run again in a new --workdir"
                )
            columns = zip(header, zip(*rows, strict=True), strict=True)
            return Predictions.of_columns(dict(columns), names)

    @property
    def for_whole_papers(self) -> "Run | None":
        """A run of abstracts may hold a second one, which scores the papers that come whole."""
        return Run(self.path / WHOLE) if (self.path / WHOLE / "run.json").exists() else None

    def fold(self, number: int) -> Path:
        return self.path / "folds" / str(number)

    def write_predictions(self, split: str, predictions: Predictions) -> None:
        is_class = self.task.has_classes and not split.startswith("also")
        path = self.path / _PREDICTION_FILES[split]
        predictions.write(path, as_classes=is_class, names=self.task.classes)


def open_run(path: Run | str | Path, model: str | None = None) -> Run:
    """A finished run, of that `model` if one is named."""
    run = path if isinstance(path, Run) else Run(_locate(path))
    if not (run.path / "run.json").is_file():
        raise UserError(f"{run.path} is not a run: it has no run.json")
    check_format(run)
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
        raise UserError(
            f"there is no model {path}; the shipped ones are {', '.join(sorted(shipped))}"
        )
    return shipped[str(path)]


def open_distinct(given: Iterable[Run | str | Path]) -> list[Run]:
    """These finished runs, each once, however often and by whatever path it is named."""
    return list({run.path.resolve(): run for run in map(open_run, given)}.values())


def identity(config: ConfigDict) -> dict[str, Any]:
    """The settings that make two experiments the same."""
    values = settings.flatten(settings.as_dict(config))
    if "learning_rate" in config and not settings.auxiliary_task(config):
        # The networks got these keys later than the linear families did.
        values = {key: value for key, value in values.items() if not key.startswith("also")}
    return {
        key: value
        for key, value in values.items()
        if key not in _NOT_IDENTITY and (key, value) not in migration.OLD_BEHAVIOUR.items()
    }


def check_available(path: Path, config: ConfigDict) -> None:
    """Refuses a folder that holds anything but this experiment."""
    if not (path.resolve() / "run.json").exists():
        if path.resolve().is_file() or any(path.resolve().glob("[!.]*")):
            raise UserError(f"{path} is neither a run nor an empty folder; use another --workdir")
        return
    check_format(Run(path))
    ours = identity(config)
    theirs = identity(Run(path).config) if (path / "config.json").exists() else ours
    if ours.get("epochs") != theirs.get("epochs") and _can_continue(Run(path), config):
        theirs["epochs"] = ours["epochs"]
    changed = [
        key
        for key in (*theirs, "also", *migration.OLD_BEHAVIOUR)
        if theirs.get(key) != ours.get(key)
    ]
    if changed:
        shown = [
            f"{key} is {theirs.get(key, 'off')} there, {ours.get(key, 'off')} here"
            for key in list(dict.fromkeys(changed))[:3]
        ]
        if set(changed) <= {"epochs", "frozen_epochs", "warmup_epochs"}:
            shown.append(
                "a run continues only to more epochs, from its latest checkpoint, and with a "
                "schedule that does not depend on their number"
            )
        raise UserError(
            f"{path} holds a different experiment ({'; '.join(shown)}); use another --workdir"
        )


def _can_continue(run: Run, config: ConfigDict) -> bool:
    """Whether the epochs that the run has had are also the first of this config's."""
    if "optimizer" not in config or "epochs" not in run.config:  # a GAN's rate falls to zero
        return False
    trained = [path.parent for path in run.path.glob("**/metrics.jsonl")]
    return all(
        len((path / "metrics.jsonl").read_bytes().splitlines()) <= config.epochs
        and (not Run(path).finished or any(path.glob("checkpoints/latest/[0-9]*")))
        for path in trained
    )


def is_due(path: Path, config: ConfigDict) -> bool:
    """For a folder that `check_available` has allowed: whether any training is left to do."""
    return not Run(path).finished or Run(path).config.get("epochs") != config.get("epochs")


def record_devices(run: Run, devices: dict[str, Any]) -> None:
    """Adds to the list in run.json, since a run may be resumed on others."""
    manifest = files.read_json(run.path / "run.json")
    if devices not in (used := manifest.get("devices", [])):
        files.write_json(run.path / "run.json", manifest | {"devices": [*used, devices]})


def check_provenance(path: Path, provenance: source_code.Digests) -> None:
    """Refuses a run that other code, or other pretrained weights, have begun."""
    recorded = Run(path).provenance if (path / "run.json").exists() else {}
    if changed := source_code.changed(recorded, provenance):
        raise UserError(
            f"{path} was trained before a change to {changed}; use another --workdir, or undo "
            "the change to continue that run"
        )


@contextlib.contextmanager
def claim(
    path: Path,
    config: ConfigDict,
    dataset: dict[str, Any],
    provenance: source_code.Digests | None = None,
) -> Iterator[Run]:
    """Starts or reopens this experiment's run, and keeps other processes out of it."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"another process is writing {path}") from None
    with lock:
        check_available(path, config)
        check_provenance(path, provenance or {})
        before = set(path.iterdir())
        if not (path / "run.json").exists():
            manifest = {"format": FORMAT, "versions": _versions(), "dataset": dataset}
            files.write_json(path / "run.json", manifest)
        elif _data_differs(Run(path).dataset, dataset):
            raise UserError(
                f"{path} holds a different experiment (its data differs); use another --workdir"
            )
        if not (path / "config.json").exists():
            files.write_json(path / "config.json", settings.as_dict(config))
        elif (stored := Run(path).stored_config).get("epochs") != config.get("epochs"):
            (path / "results.json").unlink(missing_ok=True)  # first, so that a kill does no harm
            files.write_json(path / "config.json", stored.to_dict() | {"epochs": config.epochs})
        if provenance and not Run(path).finished and not Run(path).provenance:
            manifest = files.read_json(path / "run.json")
            files.write_json(path / "run.json", manifest | {"provenance": provenance})
        try:
            yield Run(path)
        except UserError:
            # With nothing to resume from, the folder is left free for a corrected command.
            if not any(path.glob("checkpoints/latest/[0-9]*")) and not any(
                path.glob("folds/*/run.json")
            ):
                for made in set(path.iterdir()) - before:
                    shutil.rmtree(made) if made.is_dir() else made.unlink()
            raise


def _data_differs(stored: dict[str, Any], given: dict[str, Any]) -> bool:
    return any(stored[key] != given.get(key) for key in ("digest", "latex") if key in stored)


def check_format(run: Run) -> None:
    manifest = files.read_json(run.path / "run.json")
    if not isinstance(manifest, dict) or "format" not in manifest:
        raise UserError(f"{run.path} is not a run: its run.json belongs to another program")
    if manifest["format"] > FORMAT:
        raise UserError(f"{run.path} has format {manifest['format']}; upgrade gestalt_jax")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "gestalt-jax": __version__}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions


def distorts_shares(config: ConfigDict, dataset: Mapping[str, Any]) -> bool:
    if config.task == "classes":
        return config.balance != "none" or bool(dataset.get("is_weighted"))
    # The linear families and blends fit acceptance to the papers as they come.
    if config.task != "accept" or "optimizer" not in config:
        return False
    is_rebalanced = config.balance != "none" and dataset["training_mean"] != 0.5
    return is_rebalanced or bool(settings.auxiliary_task(config))


def fit_scaling(
    config: ConfigDict, dataset: Mapping[str, Any], validation: Predictions
) -> Scaling | None:
    """From the model's own scores of the validation papers."""
    if not distorts_shares(config, dataset):
        return None
    weights = np.ones(len(validation.ids)) if validation.weights is None else validation.weights
    if validation.cohorts is not None:  # or it would magnify whatever tells the cohorts apart
        weights = weights * cohorts.class_weights(validation.labels, validation.cohorts)
    return Scaling.fit(validation.labels, validation.scores, weights if weights.any() else None)
