"""Makes one run of several, with weights fitted on their validation papers."""

import dataclasses
import functools
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from gestalt_jax import cache, files, source_code
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import baselines, combining, metrics
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.training import results
from gestalt_jax.training.run_folder import Run, open_distinct
from gestalt_jax.training.workdirs import claim, identity

_LEAST_OVERLAP = 0.8  # a page run and a text run leave out different unreadable papers
_SOURCE_KEYS = ("builder", "path", "options", "cohort", "columns", "encoding")
_NOT_FOR_SCORING = shutil.ignore_patterns("latest", "tensorboard", "plots", ".*")


def blend(runs: Sequence[Run | str | Path], workdir: str | Path) -> Run:
    workdir, members = Path(workdir).expanduser(), open_distinct(runs)
    if len(members) < 2:
        raise UserError("a blend needs two or more different runs")
    if any(workdir.resolve().is_relative_to(member.path.resolve()) for member in members):
        raise UserError(f"{workdir} lies within one of the runs; use another --workdir")
    shared = {split: _shared(members, split) for split in results.HELD_OUT}
    config, first = _config(members), members[0]
    validation = shared["validation"]
    shares = np.ones(len(validation.ids))
    if config.get("balance", "none") != "none":
        shares = metrics.balanced(validation.labels, shares)
    weights = combining.fit_weights(first.task, validation.scores, validation.labels, shares)
    kept = ("name", "digest", "synthetic", "training_mean", "cohorts", "classes", "is_weighted")
    dataset = {key: first.dataset[key] for key in kept if key in first.dataset}
    with claim(workdir, config, dataset, source_code.digests([__name__])) as run:
        if not run.finished:
            for index, member in enumerate(members):
                copy = workdir / "members" / str(index)
                shutil.copytree(member.path, copy, ignore=_NOT_FOR_SCORING, dirs_exist_ok=True)
            files.write_json(workdir / "weights.json", weights.tolist())
            combine = functools.partial(combining.combine, first.task, weights)
            blended = {
                s: dataclasses.replace(p, scores=combine(p.scores)) for s, p in shared.items()
            }
            names = [f"{index}:{member.config.name}" for index, member in enumerate(members)]
            results.finish(run, blended, dict(zip([*names, "bias"], weights, strict=True)))
    done = Run(workdir)
    baselines.warn(done.shortfalls())
    return done


def _shared(members: Sequence[Run], split: str) -> Predictions:
    """The papers that every member scored, with their models' own scores as [members, papers]."""
    each = [member.predictions(split).uncalibrated() for member in members]
    papers = sorted(frozenset.intersection(*(part.papers() for part in each)))
    tasks = {(member.config.task, member.task.classes) for member in members}
    if len(tasks) > 1 or len(papers) < _LEAST_OVERLAP * max(len(part.ids) for part in each):
        raise UserError(f"these runs are not of one dataset and task: their {split} papers differ")
    ids, labels = zip(*papers, strict=True)
    by_id = [dict(zip(part.ids, part.scores, strict=True)) for part in each]
    scores = np.array([[scores[i] for i in ids] for scores in by_id])
    place = {paper_id: index for index, paper_id in enumerate(each[0].ids)}
    order, first = [place[i] for i in ids], each[0]
    cohorts, weights = (None if e is None else e[order] for e in (first.cohorts, first.weights))
    return Predictions(ids, np.array(labels), scores, cohorts, weights)


def _config(members: Sequence[Run]) -> ConfigDict:
    first = members[0].config
    balances = [each.config.balance for each in members if each.task.classes]
    # Classes are balanced if any member's are, since one bias cannot restore all their shares.
    balance = next((each for each in balances if each != "none"), "none")
    made = [(identity(each.config), each.dataset["digest"]) for each in members]
    digest = cache.digest([*made, *(each.provenance for each in members if each.provenance)])
    return ConfigDict(
        {
            **{"name": "blend", "variant": first.variant, "task": first.task, "seed": 0},
            **({"balance": balance} if balances else {}),
            "data": {key: first.data[key] for key in _SOURCE_KEYS if key in first.data},
            "model": {
                "name": "blend",
                "members": "+".join(member.config.name for member in members),
                "id": digest[:8],
            },
        }
    )
