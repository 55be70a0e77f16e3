"""Makes one run of several, with weights fitted on their validation papers."""

import dataclasses
import functools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from ml_collections import ConfigDict

from gestalt_jax import files
from gestalt_jax.data.paper import Paper
from gestalt_jax.data.store import cache
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.evaluation import stacking
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.experiment import outcomes
from gestalt_jax.experiment.runs import Run, claim, identity, open_distinct, open_run
from gestalt_jax.families import base, open_predictor

_LEAST_OVERLAP = 0.8  # a page run and a text run leave out different unreadable papers
_SOURCE_KEYS = ("builder", "path", "options", "cohort", "columns", "encoding")
_NOT_FOR_SCORING = shutil.ignore_patterns("latest", "tensorboard", "plots", ".*")


class Blend(base.Family):
    """It is made from finished runs by `blend`, and has no training or reader of its own."""

    title = "Several models together"

    def check(self) -> NoReturn:
        raise UserError("a blend is made from finished runs, with 'gestalt blend'")

    def reader(self, *, keep_short: bool = False, bodies: bool = True) -> NoReturn:
        self.check()

    def train(self, run: Run, dataset: Any) -> NoReturn:
        self.check()

    def load(self, run: Run) -> base.Predictor:
        return _Members(run)


class _Members:
    """A blend's example is a tuple of its members' examples. Members of weight 0 are not run."""

    def __init__(self, run: Run) -> None:
        with files.intact(run.path / "weights.json"):
            *weights, bias = map(float, files.read_json(run.path / "weights.json"))
        ranked = sorted(range(len(weights)), key=weights.__getitem__)
        used = [index for index in ranked if weights[index] > 0] or ranked[:1]
        self.task, self.weights = run.config.task, np.array([*(weights[i] for i in used), bias])
        self.members = [open_predictor(open_run(run.path / "members" / str(i))) for i in used]
        self.reads_text = any(member.reads_text for member in self.members)

    def read(self, papers: Sequence[Paper]) -> Sequence[Any]:
        together = zip(*(member.read(papers) for member in self.members), strict=True)
        return [next((e for e in each if isinstance(e, Unreadable)), each) for each in together]

    def scores(self, examples: Sequence[Any]) -> np.ndarray:
        each = [member.scores([e[i] for e in examples]) for i, member in enumerate(self.members)]
        return stacking.combine(self.task, self.weights, np.array(each))

    def warnings(self, example: Any) -> Iterator[str]:
        pairs = zip(self.members, example, strict=True)
        return iter(dict.fromkeys(text for member, own in pairs for text in member.warnings(own)))

    def evidence(self, paper: Paper, example: Any) -> dict[str, Any]:
        """Each kind of evidence comes from the heaviest member that has it."""
        found: dict[str, Any] = {}
        for member, own in zip(self.members, example, strict=True):
            found |= member.evidence(paper, own)
        return found


def blend(runs: Sequence[Run | str | Path], workdir: str | Path) -> Run:
    workdir, members = Path(workdir).expanduser(), open_distinct(runs)
    if len(members) < 2:
        raise UserError("a blend needs two or more different runs")
    if any(workdir.resolve().is_relative_to(member.path.resolve()) for member in members):
        raise UserError(f"{workdir} lies within one of the runs; use another --workdir")
    shared = {split: _shared(members, split) for split in outcomes.HELD_OUT}
    config, first = _config(members), members[0]
    weights = stacking.fit(config.task, shared["validation"].scores, shared["validation"].labels)
    kept = ("name", "digest", "synthetic", "training_mean", "cohorts")
    dataset = {key: first.dataset[key] for key in kept if key in first.dataset}
    with claim(workdir, config, dataset) as run:
        if not run.finished:
            for index, member in enumerate(members):
                copy = workdir / "members" / str(index)
                shutil.copytree(member.path, copy, ignore=_NOT_FOR_SCORING, dirs_exist_ok=True)
            files.write_json(workdir / "weights.json", weights.tolist())
            combine = functools.partial(stacking.combine, config.task, weights)
            blended = {
                s: dataclasses.replace(p, scores=combine(p.scores)) for s, p in shared.items()
            }
            names = [f"{index}:{member.config.name}" for index, member in enumerate(members)]
            outcomes.finish(run, blended, dict(zip([*names, "bias"], weights, strict=True)))
    return Run(workdir)


def _shared(members: Sequence[Run], split: str) -> Predictions:
    """The papers that every member scored, with scores as [members, papers]."""
    each = [member.predictions(split) for member in members]
    papers = sorted(frozenset.intersection(*(part.papers() for part in each)))
    tasks = {member.config.task for member in members}
    if len(tasks) > 1 or len(papers) < _LEAST_OVERLAP * max(len(part.ids) for part in each):
        raise UserError(f"these runs are not of one dataset and task: their {split} papers differ")
    ids, labels = zip(*papers, strict=True)
    by_id = [dict(zip(part.ids, part.scores, strict=True)) for part in each]
    scores = np.array([[scores[i] for i in ids] for scores in by_id])
    place = {paper_id: index for index, paper_id in enumerate(each[0].ids)}
    cohorts = None if each[0].cohorts is None else each[0].cohorts[[place[i] for i in ids]]
    return Predictions(ids, np.array(labels), scores, cohorts)


def _config(members: Sequence[Run]) -> ConfigDict:
    first = members[0].config
    digest = cache.digest([(identity(each.config), each.dataset["digest"]) for each in members])
    return ConfigDict(
        {
            **{"name": "blend", "variant": first.variant, "task": first.task, "seed": 0},
            "data": {key: first.data[key] for key in _SOURCE_KEYS if key in first.data},
            "model": {
                "name": "blend",
                "members": "+".join(member.config.name for member in members),
                "id": digest[:8],
            },
        }
    )
