"""Cross-validation, for a table that is too small for one split.

Every paper is tested once. Fold k tests on part k, validates on the next and trains on the rest.
Or it tests on one cohort, which shows how a model does on a year or a venue that it has not seen.
"""

import dataclasses
import fnmatch
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gestalt_jax import cache
from gestalt_jax.data.examples import Dataset, Pooled
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import cohorts
from gestalt_jax.evaluation.combining import CommonScale
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.evaluation.tasks import TASKS, Task
from gestalt_jax.training import datasets, results
from gestalt_jax.training.families.ensembles import common_scale
from gestalt_jax.training.run_folder import Run
from gestalt_jax.training.settings import auxiliary_task


def cut(dataset: Dataset, task: Task, count: int, also: str = "") -> Iterator[Dataset]:
    parts = _assign(dataset, task, count)
    for fold in range(count):
        split_of = {fold: "test", (fold + 1) % count: "validation"}
        splits = {paper: split_of.get(part, "train") for paper, part in parts.items()}
        yield _fold(dataset, task, also, splits)


def cut_by_cohort(dataset: Dataset, task: Task, pattern: str, also: str = "") -> Iterator[Dataset]:
    """Each cohort that matches is the test split once, and a share of the others validates.

    The cohorts that do not match only train. One that is named after the tested cohort, as
    "2020 revised" is after "2020", is left out with it, and so is any other version of its papers.
    """
    parts = [part for each in (dataset, dataset.also) if each for part in each.splits.values()]
    cohort_of = {i: name for part in parts for i, name in zip(part.ids, part.cohorts, strict=True)}
    names = dataset.summary["cohorts"]["names"]
    tested = [name for name in names if fnmatch.fnmatchcase(name, pattern)]
    if len(tested) < 2:
        raise UserError(
            f"hold_out must match two or more cohorts, and '{pattern}' matches {len(tested)} of "
            f"{', '.join(names[:20])}"
        )
    share_of = _assign(dataset, task, max(len(tested), 5))

    content = _contents(dataset)
    appearances = {(content[paper], cohort) for paper, cohort in cohort_of.items()}

    def split(paper: str, fold: int) -> str:
        cohort = cohort_of[paper]
        if cohort == tested[fold]:
            return "test"
        if cohort.startswith(f"{tested[fold]} ") or (content[paper], tested[fold]) in appearances:
            return ""
        return "validation" if cohort in tested and share_of[paper] == fold else "train"

    for fold in range(len(tested)):
        yield _fold(dataset, task, also, {paper: split(paper, fold) for paper in cohort_of})


def _fold(dataset: Dataset, task: Task, also: str, split_of: Mapping[str, str]) -> Dataset:
    second = dataset.also and _recut(dataset.also, TASKS[also], split_of)
    return dataclasses.replace(_recut(dataset, task, split_of), also=second)


def _assign(dataset: Dataset, task: Task, count: int) -> dict[str, int]:
    """Each paper's part. It depends on neither the model nor the seed, so that runs can be paired.

    The parts have equal shares of each class, and versions of one paper stay together.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    pooled = Pooled(list(dataset.splits.values()))
    order = np.argsort(pooled.ids)
    ids, groups = [pooled.ids[i] for i in order], task.groups(pooled.labels)[order]
    if (fewest := np.bincount(groups, minlength=len(task.group_names)).min()) < count:
        raise UserError(f"{count} folds need {count} papers of each class, and one has {fewest}")
    content = _contents(dataset)
    copies = [content[paper] for paper in ids]
    if len(set(copies)) < count:
        raise UserError(f"{count} folds need {count} different papers")
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
    parts = enumerate(splitter.split(ids, groups, copies))
    of_content = {copies[index]: part for part, (_, members) in parts for index in members}
    # The other papers have at most the second task's label.
    return {paper: of_content.get(key, key % count) for paper, key in content.items()}


def _contents(dataset: Dataset) -> dict[str, int]:
    """For each paper, a number that its copies and its other versions share."""
    keys = {paper: own[0] for paper, own in dataset.keys.items()}
    versions = [[keys[paper] for paper in ids] for ids in dataset.summary.get("versions", ())]
    shared = {key: min(group) for group in versions for key in group}
    return {paper: shared.get(key, key) for paper, key in keys.items()}


def _recut(dataset: Dataset, task: Task, split_of: Mapping[str, str]) -> Dataset:
    pooled, splits = Pooled(list(dataset.splits.values())), {}
    for split in dataset.splits:
        splits[split] = pooled.without({i for i in pooled.ids if split_of[i] != split}, "")
        datasets.check(f"folds' {split}", splits[split], task)
    training = splits["train"]
    if task.has_classes and "cohorts" in dataset.summary:
        training.weights = cohorts.class_weights(training.labels, cohorts.codes(training.cohorts))
    summary = dataset.summary | {
        "digest": cache.digest([dataset.summary["digest"], splits["test"].ids]),
        "sizes": {split: len(part) for split, part in splits.items()},
        "training_mean": task.mean_label(training.labels),
    }
    return Dataset(None, splits, summary, keys=dataset.keys, probe=dataset.probe)


def finish(run: Run, folds: Sequence[Run]) -> None:
    """Gives the run its folds' pooled predictions."""
    scale = common_scale(folds)

    def pooled(prefix: str) -> dict[str, Predictions]:
        return {
            split: _joined([f.predictions(prefix + split).uncalibrated() for f in folds], scale)
            for split in results.HELD_OUT
        }

    also = pooled("also_") if auxiliary_task(run.config) else None
    results.finish(run, pooled(""), {"folds": len(folds)}, also)


def _joined(parts: Sequence[Predictions], scale: CommonScale) -> Predictions:
    scores = np.concatenate([scale.of_fold(fold, part.scores) for fold, part in enumerate(parts)])
    return dataclasses.replace(Predictions.joined(parts), scores=scores)
