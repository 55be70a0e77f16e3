"""A generated corpus that needs no network."""

from collections.abc import Iterator
from pathlib import Path

from gestalt_jax.data import synthetic
from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.data.paper import Paper
from gestalt_jax.errors import UserError


class Sample(PaperBuilder):
    """Synthetic papers with a planted signal."""

    def sources(self) -> list[Path]:
        if self.path:
            raise UserError(
                "the sample takes no data.path; name a variant, as in --config=han_st:accept"
            )
        return []

    def papers(self, split: str) -> Iterator[Paper]:
        for index in range(self.options["papers"]):
            # Neighbours have opposite labels, so dealing them in pairs balances every split.
            if ("validation", "test", "train", "train", "train", "train")[index // 2 % 6] == split:
                yield synthetic.paper(self.options["seed"], index)
