"""Trains the experiment that a config describes, or resumes it."""

import contextlib
from pathlib import Path

from ml_collections import ConfigDict

from gestalt_jax import families
from gestalt_jax.data.store import cache
from gestalt_jax.data.store.examples import example_text
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation.familiarity import Familiarity
from gestalt_jax.experiment import datasets, runs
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
    runs.check_available(workdir, config)
    run, family = runs.Run(workdir), families.create(config, workdir)
    if not run.finished:
        family.check()
    if prepared:
        dataset = prepared_data.load(Path(prepared), config, family.reader())
    else:
        dataset = datasets.prepare(config, family.reader())
    with contextlib.ExitStack() as stack:
        if parallel.is_writer():
            stack.enter_context(runs.claim(workdir, config, dataset.summary))
            print(datasets.describe(dataset), flush=True)
            if not run.finished:
                _store_familiarity(run, dataset)
        parallel.wait_for_all("claim")
        if run.finished:
            print("This run has already finished.")
        elif family.uses_devices or parallel.is_writer():
            family.train(run, dataset)
        parallel.wait_for_all("finish")
    return run


def _store_familiarity(run: runs.Run, dataset: datasets.Dataset) -> None:
    if example_text(dataset.splits["train"][0]):
        texts = (map(example_text, dataset.splits[split]) for split in ("train", "validation"))
        Familiarity.fit(*texts).save(run.path)


def _default_workdir(config: ConfigDict) -> Path:
    digest = cache.digest([runs.identity(config), config.data.path])[:6]
    return Path("runs") / f"{config.name}-{config.variant or 'sample'}-{digest}"
