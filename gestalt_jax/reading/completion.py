"""Fills in papers that are given as a file with what the file holds."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import Paper
from gestalt_jax.reading.result import Reading


def with_text(papers: Sequence[Paper]) -> list[Paper | Unreadable]:
    found = completed(list(map(Reading, papers)))
    return [each.paper if isinstance(each, Reading) else each for each in found]


def completed(
    given: Sequence[Reading | Unreadable], *, every_pdf: bool = False, unless_body: bool = False
) -> list[Reading | Unreadable]:
    """With what their files hold. A paper's own text wins, so by default its file is not opened."""
    wanted = {
        index: each
        for index, each in enumerate(given)
        if isinstance(each, Reading) and is_unopened(each)
        if (every_pdf and not (unless_body and each.paper.body)) or not _has_text(each.paper)
    }
    if not wanted:
        return list(given)

    found = read_files([each.paper for each in wanted.values()])
    filled = dict(zip(wanted, map(merged, wanted.values(), found), strict=True))
    return [filled.get(index, each) for index, each in enumerate(given)]


def is_unopened(given: Reading | Unreadable) -> bool:
    """Whether it has a file, which nobody has tried to read yet."""
    if isinstance(given, Unreadable):
        return False
    return bool(given.paper.source) and not given.document and not given.fault


def read_files(papers: Sequence[Paper]) -> list[Reading | Unreadable]:
    from gestalt_jax.reading import isolation, stored  # most tables have no files

    return isolation.map_files(stored.reader(), papers)


def _has_text(paper: Paper) -> bool:
    return bool(paper.abstract or paper.body)


def merged(given: Reading, found: Reading | Unreadable) -> Reading | Unreadable:
    """The paper as it was given, with what was `found` in its file."""
    paper = given.paper
    if isinstance(found, Unreadable):
        doubt = (
            f"Its {'PDF' if paper.source == paper.pdf else 'file'} was not read: {found.reason}."
        )
        if _has_text(paper):
            return dataclasses.replace(given, doubts=(*given.doubts, doubt), fault=found)
        return dataclasses.replace(
            found, cells={**given.cells, **({"pdf": Path(paper.pdf)} if paper.pdf else {})}
        )
    if _has_text(paper):
        return dataclasses.replace(found, paper=paper, doubts=given.doubts, cells=given.cells)
    title, abstract, body = paper.title or found.paper.title, found.paper.abstract, found.paper.body
    filled = dataclasses.replace(paper, title=title, abstract=abstract, body=body)
    doubts = tuple(each for each in found.doubts if not (paper.title and "title" in each))
    return dataclasses.replace(found, paper=filled, doubts=doubts, cells=given.cells)
