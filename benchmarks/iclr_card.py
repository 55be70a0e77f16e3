"""Prints the tables of builtin:iclr's model card, from the runs that launch/build_iclr.sh makes.

python -m benchmarks.iclr_card RUNS TABLE [FINAL_TEXTS]
"""

import dataclasses
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gestalt_jax import Paper, Scorer, files
from gestalt_jax.desk import tables
from gestalt_jax.evaluation import metrics, triage

Rows = list[dict[str, Any]]
ADDITIONS = {
    "a link": "Our code is available at https://github.com/example/project.",
    "an anonymous link": "Code: https://anonymous.4open.science/r/project-1A2B.",
    "a release": "We release our code and models publicly.",
    "a notice of acceptance": "This paper was accepted at ICLR 2026.",
}
MEASURES = {"AUC": ("accepted", metrics.auc), "ρ with the rating": ("rating", metrics.spearman)}


def scored(run: Path, rows: Rows, addition: str = "") -> dict[str, np.ndarray]:
    papers = [Paper(r["id"], r["title"], f"{r['abstract']} {addition}".strip()) for r in rows]
    found = [dataclasses.asdict(row) for row in Scorer(run).score(*papers)]
    return {key: np.array([row[key] for row in found]) for key in found[0]}


def labelled(rows: Rows, column: str, *scores: np.ndarray) -> list[np.ndarray]:
    labels = np.array([row[column] for row in rows], float)
    return [each[~np.isnan(labels)] for each in (labels, *scores)]


def figure(statistic: Any, *columns: np.ndarray, form: str = ".3f") -> str:
    low, high = metrics.interval(statistic, *columns)
    return f"{statistic(*columns):{form}} ({low:{form}} to {high:{form}})"


def gain(metric: Any) -> Any:
    return lambda labels, ours, theirs: metric(labels, ours) - metric(labels, theirs)


def headline(runs: Path, test: Rows, ours: np.ndarray) -> Iterator[Sequence[str]]:
    yield ["", "n", "builtin:iclr", "TF-IDF", "difference, paired"]
    for (name, (column, metric)), task in zip(MEASURES.items(), ("accept", "rating"), strict=True):
        both = labelled(test, column, ours, scored(runs / f"tfidf_{task}", test)["score"])
        each = [figure(metric, both[0], scores) for scores in both[1:]]
        yield [name, f"{len(both[0]):,}", *each, figure(gain(metric), *both, form="+.3f")]


def calibration(test: Rows, ours: np.ndarray) -> Iterator[Sequence[str]]:
    yield ["fifth", "mean score", "accepted"]
    labels, scores = labelled(test, "accepted", ours)
    for number, fifth in enumerate(np.array_split(np.argsort(scores), 5), 1):
        share = triage.Share(int(labels[fifth].sum()), len(fifth))
        yield [str(number), f"{scores[fifth].mean():.1%}", str(share)]


def by_area(test: Rows, ours: np.ndarray) -> Iterator[Sequence[str]]:
    yield ["area", "n", "accepted", "mean score", *MEASURES]
    areas = np.array([row["area"] for row in test])
    names, sizes = np.unique(areas, return_counts=True)
    areas = np.where(np.isin(areas, names[sizes >= 80]), areas, "smaller areas together")
    for area in sorted(set(areas), key=lambda area: -np.sum(areas == area)):
        rows, scores = [test[i] for i in np.flatnonzero(areas == area)], ours[areas == area]
        shares = [f"{each.mean():.0%}" for each in labelled(rows, "accepted", scores)]
        each = [figure(m, *labelled(rows, c, scores), form=".2f") for c, m in MEASURES.values()]
        yield [area.split(" (")[0], str(len(rows)), *shares, *each]


def additions(runs: Path, test: Rows) -> Iterator[Sequence[str]]:
    rejected = [row for row in test if row["accepted"] is False]
    yield [f"median percentile of {len(rejected):,} rejected papers", "builtin:iclr", "uncleaned"]
    for name, sentence in {"nothing": "", **ADDITIONS}.items():
        each = [scored(runs / run, rejected, sentence) for run in ("model", "uncleaned")]
        yield [f"with {name} added", *(f"{np.median(row['percentile']):.1f}" for row in each)]


def leak(runs: Path, test: Rows, final: Rows) -> Iterator[Sequence[str]]:
    submitted = {row["id"]: row for row in test}
    final = [row for row in final if submitted[row["id"]]["accepted"] is not None]
    before = [submitted[row["id"]] for row in final]
    yield [f"AUC, n = {len(final):,}", "as submitted", "after the decision", "difference, paired"]
    for run in ("uncleaned", "model"):
        labels, old, new = labelled(
            before, "accepted", *(scored(runs / run, rows)["score"] for rows in (before, final))
        )
        each = [figure(metrics.auc, labels, scores) for scores in (old, new)]
        yield [run, *each, figure(gain(metrics.auc), labels, new, old, form="+.3f")]


def read(path: str) -> Rows:
    with files.open_text(Path(path)) as lines:
        return list(map(json.loads, lines))


if __name__ == "__main__":
    runs, test = Path(sys.argv[1]), [row for row in read(sys.argv[2]) if row["split"] == "test"]
    found = scored(runs / "model", test)
    ours = found["score"]
    made = [headline(runs, test, ours), calibration(test, ours), by_area(test, ours)]
    made += [additions(runs, test), *(leak(runs, test, read(path)) for path in sys.argv[3:])]
    print("\n\n".join(tables.markdown(list(rows)) for rows in made))
    print("\nWarned:", triage.Share(int(np.sum(found["warning"] != "")), len(test)))
