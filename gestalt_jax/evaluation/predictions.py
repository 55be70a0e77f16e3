"""What a model said about each paper of one split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Predictions:
    ids: Sequence[str]
    labels: np.ndarray  # 1 or 0, or ln(citations + 1)
    scores: np.ndarray  # P(accept), or ln(citations + 1)

    def papers(self) -> frozenset[tuple[str, float]]:
        """The ids with their labels. Two models can be compared only if these are equal."""
        return frozenset(zip(self.ids, self.labels.tolist(), strict=True))

    def by_id(self) -> "Predictions":
        order = sorted(range(len(self.ids)), key=self.ids.__getitem__)
        return Predictions([self.ids[i] for i in order], self.labels[order], self.scores[order])
