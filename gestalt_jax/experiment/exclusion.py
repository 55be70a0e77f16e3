"""`data.exclude`: keeps a model from learning the papers that another dataset holds out."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gestalt_jax import cache, files, source_code, workers
from gestalt_jax.data.text.splitting import opening
from gestalt_jax.paper import Paper
from gestalt_jax.reading import completion

if TYPE_CHECKING:
    from gestalt_jax.data.store.corpus import Corpus

LEARNT_FROM = ("train", "validation")


def held_out_by(other: "Corpus", papers: "Corpus") -> set[str]:
    """The ids of `papers` that the other corpus validates or tests on, even if reworded."""

    def described(source: "Corpus", splits: Sequence[str]) -> list[tuple[str, str, str]]:
        blocks = workers.blocks(paper for split in splits for paper in source.papers(split))
        found = (paper for block in blocks for paper in completion.with_text(block))
        return [(p.id, p.title, opening(p)) for p in found if isinstance(p, Paper)]

    def search(folder: Path) -> None:
        from gestalt_jax.evaluation import leakage  # it imports scikit-learn

        ours, theirs = described(papers, LEARNT_FROM), described(other, ("validation", "test"))
        ids, titles, openings = zip(*ours, *theirs, strict=True)
        sides = ["train"] * len(ours) + ["test"] * len(theirs)
        pairs = leakage.near_duplicates(titles, openings, sides)
        files.write_json(folder / "ids.json", [ids[first] for first, _, _ in pairs])

    key = [source_code.digests([__name__]), *((c.digest, c.state) for c in (papers, other))]
    return set(files.read_json(cache.entry("shared", key, search) / "ids.json"))
