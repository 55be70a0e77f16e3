"""Gives each paper of one command an id of its own."""

import collections
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from gestalt_jax.reading import formats


class Ids:
    """`stated` are all the ids that the user gave, even those still to come."""

    def __init__(self, stated: Iterable[str], of_files: Iterable[str] = ()) -> None:
        self._stated = set(stated)
        self._reserved = self._stated | set(of_files)
        self._used: set[str] = set()
        self._repeats = collections.Counter[str]()

    def own(self, wanted: str, *, is_stated: bool = True) -> str:
        """The first paper to state an id keeps it. Another gets -2, or the next that is free."""
        name = wanted
        if name in self._used or (not is_stated and name in self._stated):
            while name in self._used or name in self._reserved:
                self._repeats[wanted] += 1
                name = f"{wanted}-{self._repeats[wanted] + 1}"
        self._used.add(name)
        return name


def of_files(paths: Iterable[Path], stated: Collection[str]) -> dict[Path, str]:
    """Each file's name without its suffix, or as much more of its path as tells it apart."""
    namesakes = collections.defaultdict(list)
    for path in paths:
        namesakes[formats.name_of(path)].append(path)
    found: dict[Path, str] = {}
    for name, group in namesakes.items():
        whole = [Path(os.path.abspath(path)) for path in group]  # noqa: PTH100, as links have names
        distinct = (
            names
            for names in _spellings(name, whole)
            if len(set(names)) == len(set(whole)) and not any(each in stated for each in names)
        )
        found |= dict(zip(group, next(distinct, itertools.repeat(name)), strict=False))
    return found


def _spellings(name: str, paths: Sequence[Path]) -> Iterator[list[str]]:
    """As in paper, paper.md, a/paper and a/paper.md."""
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        tails = [Path(*path.parts[-depth:]) for path in paths]
        yield [(tail.parent / name).as_posix() for tail in tails]
        yield [tail.as_posix() for tail in tails]
