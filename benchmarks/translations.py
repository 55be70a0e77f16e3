"""A translator's changes to rejected test papers, judged by a classifier that it has never met.

python -m benchmarks.translations TRANSLATOR CLASSIFIER...

Several classifiers, such as seeds, are averaged. A change that raises any paper's score alike is
a tint and not advice, so each paper is also given the change that was made for another.
"""

import sys

import numpy as np

from gestalt_jax import open_run
from gestalt_jax.desk import tables
from gestalt_jax.errors import Unreadable
from gestalt_jax.evaluation import metrics
from gestalt_jax.training import datasets
from gestalt_jax.training.families import cyclegan, registry


def main(translator: str, *classifiers: str) -> None:
    run, judges = open_run(translator, "cyclegan"), [open_run(c, "resnet18") for c in classifiers]
    if any(judge.dataset["papers"] != run.dataset["papers"] for judge in judges):
        raise SystemExit("error: the translator and the classifiers must share their splits")
    rejected = [p for p in datasets.open_corpus(run.config).papers("test") if p.accepted is False]
    suggested = {paper.id: cyclegan.suggest(run, paper) for paper in rejected}
    changes = [each for each in suggested.values() if not isinstance(each, Unreadable)]
    papers = [paper for paper in rejected if not isinstance(suggested[paper.id], Unreadable)]

    scores = []
    for predictor in map(registry.open_predictor, judges):
        plain = [each for each in predictor.read(papers) if not isinstance(each, Unreadable)]
        repainted = [
            [e | {"sheet": c.applied_to(e["sheet"])} for e, c in zip(plain, order, strict=True)]
            for order in (changes, changes[1:] + changes[:1])
        ]
        scores.append([predictor.scores(examples) for examples in (plain, *repainted)])
    before, own, others = np.mean(scores, axis=0)
    tests = [judge.predictions("test").by_id() for judge in judges]
    accepted = np.mean([test.scores[test.labels == 1] for test in tests], axis=0)
    figures = {
        "accepted papers": accepted,
        "rejected papers": before,
        "their gain from their own change": own - before,
        "their gain from another paper's change": others - before,
        "the first gain less the second": own - others,
    }
    rows = [["mean score", "n", "value", "95% interval"]]
    for name, values in figures.items():
        low, high = metrics.interval(metrics.mean, values)
        rows.append([name, str(len(values)), f"{values.mean():.3f}", f"{low:.3f} to {high:.3f}"])
    print(tables.text(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
