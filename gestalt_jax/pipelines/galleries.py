"""The pictures of a page run: what each class looks like, and where the network looked."""

import itertools
import shutil
from collections.abc import Callable
from typing import Any

import numpy as np

from gestalt_jax.data.examples import Example
from gestalt_jax.errors import Unreadable
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.pipelines import inputs
from gestalt_jax.pipelines.datasets import Dataset
from gestalt_jax.pipelines.outcomes import plot_path
from gestalt_jax.reports import pictures
from gestalt_jax.runs import Run


def contact_sheets(run: Run, dataset: Dataset) -> None:
    training = dataset.splits["train"]
    accept = run.config.task == "accept"
    upper = training.labels > (0.5 if accept else training.labels.mean())
    names = ("accepted", "rejected") if accept else ("more_cited", "less_cited")
    for name, members in zip(names, (upper, ~upper), strict=True):
        sheets = [training[index]["sheet"] for index in np.flatnonzero(members)[:16]]
        pictures.grid(sheets, 4, 340).save(plot_path(run, f"sheets_{name}.png"))


def example_pdf(run: Run, dataset: Dataset) -> None:
    """Leaves one of the sample's test papers in the run, to try the other commands on."""
    if dataset.summary["synthetic"]:
        shutil.copyfile(next(dataset.corpus.papers("test")).pdf, run.path / "example.pdf")


def activation_maps(
    run: Run, dataset: Dataset, test: Predictions, explain: Callable[[Example], dict[str, Any]]
) -> None:
    """The three test papers that score highest, and the three that score lowest."""
    ranked = np.argsort(-test.scores).tolist()
    chosen = {test.ids[index]: index for index in ranked[:3] + ranked[-3:]}
    papers = [paper for paper in dataset.corpus.papers("test") if paper.id in chosen]
    papers.sort(key=lambda paper: -test.scores[chosen[paper.id]])
    shown = []
    for paper, drawn in zip(papers, inputs.display_reader(run.config)(papers), strict=True):
        index = chosen[paper.id]
        example = dataset.splits["test"][index]
        sheet = example["sheet"] if isinstance(drawn, Unreadable) else drawn["sheet"]
        caption = (
            f"{paper.id[-28:]}: label {test.labels[index]:.3g}, score {test.scores[index]:.2f}"
        )
        shown.append((sheet, explain(example)["activation_map"], caption))
    sheets, maps, captions = zip(*shown, strict=True)
    tinted = list(map(pictures.overlay, sheets, maps, itertools.repeat(np.abs(maps).max())))
    pictures.grid(tinted, 3, 510, captions).save(plot_path(run, "activation_maps.png"))
