"""What every kind of model does, and what it becomes once it is trained."""

import abc
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from ml_collections import ConfigDict

from gestalt_jax.data.paper import Paper
from gestalt_jax.data.store.examples import Example, Reader, example_text
from gestalt_jax.errors import Unreadable
from gestalt_jax.evaluation.familiarity import Familiarity
from gestalt_jax.experiment.runs import Run
from gestalt_jax.families import readers

if TYPE_CHECKING:
    from gestalt_jax.experiment.datasets import Dataset


class Trainable(abc.ABC):
    """A family or a GAN, with the config of one experiment and the folder of its run."""

    uses_devices = True  # if not, only the first host of a job trains

    def __init__(self, config: ConfigDict, folder: Path | None = None, name: str = "") -> None:
        self.config, self.folder, self.name = config, folder, name or config.model.name

    def check(self) -> None:  # noqa: B027
        """Raises `UserError` for a faulty setting, before any time is spent on the data."""

    @abc.abstractmethod
    def reader(self, *, keep_short: bool = False, bodies: bool = True) -> Reader:
        """Turns papers into the model's examples.

        Scoring keeps papers that have too few pages, and drops bodies if training had none.
        """

    @abc.abstractmethod
    def train(self, run: Run, dataset: "Dataset") -> None:
        """Builds and trains the model, stores it in the run, and finishes the run."""


class Predictor(Protocol):
    """A trained model, as scoring and the report use it."""

    @property
    def reads_text(self) -> bool: ...

    def read(self, papers: Sequence[Paper]) -> Sequence[Any]:
        """For each paper, the example that the other methods take, or an `Unreadable`."""

    def scores(self, examples: Sequence[Any]) -> np.ndarray: ...

    def warnings(self, example: Any) -> Iterator[str]:
        """How the paper is unlike the training data."""

    def evidence(self, paper: Paper, example: Any) -> dict[str, Any]:
        """What drove the score, under any of these keys:

        sentences                 the text, with the attention paid to each sentence and word
        activation_map, sheet     the pages, and how much each region raised the score
        raising, lowering         the terms that moved the score most
        """


class Family(Trainable):
    """A kind of predictor."""

    title: str  # its heading in a report

    @abc.abstractmethod
    def load(self, run: Run) -> Predictor: ...


class Model(Protocol):
    """A predictor's weights, which see only examples."""

    def scores(self, examples: Sequence[Example]) -> np.ndarray: ...

    def unknown_share(self, example: Example) -> float:
        """The share of the paper's words that the model does not know."""

    def evidence(self, example: Example) -> dict[str, Any]: ...


@dataclasses.dataclass(frozen=True)
class Trained:
    """The `Predictor` made of one model and its family's reader."""

    config: ConfigDict
    reader: Reader
    model: Model
    familiarity: Familiarity | None

    @classmethod
    def of(cls, family: Family, run: Run, model: Model) -> "Trained":
        reader = family.reader(keep_short=True, bodies=run.dataset.get("has_bodies", True))
        return cls(run.config, reader, model, Familiarity.load(run.path))

    @property
    def reads_text(self) -> bool:
        return "max_characters" in self.config.data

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
        elif self.familiarity and self.familiarity.is_unfamiliar(example_text(example)):
            yield (
                "Unlike the training papers: its vocabulary suggests another field, genre or "
                "language, so the score means little."
            )

    def evidence(self, paper: Paper, example: Any) -> dict[str, Any]:
        found = self.model.evidence(example)
        if "activation_map" in found:
            (sharp,) = readers.display_reader(self.config)([paper])
            found["sheet"] = (example if isinstance(sharp, Unreadable) else sharp)["sheet"]
        return found
