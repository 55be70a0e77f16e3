"""What a piece of a paper is, as far as its text alone tells: prose, a heading, a caption."""

import datetime
import functools
import re
from collections.abc import Iterable

from gestalt_jax.function_words import FUNCTION_WORDS

NUMBERED_HEADING = re.compile(r"(\d{1,2}(\.\d{1,2})*\.?|[IVX]+\.) +[A-Z][^.]{2,60}$")
CAPTION = re.compile(
    r"(?i:(fig(?:ure)?|table)\.? ?)((?:[A-H]\.?|\d{1,2}\.)?\d{1,2}|[IVX]{1,5})"
    r"(?:\s*[:.|](?!\d)|$| [A-Z–—])"
)
STATEMENT = re.compile(
    r"(T ?(?i:heorem)|L ?(?i:emma)|P ?(?i:roposition)|C ?(?i:orollary))"
    r" (\d+(?:\.\d+)*)(\s*[.:(\[]|$| [A-Z])"
)
ALGORITHM = re.compile(r"A ?(?i:lgorithm) (\d+)(\s*:|$|\.? [A-Z(])")
YEAR = re.compile(r"(?<![\d/.–-])(?:19|20)\d\d(?![\d–-]|\.\d)")
_REFERENCES = re.compile(
    r"(notesand|bibliographic(al)?|cited|listof)?(references?|bibliography)(andnotes|cited|list)?"
    r"|(literature|works)cited|citedliterature"
    # A template that is set to another language prints this heading in it, over an English paper.
    r"|références|bibliographie|literatur(verzeichnis)?|refer[eê]ncias|bibliograf[ií]a"
)
_CITATION = re.compile(
    r" ?\([^()]{0,400}\b(19|20)\d\d[a-z]?\b[^()]{0,100}\)| ?\[\d[\d,;\s–-]*\]"
    r"|\b[A-Z][\w'-]+ (et al\.?|(&|and) [A-Z][\w'-]+(?=,? \(?(19|20)\d\d))"
)
_HEADING_NUMBER = re.compile(
    r"(\d{1,2}(?:\.\d{1,2})*|[A-Z](?:\.\d{1,2})+|[IVX]{1,4}(?=\.)|[A-Z](?=\.? +[A-Z]))"
    r"(?:\.? +|\.(?=[A-Z])|(?<=\d)(?=[A-Z]{4}))(?=\S)"
)
_NOT_LETTERS = re.compile(r"^[IVX]+\.|[\W\d_]+")
_NOT_ASCII_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
_APPENDIX = re.compile(
    r"(technical|online)?(appendi(x|ces)|supplement(ary|al)(material|information))"
)


@functools.lru_cache(4096)  # several rules ask about each line
def is_prose(text: str) -> bool:
    """Names, addresses and headings have many capitals, and sentences have few."""
    words = re.findall(r"[^\W\d_]{2,}", text)
    plain = [word for word in words if word.islower()]
    has_grammar = any(word in FUNCTION_WORDS for word in plain) or len(plain) > 5
    return len(plain) >= max(4, 0.5 * len(words)) and has_grammar and "@" not in text


@functools.lru_cache(512)  # several checks ask about each paragraph
def without_citations(text: str) -> str:
    may_cite = "19" in text or "20" in text or "[" in text or " et al" in text
    return _CITATION.sub("", text) if may_cite else text


def words(text: str) -> list[str]:
    """In lower case, and without citations, numbers and the single letters of formulas."""
    return re.findall(r"[a-z]{2,}", without_citations(text).lower())


def years(entries: Iterable[str]) -> list[int]:
    """The year of each reference that has one."""
    latest = datetime.date.today().year + 1
    found = [[int(year) for year in YEAR.findall(text) if int(year) <= latest] for text in entries]
    return [each[-1] if each[-1] == max(each) else each[0] for each in found if each]


def is_capitals(text: str) -> bool:
    """Apart from a few letters, as in "MIN-p SAMPLING FOR LLMs"."""
    return sum(map(str.isupper, text)) > 4 * sum(map(str.islower, text))


def ends_sentence(text: str) -> bool:
    has_stop = re.search(r"[.?!][)\]\"”’]*\d{0,2}$", text)
    return bool(has_stop) and not text.endswith((" al.", "e.g.", "i.e."))


def only_letters(text: str) -> str:
    """In lower case, so that spaced or small capitals, numbers and ornaments do not matter."""
    if text.isascii() and text[:1] not in "IVX":  # the usual case, in a fifth of the time
        return text.encode().translate(None, _NOT_ASCII_LETTERS).decode().lower()
    return _NOT_LETTERS.sub("", text).lower()


def is_references_heading(text: str) -> bool:
    is_word = len(text) < 60 and _REFERENCES.fullmatch(only_letters(text))
    return bool(is_word) and not text.islower() and not text[-1].isdigit()


def is_appendix_heading(text: str) -> bool:
    return bool(_APPENDIX.match(only_letters(split_heading(text)[1])))


def looks_like_heading(text: str) -> bool:
    """For formats that do not mark their headings."""
    is_short = len(text.split()) <= 6 and text[:1].isupper() and text[-1] not in ".,;?!"
    return is_short or bool(NUMBERED_HEADING.match(text))


def split_heading(text: str) -> tuple[str, str]:
    """Its number, such as "3.1", "IV" or "B", and the rest."""
    found = _HEADING_NUMBER.match(text)
    return (found[1], text[found.end() :]) if found else ("", text)


def caption_label(text: str) -> tuple[str, str] | None:
    """What a caption is of, and its number. None for any other text."""
    if found := CAPTION.match(text):
        return "figure" if found[1][0] in "Ff" else "table", found[2]
    found = ALGORITHM.match(text)
    return found and ("algorithm", found[1])
