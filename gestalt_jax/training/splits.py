"""What changes a split's labels or papers: cohorts, an auxiliary task, and `data.exclude`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gestalt_jax import cache, files, source_code, workers
from gestalt_jax.data.examples import Dataset, Example, Examples, Pooled
from gestalt_jax.data.text.splitting import opening
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import cohorts
from gestalt_jax.evaluation.tasks import Task
from gestalt_jax.paper import Paper
from gestalt_jax.reading import sources

Splits = dict[str, Examples]
_ENOUGH = 10  # training papers, to estimate a cohort's mean and spread from them alone
_NOTHING_TO_COMPARE = "every paper of its cohort has the same label"


def within_cohorts(splits: Splits, task: Task) -> tuple[Splits, dict[str, Any]]:
    """The splits with weights or rescaled labels (see `evaluation.cohorts`), and a description."""
    splits, described = (_reweighted if task.has_classes else _rescaled)(splits, task)
    names = sorted({name for part in splits.values() for name in part.cohorts})
    return splits, {"names": names, **described}


def _reweighted(splits: Splits, task: Task) -> tuple[Splits, dict[str, Any]]:
    weights = {
        split: cohorts.class_weights(part.labels, cohorts.codes(part.cohorts))
        for split, part in splits.items()
    }
    for split, each in weights.items():
        if not each.any():
            both = "both accepted and rejected papers" if task.is_decision else "two classes"
            raise UserError(f"no cohort has {both} in the {split} split")
    useless = weights["train"] == 0
    training = splits["train"].without(
        set(np.array(splits["train"].ids)[useless]), _NOTHING_TO_COMPARE
    )
    training.weights = weights["train"][~useless]
    return splits | {"train": training}, {}


def _rescaled(splits: Splits, task: Task) -> tuple[Splits, dict[str, Any]]:
    """Onto the scale of the largest cohort in validation, which new papers are taken to join."""
    everyone = np.concatenate([part.cohorts for part in splits.values()])
    labels = np.concatenate([part.labels for part in splits.values()])
    in_training = np.concatenate([[split == "train"] * len(part) for split, part in splits.items()])
    scales = {}
    for name in np.unique(everyone).tolist():
        # A cohort that is held out whole, such as the latest year, is measured on all its papers.
        own, trained = labels[everyone == name], labels[(everyone == name) & in_training]
        known = trained if len(trained) >= _ENOUGH else own
        if np.ptp(known) > 0:
            scales[name] = (known.mean(), known.std() if task.scales_differ else 1.0)

    kept = {}
    for split, part in splits.items():
        useless = {i for i, name in zip(part.ids, part.cohorts, strict=True) if name not in scales}
        kept[split] = part.without(useless, _NOTHING_TO_COMPARE)
        if not len(kept[split]):
            raise UserError(f"no paper of the {split} split has a cohort whose labels vary")
    reference = cohorts.largest(kept["validation"].cohorts)
    for part in kept.values():
        part.labels = cohorts.rescaled(
            part.labels, part.cohorts, scales, scales[reference], by_spread=task.scales_differ
        )
    return kept, {"reference": reference, "scales": scales}


if TYPE_CHECKING:
    from gestalt_jax.data.corpus import Corpus

LEARNT_FROM = ("train", "validation")


class Target(NamedTuple):
    """One number that stands for all of a paper's labels."""

    example: Example
    cohort: str
    z_score: float  # a weighted mean of its labels, each standardised within its cohort
    is_auxiliary_only: bool  # it has only the label of the auxiliary task


def combined_targets(
    dataset: Dataset, splits: Sequence[str], auxiliary_share: float
) -> list[Target]:
    labelled = [(dataset, 1 - auxiliary_share), (dataset.auxiliary, auxiliary_share)]
    found: dict[str, Target] = {}
    totals: dict[str, np.ndarray] = {}
    for each, share in ((each, share) for each, share in labelled if each):
        part = Pooled([each.splits[split] for split in splits])
        names = part.cohorts if "cohorts" in each.summary else [""] * len(part)
        values = cohorts.standardised(part.labels, cohorts.codes(names))
        for index, paper in enumerate(part.ids):
            found.setdefault(paper, Target(part[index], names[index], 0, each is not dataset))
            totals[paper] = totals.get(paper, 0) + share * np.array([values[index], 1])
    return [each._replace(z_score=np.divide(*totals[paper])) for paper, each in found.items()]


def held_out_by(other: "Corpus", papers: "Corpus") -> set[str]:
    """The ids of `papers` that the other corpus validates or tests on, even if reworded."""

    def described(source: "Corpus", splits: Sequence[str]) -> list[tuple[str, str, str]]:
        blocks = workers.blocks(paper for split in splits for paper in source.papers(split))
        found = (paper for block in blocks for paper in sources.with_text(block))
        return [(p.id, p.title, opening(p)) for p in found if isinstance(p, Paper)]

    def search(folder: Path) -> None:
        from gestalt_jax.evaluation import leakage  # it imports scikit-learn

        ours, theirs = described(papers, LEARNT_FROM), described(other, ("validation", "test"))
        ids, titles, openings = zip(*ours, *theirs, strict=True)
        sides = ["train"] * len(ours) + ["test"] * len(theirs)
        pairs = leakage.near_duplicates(titles, openings, sides)
        files.write_json(folder / "ids.json", [ids[first] for first, _, _ in pairs])

    key = [source_code.digests([__name__]), *((c.digest, c.state) for c in (papers, other))]
    return set(files.read_json(cache.entry("shared", key, search) / "ids.json"))
