"""Trains the experiment that a config describes, or resumes it."""

import contextlib
from pathlib import Path

from ml_collections import ConfigDict

from gestalt_jax import runs
from gestalt_jax.data import cache
from gestalt_jax.pipelines import (
    berts,
    cyclegan,
    datasets,
    encoder,
    inputs,
    outcomes,
    progan,
    sheets,
    supervised,
    tfidf,
    words,
)
from gestalt_jax.training import parallel

_TRAINERS = {"tfidf": tfidf.train, "progan": progan.train, "cyclegan": cyclegan.train}


def train(config: ConfigDict, workdir: Path | None = None) -> runs.Run:
    parallel.join_hosts()
    if workdir is None:
        digest = cache.digest([runs.identity(config), config.data.path])[:6]
        workdir = Path("runs") / f"{config.name}-{config.variant or 'sample'}-{digest}"
    runs.check_available(workdir, config)
    run = runs.Run(workdir)
    if not run.finished:
        _check_pretrained(config)
    dataset = datasets.prepare(config, inputs.reader(config, workdir))
    with contextlib.ExitStack() as stack:
        if parallel.is_writer():
            stack.enter_context(runs.claim(workdir, config, dataset.summary))
            print(datasets.describe(dataset), flush=True)
        parallel.wait_for_all("claim")
        if run.finished:
            print("This run has already finished.")
        elif parallel.is_writer() or config.model.name != "tfidf":  # one host is enough for it
            _TRAINERS.get(config.model.name, supervised.train)(run, dataset)
        parallel.wait_for_all("finish")
    if parallel.is_writer():
        print(f"\n{outcomes.closing_table(run)}\nThe run is in {workdir}")
        if dataset.summary["synthetic"]:
            print(datasets.SYNTHETIC_NOTE.format(name=config.name))
    return run


def _check_pretrained(config: ConfigDict) -> None:
    """Fails before the long preparation, and before a workdir is tied to a faulty config."""
    if config.model.name == "encoder" and config.start_from:
        encoder.starting_run(config, berts.for_config(config))
    if words.is_used(config):
        words.glove_file(config)
    if "weights" in config.model:
        sheets.imagenet_weights(config)
