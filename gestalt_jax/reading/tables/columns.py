"""Which of a table's columns holds which part of a paper."""

import dataclasses
import difflib
import functools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from gestalt_jax.errors import UserError
from gestalt_jax.paper import FIELDS
from gestalt_jax.terminal import printable

TEXT_COLUMNS = ("title", "abstract", "body")
COLUMNS = tuple(field for field in FIELDS if field not in ("rating", "label"))  # read on request
CONTENT = (*TEXT_COLUMNS, "pdf", "file")
# What submission systems, reference managers and literature databases call each field, in order
# of preference. Letter case, spaces and punctuation do not count.
_OTHER_NAMES = {
    "id": "paper id, submission id, pid, #, number, paper number, submission number, eid, pmid",
    "title": "paper title, submission title, document title, article title, item title, ti",
    "abstract": "abstract note, paper abstract, abstract text, ab, summary",
    "body": "full text",
    "pdf": "pdf path, pdf file",
    "accepted": "decision, final decision, acceptance status, status",
    "citations": "cited by, citation count, article citation count, cited by count, cites, "
    "times cited all databases, times cited wos core, times cited, tc",
    "rating": "average rating, mean rating, avg rating, average score, mean score",
    "split": "",
    "file": "",
    "label": "",
}
SEPARATORS = ",\t;|"


@dataclasses.dataclass(frozen=True)
class TableLayout:
    """What a user has said about a table."""

    columns: Mapping[str, str] = dataclasses.field(default_factory=dict)  # by field
    encoding: str = ""
    pdfs: str = ""  # a folder of PDFs that are named by their papers' ids
    # A run's `data.columns`, used where a table has them.
    usual_columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    raw: bool = False  # only the plain column names, and the text exactly as it stands

    def __post_init__(self) -> None:
        if unknown := set(self.columns) - set(FIELDS):
            raise UserError(f"there is no field '{min(unknown)}'; choose {', '.join(FIELDS)}")

    def resolve(self, header: Iterable[str]) -> dict[str, str]:
        """For each field that the header has, its column's `key`."""
        keys = [key(name) for name in header]
        by_spelling = {_spelling(each): each for each in reversed(keys) if each}
        found = {f: key(name) for f, name in self.columns.items() if key(name) in keys}
        for field in (each for each in FIELDS if each not in self.columns):
            names = [self.usual_columns.get(field, ""), field]
            if field == "accepted" and "pid" in keys:
                names.append("status")  # HotCRP's is fixed, while a chair can rename decisions
            names += _OTHER_NAMES[field].split(",")
            candidates = [field] if self.raw else [by_spelling.get(_spelling(n)) for n in names]
            free = (each for each in candidates if each and each not in found.values())
            if column := next((each for each in free if each in keys), None):
                found[field] = column
        return {field: found[field] for field in FIELDS if field in found}

    def header_at(self, candidates: Sequence[Sequence[str]]) -> int | None:
        """The first row that names a paper's content and another field, or else comes closest."""
        named = [self.resolve(cells) for cells in candidates]
        ranks = [(any(f in CONTENT for f in each), min(len(each), 2)) for each in named]
        if not any(named):
            return None
        first, best = list(map(bool, named)).index(True), ranks.index(max(ranks))
        # Under a row of names, a cell that happens to say "abstract" makes no header of its row.
        is_under = sum(map(bool, candidates[first])) >= len(candidates[best]) > 1
        return first if is_under and len(named[best]) == 1 else best

    def repeated(self, header: Sequence[str]) -> str:
        """A message if a column that is read appears twice."""
        keys = list(map(key, header))
        twice = (each for each in self.resolve(header).values() if keys.count(each) > 1)
        return next((f"'{each}' appears twice" for each in twice), "")


def key(name: str) -> str:
    """A column's name as `Row.cells` has it."""
    return " ".join(name.lower().split())


@functools.lru_cache(256)
def _spelling(name: str) -> str:
    """Separators stay, so that the line "a,b" is not the name AB."""
    return re.sub(r", |[^\w#,;|\t]|_", "", name.lower())


def require(name: str, header: Collection[str], table: object) -> None:
    if key(name) not in map(key, header):
        close = difflib.get_close_matches(name, header, n=1)
        hint = f"did you mean '{close[0]}'?" if close else f"it has {listed(header)}"
        raise UserError(f"{table} has no column '{name}'; {hint}")


def listed(names: Iterable[str]) -> str:
    shown = [printable(" ".join(name.split()))[:40] for name in names]
    return ", ".join(shown[:30]) + (f" and {len(shown) - 30:,} more" if shown[30:] else "")


def no_header(table: object) -> UserError:
    return UserError(
        f"{table} has no header that names any of {', '.join(COLUMNS)}; add one, or name its "
        "columns with --column title=NAME (in training, --config.data.columns.title=NAME)"
    )
