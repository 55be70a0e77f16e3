"""Keeps the versions of one paper in one split, so that no test paper has been trained on."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from gestalt_jax import workers
from gestalt_jax.paper import Paper, stable_fraction
from gestalt_jax.progress import bar
from gestalt_jax.reading import completion, stored

_CHARACTERS = 3000


@stored.keeping()
def search(splits: Mapping[str, Iterable[Paper]], drawn: Collection[str]) -> dict[str, Any]:
    """The ids of each paper's `versions`, and the new split of those that are `moved`.

    Papers move only between training and the splits that were `drawn` from it by chance.
    """
    from gestalt_jax.evaluation import duplicates  # it imports scikit-learn

    found = []
    for split, papers in splits.items():
        for block in workers.blocks(bar(papers, f"Comparing {split}")):
            for bare, read in zip(block, completion.with_text(block), strict=True):
                paper = read if isinstance(read, Paper) else bare
                text = f"{paper.title} {paper.abstract or paper.body}"[:_CHARACTERS]
                found.append((paper.id, split, paper.title, text))
    ids, homes, titles, texts = zip(*found, strict=True)
    groups, moved = duplicates.groups(titles, texts), dict[str, str]()
    for group in groups:
        movable = [index for index in group if homes[index] in ("train", *drawn)]
        # Chosen by its text, so that sorting or renumbering the rows changes nothing.
        leader = min(movable, key=lambda index: stable_fraction(f"lead {texts[index]}"), default=0)
        moved |= {ids[index]: homes[leader] for index in movable if homes[index] != homes[leader]}
    return {"versions": [[ids[index] for index in group] for group in groups], "moved": moved}
