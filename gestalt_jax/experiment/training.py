"""Trains the experiment that a config describes, or resumes it."""

import contextlib
import copy
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from gestalt_jax import families, files
from gestalt_jax.data import fingerprints
from gestalt_jax.data.store import cache
from gestalt_jax.data.store.examples import example_text
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation.familiarity import Familiarity
from gestalt_jax.experiment import datasets, folds, runs
from gestalt_jax.experiment import prepared as prepared_data
from gestalt_jax.experiment.config import resolve
from gestalt_jax.training import parallel


def train(
    config: ConfigDict | str,
    workdir: str | Path | None = None,
    *,
    prepared: str | Path | None = None,
) -> runs.Run:
    """The finished run. `prepared` is a folder from `prepare`, used in place of the source data."""
    config = resolve(config)
    if prepared:
        config = prepared_data.with_its_source(config, Path(prepared))
    parallel.join_hosts()
    workdir = Path(workdir).expanduser() if workdir else _default_workdir(config)
    if str(workdir).startswith(runs.BUILTIN):
        raise UserError(f"{workdir} names a shipped model; choose another --workdir")
    config = runs.as_stored(config, workdir)
    runs.check_available(workdir, config)
    run, family = runs.Run(workdir), families.create(config, workdir)
    if config.get("folds") and config.model.name in families.GANS:
        raise UserError("a GAN predicts nothing, so it cannot be cross-validated; set folds=0")
    if not run.finished:
        family.check()
    if prepared:
        dataset = prepared_data.load(Path(prepared), config, family.reader())
    else:
        dataset = datasets.prepare(config, family.reader())
    with files.writing_in(workdir):
        return _train(config, workdir, dataset, datasets.describe(dataset, config.get("folds", 0)))


def _train(config: ConfigDict, workdir: Path, dataset: datasets.Dataset, opening: str) -> runs.Run:
    run, family = runs.Run(workdir), families.create(config, workdir)
    with contextlib.ExitStack() as stack:
        if parallel.is_writer():
            stack.enter_context(runs.claim(workdir, config, dataset.summary))
            print(opening, flush=True)
            if not run.finished and not config.get("folds"):
                _record_papers(run, dataset)
        parallel.wait_for_all("claim")
        if run.finished:
            _check_whole(run, family)
            print("This run has already finished.")
        elif config.get("folds"):
            _cross_validate(config, run, dataset)
        elif family.uses_devices or parallel.is_writer():
            family.train(run, dataset)
        parallel.wait_for_all("finish")
    return run


def _cross_validate(config: ConfigDict, run: runs.Run, dataset: datasets.Dataset) -> None:
    single = copy.deepcopy(config)
    single.folds = 0
    parts = list(folds.cut(dataset, run.task, config.folds, config.get("also", "")))
    trained = [
        _train(single, run.fold(n), part, f"Fold {n + 1} of {len(parts)}")
        for n, part in enumerate(parts)
    ]
    if parallel.is_writer():
        folds.finish(run, trained)


def _check_whole(run: runs.Run, family: Any) -> None:
    """Raises `UserError` if a file that the finished run needs is missing or damaged."""
    if run.config.model.name in families.GANS:
        from gestalt_jax.training import checkpoints  # the linear models do not need Orbax

        checkpoints.restore_best(run.path)
        return
    for split in ("validation", "test"):
        run.predictions(split)
    families.open_predictor(run) if run.config.get("folds") else family.load(run)


def _record_papers(run: runs.Run, dataset: datasets.Dataset) -> None:
    """What lets the run recognise a paper that it has seen, and one unlike any that it has seen."""
    both = [dataset, *filter(None, [dataset.also])]
    ids = {split: {i for each in both for i in each.splits[split].ids} for split in dataset.splits}
    fingerprints.save(run.path, {s: [dataset.keys[i] for i in each] for s, each in ids.items()})
    if example_text(dataset.splits["train"][0]):
        texts = (map(example_text, dataset.splits[split]) for split in ("train", "validation"))
        Familiarity.fit(*texts).save(run.path)


def _default_workdir(config: ConfigDict) -> Path:
    digest = cache.digest([runs.identity(config), config.data.path])[:6]
    return Path("runs") / f"{config.name}-{config.variant or 'sample'}-{digest}"
