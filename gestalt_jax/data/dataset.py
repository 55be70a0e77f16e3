"""The examples that a model trains on and is measured with."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gestalt_jax.data import fingerprints
from gestalt_jax.data.store.examples import Example, Examples

if TYPE_CHECKING:  # training on prepared data must not import TFDS
    from gestalt_jax.data.store.corpus import Corpus


@dataclasses.dataclass(frozen=True)
class Dataset:
    corpus: "Corpus | None"  # None if the examples were prepared elsewhere
    splits: dict[str, Examples]
    summary: dict[str, Any]  # goes into the run
    also: "Dataset | None" = None  # the same papers under the task that `config.also` names
    keys: Mapping[str, fingerprints.Keys] = dataclasses.field(default_factory=dict)  # by id
    probe: Example | None = None  # the paper of `families.probe`, as the model reads it

    def cohorts(self, split: str) -> np.ndarray | None:
        """Each paper's cohort as its index in the summary, if labels count within cohorts."""
        if "cohorts" not in self.summary:
            return None
        return np.searchsorted(self.summary["cohorts"]["names"], self.splits[split].cohorts)
