"""Trains the experiment that a config describes, or resumes it."""

import contextlib
import copy
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from gestalt_jax import cache, files, source_code
from gestalt_jax.data import fingerprints
from gestalt_jax.data.examples import Dataset, example_text
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import baselines
from gestalt_jax.evaluation.familiarity import Familiarity
from gestalt_jax.evaluation.tasks import TASKS
from gestalt_jax.training import (
    datasets,
    devices,
    folds,
    quick_audit,
    results,
    run_folder,
    settings,
)
from gestalt_jax.training import prepared as prepared_data
from gestalt_jax.training import workdir as provenance
from gestalt_jax.training.config import resolve
from gestalt_jax.training.families import probe, registry
from gestalt_jax.training.families.base import Family
from gestalt_jax.training.run_folder import Run
from gestalt_jax.training.workdir import as_stored, awaits


def train(
    config: ConfigDict | str,
    workdir: str | Path | None = None,
    *,
    prepared: str | Path | None = None,
    papers: datasets.Papers | None = None,
) -> Run:
    """The finished run.

    `papers`, or a folder that is `prepared` by `prepare`, take the place of the config's data.
    """
    config = resolve(config)
    if isinstance(workdir, list | dict) or (prepared and papers is not None):
        raise UserError("give papers as train(config, workdir, papers=...), and without 'prepared'")
    if papers is not None:
        config = datasets.with_papers(config, papers)
    devices.join_hosts()
    devices.require_named_platform()
    config, workdir = settled(config, workdir, prepared)
    run, family, made_by = Run(workdir), registry.create(config, workdir), provenance.of(config)
    is_folded = settings.is_folded(config)
    if is_folded and config.model.name in registry.GANS:
        raise UserError("a GAN predicts nothing, so it cannot be cross-validated; set folds=0")
    if run_folder.is_due(workdir, config):
        family.check()
        _devices(family)  # which refuses a precision that they lack
    if prepared:
        dataset = prepared_data.load(Path(prepared), config, family.preprocessor())
    else:
        begun = run.dataset if (workdir / "run.json").exists() else None
        dataset = datasets.prepare(config, family.preprocessor(), begun)

    if config.get("start_from") and not run.finished:
        quick_audit.check_start(run_folder.open_run(config.start_from), dataset, is_folded)
    leaks = quick_audit.warnings(dataset, TASKS[config.task].of(dataset.summary), is_folded)
    dataset = dataclasses.replace(dataset, summary=dataset.summary | {"leaks": leaks})
    opening = datasets.describe(dataset, config.folds, config.hold_out)
    with files.writing_in(workdir), _claimed(run, family, dataset, made_by, opening) as is_due:
        if is_due and is_folded:
            _cross_validate(config, run, dataset, made_by)
        elif is_due:
            _fit(family, run, dataset)
    if devices.is_writer():
        baselines.warn(run.shortfalls())
    return run


def settled(
    config: ConfigDict, workdir: str | Path | None, prepared: str | Path | None
) -> tuple[ConfigDict, Path]:
    """The config that the run will have, and its folder, which must be free for it."""
    if prepared:
        config = prepared_data.with_its_source(config, Path(prepared))
    made_by = provenance.of(config)
    workdir = Path(workdir).expanduser() if workdir else _default_workdir(config, made_by)
    if str(workdir).startswith(run_folder.BUILTIN):
        raise UserError(f"{workdir} names a shipped model; choose another --workdir")
    config = as_stored(config, workdir)
    run_folder.check_available(workdir, config)
    run_folder.check_provenance(workdir, made_by)
    return config, workdir


@contextlib.contextmanager
def _claimed(
    run: Run, family: Family, dataset: Dataset, made_by: source_code.Digests, opening: str
) -> Iterator[bool]:
    """Holds the run's folder, with all hosts in step. Says whether this host has work to do."""
    config, is_folded = family.config, settings.is_folded(family.config)
    with contextlib.ExitStack() as stack:
        if devices.is_writer():
            stack.enter_context(run_folder.claim(run.path, config, dataset.summary, made_by))
            print(opening, flush=True)
            if not run.finished:
                run_folder.record_devices(run, used := _devices(family))
                print(devices.sentence(used), flush=True)
            if not run.finished and not is_folded:
                _record_papers(run, dataset)
                if family.name not in registry.GANS:
                    results.store(run.path, dataset, run.task)
        devices.wait_for_all("claim")
        if run.finished:
            _check_whole(run, family)
            earlier = ", under an earlier release; for today's code use another --workdir"
            print(f"This run has already finished{'' if run.provenance else earlier}.")
        yield not run.finished and (is_folded or family.uses_devices or devices.is_writer())
        devices.wait_for_all("finish")


def _fit(family: Family, run: Run, dataset: Dataset) -> None:
    family.train(run, dataset)
    if family.name in registry.GANS or dataset.probe is None:
        return
    if family.uses_devices:
        devices.wait_for_all("trained")
    probe.record(run, family.load(run), dataset.probe)  # every host scores, and writes the same


def _devices(family: Family) -> dict[str, Any]:
    return devices.describe(
        family.config.get("precision", "float32") if family.uses_devices else None
    )


def _cross_validate(
    config: ConfigDict, run: Run, dataset: Dataset, made_by: source_code.Digests
) -> None:
    single = copy.deepcopy(config)
    single.folds, single.hold_out = 0, ""
    also = settings.auxiliary_task(config)
    if config.hold_out:
        parts = list(folds.cut_by_cohort(dataset, run.task, config.hold_out, also))
    else:
        parts = list(folds.cut(dataset, run.task, config.folds, also))
    fold_runs = [Run(run.fold(number)) for number in range(len(parts))]
    for number, (fold, part) in enumerate(zip(fold_runs, parts, strict=True), 1):
        family = registry.create(single, fold.path)
        with _claimed(fold, family, part, made_by, f"Fold {number} of {len(parts)}") as is_due:
            if is_due:
                _fit(family, fold, part)
    if devices.is_writer():
        folds.finish(run, fold_runs)


def _check_whole(run: Run, family: Family) -> None:
    """Raises `UserError` if a file that the finished run needs is missing or damaged."""
    for split in ("validation", "test") if run.predicts else ():
        run.predictions(split)
    registry.open_predictor(run) if settings.is_folded(run.config) else family.load(run)


def _record_papers(run: Run, dataset: Dataset) -> None:
    """What lets the run recognise a paper that it has seen, and one unlike any that it has seen."""
    both = [dataset, *filter(None, [dataset.also])]
    ids = {split: {i for each in both for i in each.splits[split].ids} for split in dataset.splits}
    fingerprints.save(run.path, {s: [dataset.keys[i] for i in each] for s, each in ids.items()})
    if example_text(dataset.splits["train"][0]):
        texts = (map(example_text, dataset.splits[split]) for split in ("train", "validation"))
        Familiarity.fit(*texts).save(run.path)


def _default_workdir(config: ConfigDict, made_by: source_code.Digests) -> Path:
    """Named after all that makes the run, unless an earlier release left this one unfinished."""
    stem = f"{config.name}-{config.variant or 'sample'}"
    for path in sorted(Path("runs").glob(f"{stem}-??????")):
        if awaits(Run(path), config):
            return path
    digest = cache.digest([run_folder.identity(config), config.data.path, made_by])[:6]
    return Path("runs", f"{stem}-{digest}")
