"""A generated corpus that needs no network."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import joblib
from tqdm import tqdm

from gestalt_jax.data import cache, synthetic, synthetic_pdf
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
        if self.options["pdfs"] == "none":
            return []
        return [cache.entry("sample-pdfs", (str(self.VERSION), self.options), self._write_pdfs)]

    def papers(self, split: str) -> Iterator[Paper]:
        folders = self.sources()
        for index in range(self.options["papers"]):
            # Neighbours have opposite labels, so dealing them in pairs balances every split.
            if ("validation", "test", "train", "train", "train", "train")[index // 2 % 6] == split:
                paper = synthetic.paper(self.options["seed"], index)
                pdf = str(folders[0] / f"{paper.id}.pdf") if folders else ""
                yield dataclasses.replace(paper, pdf=pdf)

    def _write_pdfs(self, folder: Path) -> None:
        write = joblib.delayed(synthetic_pdf.write)
        papers = [synthetic.paper(self.options["seed"], i) for i in range(self.options["papers"])]
        joblib.Parallel(n_jobs=-1)(
            write(paper, self.options["pdfs"], folder / f"{paper.id}.pdf")
            for paper in tqdm(papers, "Writing PDFs", leave=False)
        )
