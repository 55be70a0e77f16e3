"""A draft's structure beside the ranges of published papers."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gestalt_jax import files
from gestalt_jax.reading.structure import MEASURES, NEED_PAGES, YES_OR_NO, shown
from gestalt_jax.training.run_folder import SHIPPED

FILE = SHIPPED / "structure" / "ranges.json"
Measured = Mapping[str, float | None]
_USUAL = (10, 90)  # percentiles
_RARE, _MOST_DEPARTURES = 0.02, 3  # a departure is at least this far into either tail
# These depend on the page limit, the template or the topic, and say nothing about the paper.
_NEVER_A_DEPARTURE = ("main_pages", "last_page_fill", "picture_share", "reference_age")


@dataclasses.dataclass(frozen=True)
class MeasureRow:
    name: str
    value: str
    published: list[str]  # for each corpus
    departs: bool


@dataclasses.dataclass(frozen=True)
class Comparison:
    corpora: list[dict[str, Any]]  # each with its name, description and number of papers
    nearest: str
    rows: list[MeasureRow]
    departures: list[str]  # from the nearest corpus, the largest first

    def summary(self) -> str:
        return f"beside {self.nearest} papers. " + (
            " ".join(self.departures) or "Nothing stands out."
        )


def quantiles(papers: Iterable[Measured]) -> dict[str, list[float]]:
    """Each measure's percentiles from 0 to 100, over the papers in which it was found."""
    table = np.array([[paper[name] for name in MEASURES] for paper in papers], float)
    found = np.nanpercentile(table, range(101), axis=0, method="nearest")
    return dict(zip(MEASURES, found.T.tolist(), strict=True))


def within_venue(draft: Measured, venue: str) -> Comparison | None:
    """`venue` is such as "ICLR 2027". Another venue's papers would be no measure for it."""
    own = [each for each in files.read_json(FILE) if each["name"] == venue.partition(" ")[0]]
    return compare(draft, own) if own else None


def compare(draft: Measured, corpora: list[dict[str, Any]] | None = None) -> Comparison:
    corpora = corpora or files.read_json(FILE)
    tails = [
        {name: _tail(draft[name], corpus["quantiles"][name]) for name in MEASURES}
        for corpus in corpora
    ]
    # The corpus in which papers like this one are the most common, whatever format it came in.
    common = [[each[name] for name in MEASURES if name not in NEED_PAGES] for each in tails]
    index = int(np.log(common).sum(axis=1).argmax())
    nearest, tail = corpora[index], tails[index]
    departing = [name for name in sorted(tail, key=tail.__getitem__) if tail[name] <= _RARE]
    departing = [
        name
        for name in departing
        if name not in _NEVER_A_DEPARTURE
        and shown(name, draft[name]) not in _usual(name, nearest["quantiles"][name]).split(" to ")
    ]
    rows = [
        MeasureRow(
            label,
            "needs a PDF"
            if name in NEED_PAGES and draft[name] is None
            else shown(name, draft[name]),
            [_usual(name, c["quantiles"][name]) for c in corpora],
            name in departing,
        )
        for name, label in MEASURES.items()
    ]
    said = [
        _departure(name, draft[name] or 0, nearest["quantiles"][name])
        for name in departing[:_MOST_DEPARTURES]
    ]
    return Comparison(corpora, nearest["name"], rows, said)


def _tail(value: float | None, percentiles: list[float]) -> float:
    """The share of published papers that are at least as far out on the same side, up to a half."""
    if value is None:
        return 0.5
    known = np.array(percentiles)
    return float(np.clip(min(np.mean(known <= value), np.mean(known >= value)), 0.005, 0.5))


def _usual(name: str, percentiles: list[float]) -> str:
    if name in YES_OR_NO:
        return f"{np.mean(percentiles):.0%} have"
    low, high = (shown(name, percentiles[end]) for end in _USUAL)
    return low if low == high else f"{low} to {high}"


def _departure(name: str, value: float, percentiles: list[float]) -> str:
    label = MEASURES[name]
    if name in YES_OR_NO:
        share = np.mean(percentiles)
        return (
            f"It has {label}, as only {share:.0%} do."
            if value
            else f"{share:.0%} have {label}; none was found."
        )
    usual = _usual(name, percentiles)
    return f"{label.capitalize()}: {shown(name, value)}, where 8 in 10 have {usual}."
