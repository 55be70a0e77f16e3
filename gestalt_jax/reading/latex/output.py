"""What the typesetter collects: the text of each part, and the cross-references within it."""

import collections
import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence

from gestalt_jax.reading.document import Kind, Part, Passage, Place

CITATION = re.compile(
    r"[Cc]ite(t|p|s|al[tp]|[tp]alias|title|author|year(par)?|N|NP|A|num|p?online)?|(new|short|yr|online)cite"
    r"|([Pp]aren|[Tt]ext|[Aa]uto|foot|smart|super|full)cites?"
)
REFERENCE = re.compile(r"(eq|page|name|[Aa]uto|[cC]|[vV]|sub|labelc|[cC]page)?ref|[cC]refrange")
ACRONYM = re.compile(
    r"(?i:(gls(entry|xtr)?|acr)(?P<form>short|long|full|first|text|name)?(?P<plural>pl)?"
    r"|ac(?P<letter>[slf])?(?P<p>p)?)"
)
_NAMES_AUTHORS = re.compile(
    r"(?i)citet(alias)?|citetitle|citealt|citeN|citeA|newcite|textcites?|citeauthor|fullcite"
)
# After these a citation is the sentence's noun, and leaving it out would leave a hole.
_NEEDS_NOUN = re.compile(
    r"(?i)(^|[.:?] |\b(in|by|of|from|to|see|with|following|unlike|like|and|as|than|on|e\.g\.,?) ?)$"
)
_MARK = re.compile("\ue001(\\d+)\ue002")


@dataclasses.dataclass
class Draft:
    """A part whose text is still growing."""

    part: Part
    zone: str
    pieces: list[str] = dataclasses.field(default_factory=list)
    starts: dict[Place, int] = dataclasses.field(default_factory=dict)  # each line's first piece


class Output:
    """Collects typeset text into a paper's parts."""

    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.zone = "front"  # or "preamble" before it, or "main" or "appendix" after it
        self.kind: Kind = "paragraph"  # of the text that comes next
        self._current: Draft | None = None
        self._is_inline = False
        self._counters = collections.Counter[str]()

    def write(self, text: str, place: Place) -> None:
        if self._current is None and text.strip():
            self._current = self.add(Part(self.kind, "", place))
        if self._current:
            if place.line:
                self._current.starts.setdefault(place, len(self._current.pieces))
            self._current.pieces.append(text)

    def last_words(self) -> str:
        return "".join(self._current.pieces[-8:]) if self._current else ""

    def end_paragraph(self) -> None:
        if self._is_inline:
            self.write(" ", Place())
        else:
            self._current = None

    def add(self, part: Part) -> Draft:
        self.drafts.append(Draft(part, self.zone, [part.text]))
        return self.drafts[-1]

    @contextlib.contextmanager
    def inline(self) -> Iterator[list[str]]:
        """Text goes into the list that this gives, as for a caption or a heading."""
        outer = self._current, self._is_inline
        self._current, self._is_inline = Draft(Part("aside", ""), self.zone), True
        yield self._current.pieces
        self._current, self._is_inline = outer

    def interrupt(self, kind: Kind) -> tuple[Draft | None, Kind, bool]:
        """Sets the paragraph aside for a float. `resume` takes the result."""
        outer = self._current, self.kind, self._is_inline
        self._current, self.kind, self._is_inline = None, kind, False
        return outer

    def resume(self, outer: tuple[Draft | None, Kind, bool]) -> None:
        self._current, self.kind, self._is_inline = outer
        self.write(" ", Place())

    def count(self, counter: str) -> str:
        self._counters[counter] += 1
        return str(self._counters[counter])

    def count_heading(self, level: int) -> str:
        """Such as "2.1", or in the appendix "B.1"."""
        names = [f"{self.zone == 'appendix'} heading {each}" for each in range(4)]
        self.count(names[level])
        for lower in names[level + 1 :]:
            self._counters[lower] = 0
        numbers = [self._counters[name] for name in names[: level + 1]]
        first, *rest = numbers if numbers[0] else numbers[1:]
        start = chr(ord("A") + (first - 1) % 26) if self.zone == "appendix" else str(first)
        return ".".join([start, *map(str, rest)])


@dataclasses.dataclass(frozen=True)
class Entry:
    text: str
    authors: str  # as a citation names them, such as "Lee et al."
    year: str
    place: Place


@dataclasses.dataclass
class Term:
    short: str
    long: str = ""
    plural: str = ""


class CrossReferences:
    """Citations, references to labels, and acronyms: text that is known only once all is read.

    Each method returns a mark to put in the text, which `resolved` replaces.
    """

    def __init__(self) -> None:
        self.labels: dict[str, tuple[str, str]] = {}  # such as ("Figure", "2")
        self.cited: dict[str, int] = {}  # each key in lower case, with its rank
        self.cited_in_main: set[str] = set()
        self.entries: dict[str, Entry] = {}
        self.terms: dict[str, Term] = {}
        self.is_complete = False  # true once every file of entries has been read
        self.broken: list[Passage] = []
        self.repeated_labels: list[Passage] = []
        self._used_terms: set[str] = set()
        self._pending: list[Callable[[], str]] = []
        self._texts: list[str] = []

    def define(self, label: str, target: tuple[str, str], place: Place) -> None:
        if label in self.labels:
            self.repeated_labels.append(Passage(f"\\label{{{label}}}", place))
        self.labels[label] = target

    def cite(self, command: str, keys: Sequence[str], before: str, place: Place) -> str:
        """A citation in brackets is left out, since every style prints it in another way."""
        for key in keys:
            self.cited.setdefault(key.lower(), len(self.cited) + 1)

        def text() -> str:
            is_checked = self.is_complete and command != "nocite"
            missing = [key for key in keys if is_checked and key.lower() not in self.entries]
            missing += [""] * (not keys)
            self.broken += [Passage(f"\\{command}{{{key}}}", place) for key in missing]
            if "year" in command or command in ("yrcite", "shortcite"):
                years = ", ".join(self._entry(key).year for key in keys)
                return years if command == "citeyear" or not years else f"({years})"
            if _NAMES_AUTHORS.fullmatch(command) or _NEEDS_NOUN.search(before[-12:]):
                return "; ".join(self._named(key, "author" not in command) for key in keys)
            return "\ue003"  # which takes the space before it along

        return self._mark(text)

    def refer(self, command: str, keys: Sequence[str], place: Place) -> str:
        def text(key: str) -> str:
            if key not in self.labels:
                self.broken.append(Passage(f"\\{command}{{{key}}}", place))
                return "??"
            name, number = self.labels[key]
            if command == "eqref" or (name == "Equation" and "cref" in command.lower()):
                number = f"({number})"
            is_named = command.lower() in ("cref", "autoref", "crefrange", "nameref")
            return f"{name} {number}".strip() if is_named else number

        return self._mark(lambda: (" to " if "range" in command else " and ").join(map(text, keys)))

    def term(self, command: str, key: str) -> str:
        asked = ACRONYM.fullmatch(command)
        assert asked
        form = (asked["form"] or asked["letter"] or "").lower()[:1]

        def text() -> str:
            term = self.terms.get(key, Term(key))
            is_plural = asked["plural"] or asked["p"]
            short = term.plural or f"{term.short}s" if is_plural else term.short
            long = f"{term.long}s" if is_plural else term.long
            is_full = form == "f" or (not form and key not in self._used_terms)
            self._used_terms |= {key} if is_full else set()
            shown = short
            if term.long and (is_full or form == "l"):
                shown = f"{long} ({short})" if is_full else long
            return shown[:1].upper() + shown[1:] if command[0].isupper() else shown

        return self._mark(text)

    def set_used(self, key: str | None, is_used: bool) -> None:
        """From here on, the term, or with None every term, counts as spelt out or not."""

        def change() -> str:
            keys = set(self.terms) if key is None else {key}
            self._used_terms = self._used_terms | keys if is_used else self._used_terms - keys
            return ""

        self._mark(change)

    def resolved(self, text: str) -> str:
        """Call it only when all labels, entries and terms are known."""
        self._texts += [pending() for pending in self._pending[len(self._texts) :]]
        for _ in range(2):  # one acronym may be spelt with another
            text = _MARK.sub(lambda mark: self._texts[int(mark[1])], text)
        return re.sub(" ?\\(\ue003([,;]? ?\ue003)*\\)| ?\ue003", "", " ".join(text.split()))

    def _mark(self, text: Callable[[], str]) -> str:
        self._pending.append(text)
        return f"\ue001{len(self._pending) - 1}\ue002"

    def _entry(self, key: str) -> Entry:
        return self.entries.get(key.lower(), Entry("", "", "", Place()))

    def _named(self, key: str, with_year: bool) -> str:
        entry = self._entry(key)
        if not entry.authors:
            return f"[{self.cited[key.lower()]}]"
        return f"{entry.authors} ({entry.year})" if with_year and entry.year else entry.authors
