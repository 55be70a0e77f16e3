"""A cell's text as a decision, a count, a rating or a paper's words. A fault raises ValueError."""

import html
import re

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "undefined", "-")
_ACCEPTED = re.compile(
    r"true|t|yes|y|1([.,]0+)?|oral|poster|spotlight|accept(ed)?(?![a-z])(?!.*(reject|\?)).*"
)
_REJECTED = re.compile(
    r"false|f|no|n|0([.,]0+)?|not accepted|invite to workshop.*"
    r"|reject(ed)?(?![a-z])(?!.*(accept|\?)).*"
)
# What became of a paper that has no label.
_NO_LABEL = {
    "withdrawn": re.compile(r".*\bwithdraw(n|al)?\b.*|deleted"),
    "desk-rejected": re.compile(r"desk.?reject.*|reject(ed)? \(desk.*"),
    "undecided": re.compile(
        r"awaiting decision|no decision|undecided|unspecified|pending|under review|submitted|draft"
        r"|no submission|not submitted|((major|minor) )?revision"
        r"|probably (accept|reject)|with the unknown .*"
    ),
}
_COUNT = re.compile(r"([1-9]\d{0,2}(?:[,\s'’]\d{3}){1,3}|\d{1,12})(?:[.,](\d+))?")
_RATING = re.compile(
    r"([-+−]?\d{1,3}(?:[.,]\d+)?(?:e[-+]?0?\d)?)(?:\s*:\s*[a-z].*)?"
)  # also "6: weak accept"
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PLACEHOLDER = re.compile(
    r"\W*(no abstract( is)?( available| provided| found)?|abstract (is )?(not |un)available"
    r"|not available|no title( available)?|untitled|tb[ad])\W*",
    re.IGNORECASE,
)
_BLOCKS = "p|div|sec|title|abstract|abstracttext|h[1-6]|li|ul|ol|list|list-item"
_INLINE = "i|b|u|em|strong|sub|sup|inf|italic|bold|sc|scp|span|tt|inline-formula|tex-math"
_TAG = re.compile(
    rf"</?((?:jats|mml|ns\d):[\w-]+|{_BLOCKS}|{_INLINE}|br)(\s[^<>=]{{0,50}}=[^<>]{{0,300}})?\s?/?>",
    re.I,
)
_HEADING = re.compile(r"^\s*<(jats:title|title|h\d)>\s*(abstract|summary)\W*</\1>", re.IGNORECASE)


class Number(str):
    """A cell that its file stores as a number, so that a dot in it is a decimal point."""


def decision(word: str) -> tuple[bool | None, str]:
    """The label, and what became of a paper that has none."""
    word = " ".join(word.lower().split())
    for status, pattern in _NO_LABEL.items():
        if pattern.fullmatch(word.replace("_", " ")):
            return None, status
    if word in MISSING:
        return None, "undecided"
    if not (_ACCEPTED.fullmatch(word) or _REJECTED.fullmatch(word)):
        raise ValueError("write accept, reject or withdrawn, or leave it empty")
    return bool(_ACCEPTED.fullmatch(word)), ""


def count(word: str) -> float | None:
    """An integer if it is whole. Some databases share a citation among authors or fields."""
    if word.lower() in MISSING:
        return None
    if re.fullmatch(r"\d(\.\d+)?[eE][-+]?0?\d", word):
        value = float(word)
    elif re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", word) and not isinstance(word, Number):
        raise ValueError("the dot could mark thousands or decimals; write it as 1200 or as 1.2")
    elif match := _COUNT.fullmatch(word):
        value = float(re.sub(r"\D", "", match[1]) + f".{match[2] or 0}")
    else:
        raise ValueError("write a number that is zero or more, such as 1234")
    return int(value) if value.is_integer() else value


def rating(word: str) -> float | None:
    if word.lower() in MISSING:
        return None
    if not (match := _RATING.fullmatch(word.lower())):
        raise ValueError("write the mean review score, such as 5.25")
    return float(match[1].replace(",", ".").replace("−", "-"))


def split(word: str) -> str | None:
    if word.lower() not in (*MISSING, *_SPLIT_NAMES):
        raise ValueError("write train, validation or test")
    return _SPLIT_NAMES.get(word.lower())


def group(name: str) -> str:
    """A cohort's or a group's name. A spreadsheet may save the year 2020 as 2020.0."""
    return "" if name.lower() in MISSING else re.sub(r"(?<=\d)\.0$", "", " ".join(name.split()))


def class_name(word: str) -> str:
    """Among classes, "none" is as good a name as any."""
    if len(word) > 200:
        raise ValueError("write the name of a class, in at most 200 characters")
    return word if word.lower() == "none" else group(word)


def prose(text: str) -> str:
    """Without the HTML or JATS tags of a literature database, and empty if it is a placeholder."""
    # Only a tag that is also closed is markup, so that "a <b and c> d" stays as it is.
    closed = {name.lower() for name in re.findall(r"</([\w:-]+)>", text)} | {"br"}

    def replaced(tag: re.Match[str]) -> str:
        name = tag[1].lower()
        if name not in closed and ":" not in name:
            return tag[0]
        return " " if re.fullmatch(f"(jats:)?({_BLOCKS}|br|break)", name) else ""

    if "<" in text and (bare := _TAG.sub(replaced, _HEADING.sub("", text))) != text:
        text = re.sub(r"[ \t]+", " ", bare).strip()
    text = re.sub(r"&(#x?[\da-fA-F]{1,6}|\w{2,8});", lambda entity: html.unescape(entity[0]), text)
    text = text.replace("\xa0", " ").strip()
    return (
        "" if len(text) < 50 and (text.lower() in MISSING or _PLACEHOLDER.fullmatch(text)) else text
    )
