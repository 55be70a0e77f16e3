"""Typeset lines as running text: the words that TeX broke, and the accents that it drew apart."""

import re
import unicodedata
from collections.abc import Iterable

_ACCENTS = dict(
    zip(
        "´`¨ˆ˜¸˚ˇ¯˘˙˝",
        "\u0301\u0300\u0308\u0302\u0303\u0327\u030a\u030c\u0304\u0306\u0307\u030b",
        strict=True,
    )
)
# TeX draws an accent as a glyph of its own before the letter, or for a cedilla sometimes after it.
_LOOSE_ACCENT = re.compile(r"([´¨ˆ˜¸˚ˇ¯˘˙˝`])(?<!(?<!\w)`) ?([A-Za-zı])")
_HEAD = re.compile(r"\b(\w++)-$")
_NOT_FIRST_SYLLABLES = frozenset(
    """long short high low well self real large small fine cross multi semi state zero few two one
    three first second open black end task data model domain graph context human time world worst
    half full""".split()  # noqa: SIM905
)
_ENDINGS = re.compile(
    r"(ers?|est|ing|ings|ed|ly|ness|ity|ities|s|al|ple|ples|i\w+|pl\w+|li\w+|l?ers?|"
    r"tudes?|ments?|bases?|sets?|wise|wide|less|ways?|ary|ure|ish|ens?|age)"
)


def spellings(lines: Iterable[str]) -> frozenset[str]:
    """The words in lower case, from within lines, where no hyphen is a line break."""
    inner = " ".join(
        line.partition(" ")[2].removesuffix("-") + "_" * line.endswith("-") for line in lines
    )
    return frozenset(re.findall(r"\w+(?:-\w+)*", inner.lower()))


def joined(lines: Iterable[str], words: frozenset[str]) -> str:
    """`words` are the paper's own `spellings`."""
    text = ""
    for line in lines:
        head = _HEAD.search(text[-40:]) if text.endswith("-") else None
        if head and (tail := re.match(r"\w+", line)):
            # TeX breaks a word that has hyphens only at those hyphens.
            chained = "-" in (text[: -len(head[0])][-1:], line[tail.end() :][:1])
            kept = chained or _is_compound(head[1], tail[0], words)
            text = (text if kept else text[:-1]) + line
        else:
            has_dash = text.endswith(("—", "–")) and text[-2:-1].strip()
            text += line if has_dash else f" {line}"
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
