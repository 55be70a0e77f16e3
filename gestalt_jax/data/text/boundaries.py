"""Where sentences end, in scholarly English."""

import itertools
import re

from gestalt_jax.function_words import FUNCTION_WORDS

# These never end a sentence.
ABBREVIATIONS = (
    *("al.", "fig.", "figs.", "eq.", "eqs.", "eqn.", "sec.", "sect.", "tab.", "ref.", "refs."),
    *("thm.", "alg.", "def.", "prop.", "cf.", "vs.", "resp.", "approx.", "pp.", "vol.", "viz."),
    *("e.g.", "i.e.", "w.r.t.", "i.i.d.", "s.t."),
)
_TITLES = ("dr.", "mr.", "mrs.", "ms.", "prof.", "st.", "mt.", "suppl.", "supp.", "ch.", "chap.")
_BEFORE_NUMBERS = ("no.", "nos.", "ca.", "p.", "app.", "lem.", "cor.", "ex.", "exp.", "v.")
# A stop, then any closing marks and a citation such as [5, 6], then white space.
_STOP = re.compile(r"[.?!…][)\]}\"'”’*_$]{0,4}(?:\[\d[\d,\s–-]{0,30}\])?\s+(?=\S)|[。？！](?=.)")
_ASIDE = re.compile(r"\((?<=[^.?!\s]\s\()[^()]{1,200}\)")  # brackets that open within a sentence
_INITIALS = re.compile(r"([^\W\d_]\.-?)+")
_ENUMERATOR = re.compile(r"(\d{1,2}\.)+")


def split(text: str) -> list[str]:
    """The sentences, each with the white space that follows it, so that they join up to `text`."""
    asides = {place for aside in _ASIDE.finditer(text) for place in range(*aside.span())}
    has_capitals, starts = text != text.lower(), [0]
    for stop in _STOP.finditer(text):
        before = text[max(starts[-1], stop.start() - 40) : stop.start() + 1].split()
        following = text[stop.end() : stop.end() + 40].split(maxsplit=1)[:1] or [""]
        if stop.end() not in asides and _ends_sentence(before, following[0], has_capitals):
            starts.append(stop.end())
    return [text[start:end] for start, end in itertools.pairwise([*starts, len(text)]) if text]


def _ends_sentence(before: list[str], following: str, has_capitals: bool) -> bool:
    last = before[-1].lstrip("([\"'“‘")
    # A name such as iPhone or mRNA can open a sentence with a small letter.
    if has_capitals and following[:1].islower() and following.islower():
        return False
    if last.lower() in ABBREVIATIONS or last.lower() in _TITLES:
        return False
    if last.lower() in _BEFORE_NUMBERS and following[:1].isdigit():
        return False
    if _INITIALS.fullmatch(last):  # "J. Smith" goes on, and "in Appendix B. It" does not
        return following.lower().rstrip(",") in FUNCTION_WORDS
    return not (len(before) == 1 and _ENUMERATOR.fullmatch(last))
