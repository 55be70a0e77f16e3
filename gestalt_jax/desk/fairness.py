"""What a cut-off does to each group of papers."""

import collections
import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

from gestalt_jax.desk.cutoffs import CutOff
from gestalt_jax.desk.labelled import Labelled
from gestalt_jax.evaluation.triage import Share, papers_needed
from gestalt_jax.terminal import printable

EVERYONE = "(all)"
REMINDER = "A flag is a reason for a person to look at a paper, never a reason to reject it."


@dataclasses.dataclass(frozen=True)
class Group:
    name: str
    threshold: float | None  # None if it is too small for one, or if its members' differ
    flagged: Share
    good_lost: Share
    bad_removed: Share

    def as_json(self) -> dict[str, Any]:
        shares = {
            key: getattr(self, key).as_json() for key in ("flagged", "good_lost", "bad_removed")
        }
        return {"group": self.name, "threshold": self.threshold, **shares}


def by_group(
    cut_off: CutOff,
    scored: Iterable[tuple[Any, ...]],
    decided: Sequence[Labelled],
    column: str,
) -> list[Group]:
    """The flagged share of the `scored` papers, and the losses among the `decided` ones.

    `scored` has each paper's groups, score and any basis. The last row is all groups together.
    """
    flags = collections.defaultdict[tuple[str, bool | None], list[bool]](list)
    papers: list[tuple[Any, ...]] = [(own, None, *rest) for own, *rest in scored]
    papers += [
        (each.groups(column), each.row.paper.accepted, each.score.score, each.score.basis)
        for each in decided
        if each.row.paper.accepted is not None and each.score.score is not None
    ]
    for own, label, score, *basis in papers:
        for row in {*(own if column else []), EVERYONE}:
            flags[row, label].append(cut_off.flags(score, own, *basis))
    names = sorted(
        {name for name, _ in flags} - {EVERYONE}, key=lambda n: (-len(flags[n, None]), n)
    )
    return [
        Group(
            name,
            cut_off.of(name) if math.isfinite(cut_off.of(name)) else None,
            *(Share.of(flags[name, label]) for label in (None, True, False)),
        )
        for name in (*names, EVERYONE)
    ]


def table(groups: Sequence[Group], column: str) -> list[list[str]]:
    """For a terminal. Each share has its 95% interval."""
    rows = [[column or "papers", "cut-off", "flagged", "good papers lost"]]
    for group in groups:
        lacking = "" if group.name == EVERYONE else "too small"
        threshold = lacking if group.threshold is None else f"{group.threshold:.4g}"
        lost = group.good_lost.brief() if group.good_lost.total else "not known"
        rows.append([shown(group.name), threshold, group.flagged.brief(), lost])
    return rows


def sheet(groups: Sequence[Group]) -> list[list[Any]]:
    """The same with a number in each cell, for a spreadsheet."""
    shares = {"flagged": "papers", "good_lost": "good", "bad_removed": "bad"}
    ends = ("", "_share", "_low", "_high")
    rows: list[list[Any]] = [["group", "cut_off"]]
    rows[0] += [name for key, of in shares.items() for name in (of, *(key + end for end in ends))]
    for group in groups:
        rows.append([group.name, group.threshold])
        for share in (getattr(group, key) for key in shares):
            rates = [share.count / share.total, *share.interval] if share.total else []
            rows[-1] += [share.total, share.count, *([round(r, 4) for r in rates] or [None] * 3)]
    return rows


def remarks(groups: Sequence[Group], cut_off: CutOff) -> list[str]:
    """The groups that are too small for their own bound, and those that clearly exceed it."""
    named, said = [group for group in groups if group.name != EVERYONE], []
    if small := [group.name for group in named if group.threshold is None]:
        said.append(
            f"Too small for a bound of their own, which needs {papers_needed(cut_off.max_loss)} "
            f"good past papers, so none of their papers is flagged: {_listed(small)}."
        )
    if hurt := [group.name for group in named if group.good_lost.interval[0] > cut_off.max_loss]:
        remedy = "" if cut_off.threshold is None else " --per-group holds the bound within each."
        said.append(
            f"These lose clearly more than {cut_off.max_loss:.1%}: {_listed(hurt)}.{remedy}"
        )
    return said


def shown(name: str) -> str:
    """A group's name, short and safe enough for a terminal."""
    name = printable(name)
    return name if len(name) <= 40 else f"{name[:39]}…"


def _listed(names: Sequence[str]) -> str:
    return "; ".join(map(shown, names))
