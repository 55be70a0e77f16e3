"""A generated corpus that needs no network."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from gestalt_jax import cache, source_code
from gestalt_jax.data.builders import synthetic
from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.errors import UserError
from gestalt_jax.paper import Paper
from gestalt_jax.terminal import bar
from gestalt_jax.workers import map_on_all_cores


class Sample(PaperBuilder):
    """Synthetic papers with a planted signal."""

    is_synthetic = True

    def sources(self) -> list[Path]:
        if self.path:
            raise UserError(
                "the sample takes no data.path; name a variant, as in --config=han_st:accept"
            )
        if self.options["pdfs"] == "none":
            return []
        drawn = {key: self.options[key] for key in ("papers", "seed", "pdfs")}
        key = (drawn, source_code.digests([__name__]))
        return [cache.entry("sample-pdfs", key, self._write_pdfs)]

    def papers(self, split: str) -> Iterator[Paper]:
        folders = self.sources()
        for index in range(self.options["papers"]):
            # Neighbours have opposite labels, so dealing them in pairs balances every split.
            if ("validation", "test", "train", "train", "train", "train")[index // 2 % 6] == split:
                paper = self._paper(index)
                pdf = str(folders[0] / f"{paper.id}.pdf") if folders else ""
                yield dataclasses.replace(paper, pdf=pdf)

    def _paper(self, index: int) -> Paper:
        paper = synthetic.paper(self.options["seed"], index)
        if self.options.get("ratings"):
            paper = dataclasses.replace(paper, rating=synthetic.rating(paper))
        if self.options.get("classes"):
            paper = dataclasses.replace(paper, class_name=synthetic.class_name(paper))
        if self.options["pdfs"] != "banner":
            return paper
        # Neighbours share their text, so that nothing but the banner tells them apart.
        twin = synthetic.paper(self.options["seed"], index - index % 2)
        return dataclasses.replace(paper, title=twin.title, abstract=twin.abstract, body=twin.body)

    def _write_pdfs(self, folder: Path) -> None:
        from gestalt_jax.data.builders import synthetic  # the text models need no ReportLab

        style, indices = self.options["pdfs"], range(self.options["papers"])
        map_on_all_cores(
            lambda paper: synthetic.write(paper, style, folder / f"{paper.id}.pdf"),
            map(self._paper, bar(indices, "Writing PDFs")),
        )
