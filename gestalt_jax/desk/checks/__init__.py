"""Checks find facts that can get a paper desk-rejected. This is what they all give."""

import dataclasses
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from gestalt_jax.reading.document import Part, Place

CHECKS = (
    *("unreadable", "hidden_text", "page_limit", "anonymity", "required_section", "template"),
    *("duplicate", "mismatch", "broken_reference", "placeholder"),
)
COLUMNS = ("id", "check", "severity", "where", "quote", "message")
Severity = Literal["error", "warning"]
_QUOTE, _CONTEXT = 200, 60  # characters


@dataclasses.dataclass(frozen=True)
class Finding:
    check: str
    severity: Severity  # an error is something that we are sure of
    place: Place
    quote: str
    message: str  # what is wrong, and then what to do
    id: str = ""

    def __post_init__(self) -> None:
        quote = " ".join(self.quote[: 2 * _QUOTE].encode(errors="replace").decode().split())
        shown = textwrap.shorten(quote, _QUOTE, placeholder=" …")
        object.__setattr__(self, "quote", shown if shown[1:] else quote[:_QUOTE])

    @property
    def where(self) -> str:
        return str(self.place)


class NotRun(NamedTuple):
    check: str
    reason: str


Results = Iterator[Finding | NotRun]


def severity(is_sure: object) -> Severity:
    return "error" if is_sure else "warning"


class Occurrence(NamedTuple):
    part: Part
    match: re.Match[str]

    @property
    def place(self) -> Place:
        earlier = self.part.text.count(self.match[0], 0, self.match.start())
        return self.part.place_of(self.match[0], earlier)

    @property
    def before(self) -> str:
        """The start of its sentence."""
        return re.split(r"[.?!] (?=[A-Z])", self.part.text[: self.match.start()][-150:])[-1]

    @property
    def quote(self) -> str:
        """With some whole words on either side."""
        text, (start, end) = self.part.text, self.match.span()
        before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
        before = before.partition(" ")[2] if start > _CONTEXT else before
        after = after.rpartition(" ")[0] if text[end + _CONTEXT :] else after
        return before + self.match[0] + after


def occurrences(pattern: re.Pattern[str], parts: Iterable[Part]) -> Iterator[Occurrence]:
    return (Occurrence(part, match) for part in parts for match in pattern.finditer(part.text))
