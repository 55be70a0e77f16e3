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
    published: str
    departs: bool


@dataclasses.dataclass(frozen=True)
class Comparison:
    corpus: dict[str, Any]  # with its name, description and number of papers
    rows: list[MeasureRow]
    departures: list[str]  # the largest first

    def summary(self) -> str:
        departures = " ".join(self.departures) or "Nothing stands out."
        return f"beside {self.corpus['name']} papers. {departures}"


def quantiles(papers: Iterable[Measured]) -> dict[str, list[float]]:
    """Each measure's percentiles from 0 to 100, over the papers in which it was found."""
    table = np.array([[paper[name] for name in MEASURES] for paper in papers], float)
    found = np.nanpercentile(table, range(101), axis=0, method="nearest")
    return dict(zip(MEASURES, found.T.tolist(), strict=True))


def within_venue(draft: Measured, venue: str) -> Comparison | None:
    """`venue` is such as "ICLR 2027". Another venue's papers would be no measure for it."""
    corpus = {each["name"]: each for each in files.read_json(FILE)}.get(venue.partition(" ")[0])
    if not corpus:
        return None
    percentiles = corpus["quantiles"]
    tails = {name: _tail(draft[name], percentiles[name]) for name in MEASURES}
    departing = [
        name
        for name in sorted(tails, key=tails.__getitem__)
        if tails[name] <= _RARE and name not in _NEVER_A_DEPARTURE
        if name in YES_OR_NO or shown(name, draft[name]) not in _ends(name, percentiles[name])
    ]
    rows = [
        MeasureRow(
            label,
            "needs a PDF"
            if name in NEED_PAGES and draft[name] is None
            else shown(name, draft[name]),
            _usual(name, percentiles[name]),
            name in departing,
        )
        for name, label in MEASURES.items()
    ]
    said = [_departure(name, draft[name] or 0, percentiles[name]) for name in departing]
    return Comparison(corpus, rows, said[:_MOST_DEPARTURES])


def _ends(name: str, percentiles: list[float]) -> list[str]:
    """Of the usual range, rounded as the page shows them."""
    return [shown(name, percentiles[end]) for end in _USUAL]


def _tail(value: float | None, percentiles: list[float]) -> float:
    """The share of published papers that are at least as far out on the same side."""
    if value is None:
        return 0.5
    known = np.array(percentiles)
    return float(min(np.mean(known <= value), np.mean(known >= value)))


def _usual(name: str, percentiles: list[float]) -> str:
    if name in YES_OR_NO:
        return f"{np.mean(percentiles):.0%} have"
    low, high = _ends(name, percentiles)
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
