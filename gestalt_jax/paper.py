"""The one record that every source becomes."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

SPLITS = ("train", "validation", "test")
LEAST_WORDS = 1000  # of prose, for a text to count as a whole paper
_LABELS = ("accepted", "citations", "split", "rating")
# What a table can have a column for.
FIELDS = ("id", "title", "abstract", "body", "pdf", *_LABELS, "file", "label")


@dataclass(frozen=True)
class Paper:
    """A paper and what became of it. Any part but the id may be missing.

    In `body`, a blank line ends a heading or a paragraph. `pdf` is the path of a file, and so is
    `file`, which may be of any format that can be read, or a LaTeX project's folder.
    """

    id: str
    title: str = ""
    abstract: str = ""
    body: str = ""
    pdf: str = ""
    accepted: bool | None = None
    citations: float | None = None  # an integer, unless a database has given fractional counts
    rating: float | None = None  # the mean review score
    cohort: str = ""  # the year or venue within which its labels can be compared
    file: str = field(default="", compare=False)
    weight: float | None = None  # how many papers it stands for, if a sample is not representative
    class_name: str = ""  # its label for the task `classes`, such as "oral"
    version: str = ""  # of its file, where the source tells: "submitted" or "latest"
    labels: Mapping[str, float] = field(
        default_factory=dict, hash=False
    )  # of other tasks, by column

    def __post_init__(self) -> None:
        # JSON and PDFs can hold lone surrogates, which nothing downstream can encode.
        for part in ("id", "title", "abstract", "body", "cohort", "class_name", "version"):
            text = getattr(self, part)
            clean = "" if text is None else str(text).encode(errors="replace").decode()
            object.__setattr__(self, part, clean)
        object.__setattr__(self, "file", str(self.file or ""))
        is_pdf = self.file.lower().endswith(".pdf")
        object.__setattr__(self, "pdf", str(self.pdf or "") or self.file * is_pdf)

    @property
    def source(self) -> str:
        """The file that its text and structure can be read from, or ""."""
        return self.file or self.pdf

    @property
    def has_text(self) -> bool:
        return any(part.strip() for part in (self.title, self.abstract, self.body))


def stable_fraction(key: str) -> float:
    """A number in [0, 1) that depends on `key` alone, on any machine."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48


def stable_split(key: str, held_out: float) -> str:
    """Sends a share `held_out` of all keys to validation, and as many to test."""
    fraction = stable_fraction(key)
    return "test" if fraction < held_out else "validation" if fraction < 2 * held_out else "train"
