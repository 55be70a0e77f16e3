"""Any finished run as one thing: papers to examples, and examples to scores and evidence."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from gestalt_jax import files
from gestalt_jax.data.paper import Paper
from gestalt_jax.errors import Unreadable
from gestalt_jax.evaluation import stacking
from gestalt_jax.pipelines import inputs
from gestalt_jax.runs import Run, open_run


class Predictor(Protocol):
    def read(self, papers: Sequence[Paper]) -> Sequence[Any]:
        """For each paper, the example that the other methods take, or an `Unreadable`."""

    def scores(self, examples: Sequence[Any]) -> np.ndarray: ...

    def warnings(self, example: Any) -> Iterator[str]:
        """How the paper is unlike the training data."""

    def evidence(self, paper: Paper, example: Any) -> dict[str, Any]:
        """Any of `sentences`, `activation_map` with `sheet`, and `raising` with `lowering`."""


def open_predictor(run: Run) -> Predictor:
    return _Blend(run) if run.config.model.name == "blend" else _Single(run)


class _Single:
    def __init__(self, run: Run) -> None:
        self.config, self.model = run.config, _open_model(run)
        self.reader = inputs.reader(
            run.config, run.path, keep_short=True, bodies=run.dataset.get("has_bodies", True)
        )

    def read(self, papers: Sequence[Paper]) -> Sequence[Any]:
        return self.reader(papers)

    def scores(self, examples: Sequence[Any]) -> np.ndarray:
        return self.model.scores(examples)

    def warnings(self, example: Any) -> Iterator[str]:
        if "pages" in example and example["pages"][0] < self.config.data.min_pages:
            pages, least = example["pages"][0], self.config.data.min_pages
            yield f"Too few pages: it has {pages}, and the training papers had {least} or more."
        if (unknown := self.model.unknown_share(example)) > 0.5:
            yield f"Mostly unknown words: the model never saw {unknown:.0%} of them."
        if "roles" in example and not example["roles"].any():
            yield "Only a title was found."

    def evidence(self, paper: Paper, example: Any) -> dict[str, Any]:
        found = self.model.evidence(example)
        if "activation_map" in found:
            (sharp,) = inputs.display_reader(self.config)([paper])
            found["sheet"] = (example if isinstance(sharp, Unreadable) else sharp)["sheet"]
        return found


class _Blend:
    """Its example is a tuple of its members' examples. Members without weight are not run."""

    def __init__(self, run: Run) -> None:
        *weights, bias = files.read_json(run.path / "weights.json")
        ranked = sorted(range(len(weights)), key=weights.__getitem__)
        used = [index for index in ranked if weights[index] > 0] or ranked[:1]
        self.task, self.weights = run.config.task, np.array([*(weights[i] for i in used), bias])
        self.members = [open_predictor(open_run(run.path / "members" / str(i))) for i in used]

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
        """Of each kind, that of the heaviest member."""
        found: dict[str, Any] = {}
        for member, own in zip(self.members, example, strict=True):
            found |= member.evidence(paper, own)
        return found


def _open_model(run: Run) -> Any:
    """Each kind imports its own libraries, which takes seconds."""
    if run.config.model.name == "tfidf":
        from gestalt_jax.pipelines import tfidf

        return tfidf.Model(run)
    from gestalt_jax.pipelines import networks
    from gestalt_jax.training import checkpoints

    return networks.Model(run, checkpoints.restore_best(run.path))
