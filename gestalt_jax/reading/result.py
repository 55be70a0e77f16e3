"""A paper together with what was noticed while reading it."""

import dataclasses
import functools
import itertools
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import heuristics
from gestalt_jax.reading.document import Document, Doubt
from gestalt_jax.reading.structure import Measures, Section, measure, sections

_MOST_NAMED = 5


@dataclasses.dataclass(frozen=True)
class Reading:
    paper: Paper
    pages: int | None = None
    structure: Measures | None = None
    doubts: tuple[Doubt, ...] = ()
    hidden: tuple[tuple[int | None, str], ...] = ()  # passages that cannot be seen, with their page
    broken_references: tuple[int, ...] = ()  # the page of each "??" in a PDF
    cells: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # its row, if from a table
    document: Document | None = dataclasses.field(default=None, repr=False)  # if from a file
    fault: Unreadable | None = None  # of its file, where a table has given its text
    origin: str = dataclasses.field(default="", compare=False)  # the input that it came from

    @classmethod
    def of(cls, name: str, document: Document) -> "Reading":
        title, abstract = (
            part.text if part else "" for part in (document.title, document.abstract)
        )
        return cls(
            Paper(name, title, abstract, document.body),
            document.pages.count if document.pages else None,
            measure(document) if document.main or document.pages else None,
            document.doubts,
            tuple((passage.place.page, passage.text) for passage in document.hidden),
            tuple(filter(None, (each.place.page for each in document.broken_references))),
            document=document,
        )

    @property
    def id(self) -> str:
        return self.paper.id

    @property
    def sections(self) -> list[Section]:
        return sections(self.document) if self.document else []

    @functools.cached_property
    def words(self) -> int:
        """Of the main text's paragraphs, without formulas and citations."""
        return sum(self._word_counts())

    def has_words(self, least: int) -> bool:
        """`words >= least`, without counting them all."""
        return any(total >= least for total in itertools.accumulate(self._word_counts(), initial=0))

    def _word_counts(self) -> Iterator[int]:
        texts = [each.text for each in self.sections if each.role != "appendix"]
        return (len(heuristics.words(text)) for text in texts or [self.paper.body] if text)

    @property
    def unread(self) -> list[str]:
        """A sentence on each part of its file that was not read, or on the first few."""
        faults = [each.fault for each in self.document.unread] if self.document else []
        if len(faults := list(dict.fromkeys(faults))) > _MOST_NAMED:
            faults[_MOST_NAMED:] = [f"Nor were {len(faults) - _MOST_NAMED:,} more parts."]
        return faults

    @property
    def caveats(self) -> list[str]:
        return [*self.unread, *(each.text for each in self.doubts)]

    @property
    def warning(self) -> str:
        said = self.caveats
        if self.hidden:
            page, text = self.hidden[0]
            where = f" on page {page}" if page else ""
            said.append(f"Hidden text{where} was left out: “{textwrap.shorten(text, 100)}”")
        return " ".join(said)


class _NoPaper(UserError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` answers."""


@dataclasses.dataclass(frozen=True)
class Unread(Unreadable):
    """What `read` yields in place of a `Reading`."""

    listed: Paper | None = dataclasses.field(default=None, compare=False, repr=False)

    @property
    def paper(self) -> Paper:
        """Without text, if only its file is at fault. Training then leaves it out, and says so."""
        if not self.listed:
            raise _NoPaper(self.reason)
        return self.listed
