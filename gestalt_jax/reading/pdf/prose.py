"""Lines as running text: headings, paragraphs, hyphens and accents."""

import dataclasses
import itertools
import re
import statistics
import unicodedata
from collections.abc import Sequence

from gestalt_jax.reading.pdf.lines import Line
from gestalt_jax.reading.wording import NUMBERED_HEADING, is_prose

_ACCENTS = dict(
    zip(
        "´`¨ˆ˜¸˚ˇ¯˘˙˝",
        "\u0301\u0300\u0308\u0302\u0303\u0327\u030a\u030c\u0304\u0306\u0307\u030b",
        strict=True,
    )
)
# TeX draws an accent as a glyph of its own before the letter, or for a cedilla sometimes after it.
_LOOSE_ACCENT = re.compile(r"([´¨ˆ˜¸˚ˇ¯˘˙˝]|(?<=\w)`) ?([A-Za-zı])")
_NOT_FIRST_SYLLABLES = frozenset(
    """long short high low well self real large small fine cross multi semi state zero few two one
    three first second open black end task data model domain graph context human time world worst
    half full""".split()  # noqa: SIM905
)
_ENDINGS = re.compile(
    r"(ers?|est|ing|ings|ed|ly|ness|ity|ities|s|al|ple|ples|i\w+|pl\w+|li\w+|l?ers?|"
    r"tudes?|ments?|bases?|sets?|wise|wide|less|ways?|ary|ure|ish|ens?|age)"
)


@dataclasses.dataclass(frozen=True)
class Typography:
    """What the paper's ordinary text is like."""

    size: float
    pitch: float  # from one baseline to the next
    font: str
    words: frozenset[str]  # in lower case, from within lines, where no hyphen is a line break

    @classmethod
    def of(cls, pages: Sequence[Sequence[Line]]) -> "Typography":
        every = [line for page in pages for line in page]
        # The first pages, since references and appendices may outweigh the text in other type.
        early = [line for page in pages[:6] for line in page if is_prose(line.text)] or every
        size = statistics.median(line.size for line in early)
        plain = [line for line in early if abs(line.size - size) < 0.04 * size]
        steps = [b.baseline - a.baseline for a, b in itertools.pairwise(plain)]
        pitch = statistics.median(
            [step for step in steps if size < step < 3 * size] or [1.2 * size]
        )
        inner = " ".join(
            line.text.partition(" ")[2].removesuffix("-") + "_" * line.text.endswith("-")
            for line in every
        )
        words = frozenset(re.findall(r"\w+(?:-\w+)*", inner.lower()))
        return cls(size, pitch, statistics.mode(line.font for line in plain or early), words)

    def is_heading(self, line: Line) -> bool:
        stands_out = line.size > 1.07 * self.size or (line.bold and not line.text.endswith("-"))
        short = len(line.text) < 60 and line.text[:1].isupper() and not is_prose(line.text)
        return (stands_out and short) or bool(NUMBERED_HEADING.match(line.text))


def paragraphs(lines: Sequence[Line], usual: Typography) -> list[list[Line]]:
    blocks = [[line] for line in lines[:1]]
    for before, line in itertools.pairwise(lines):
        gap = line.baseline - before.baseline > 1.4 * usual.pitch
        same_column = abs(line.left - before.left) < 4 * usual.size
        set_off = gap or (same_column and before.right < line.right - usual.size)
        if (
            usual.is_heading(line)
            or usual.is_heading(before)
            or (before.text.endswith(".") and set_off)
        ):
            blocks.append([])
        blocks[-1].append(line)
    return blocks


def flow(lines: Sequence[Line], usual: Typography) -> str:
    """Joins lines, and mends the words that were broken at their ends."""
    text = ""
    for line in lines:
        head = re.search(r"(\w+)-$", text[-40:]) if text.endswith("-") else None
        if head and (tail := re.match(r"\w+", line.text)):
            # TeX breaks a word that has hyphens only at those hyphens.
            chained = "-" in (text[: -len(head[0])][-1:], line.text[tail.end() :][:1])
            kept = chained or _is_compound(head[1], tail[0], usual.words)
            text = (text if kept else text[:-1]) + line.text
        else:
            has_dash = text.endswith(("—", "–")) and text[-2:-1].strip()
            text += line.text if has_dash else f" {line.text}"
    return (text if text.isascii() and "`" not in text else _with_accents_joined(text)).strip()


def _with_accents_joined(text: str) -> str:
    text = re.sub(r"([cCsS])¸", "\\1\u0327", text)
    text = _LOOSE_ACCENT.sub(lambda found: found[2].replace("ı", "i") + _ACCENTS[found[1]], text)
    # NFKC would turn an accent that is left over into a space and a combining mark.
    pieces = re.split(f"([{''.join(_ACCENTS)}])", text)
    return "".join(p if p in _ACCENTS else unicodedata.normalize("NFKC", p) for p in pieces)


def _is_compound(head: str, tail: str, words: frozenset[str]) -> bool:
    """Whether a hyphen at a line's end belongs to the word. The paper's own spelling decides."""
    if f"{head}-{tail}".lower() in words:
        return True
    if (head + tail).lower() in words:
        return False
    if not (head + tail).isupper() and (not tail.islower() or not head[-1].islower()):
        return True  # as in non-Gaussian, GPT-based and 3-way
    head, tail = head.lower(), tail.lower()
    if _ENDINGS.fullmatch(tail) or len(tail) < 3:
        return False
    if len(head) > 6 and head.endswith("ly") and tail.endswith("ed"):
        return True  # as in automatically-detected
    return head in _NOT_FIRST_SYLLABLES or (min(len(head), len(tail)) > 4 and {head, tail} <= words)
