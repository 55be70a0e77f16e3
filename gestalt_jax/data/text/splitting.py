"""A paper's text as sentences of words, each with its role, up to the cut-off."""

import dataclasses
import enum
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gestalt_jax.data.examples import Example, array_text, text_array
from gestalt_jax.errors import Unreadable
from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.paper import Paper
from gestalt_jax.workers import map_on_all_cores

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
# A longer "sentence" is a table or a broken parse. It goes on as a new one, and no word is lost.
MAX_SENTENCE_WORDS = 1000
_HEADING = re.compile(r"^[ \t]*(\d{1,2}(?:\.\d{1,2})*\.?[ \t]+[A-Z][^\n.,]{2,60})$", re.MULTILINE)
_ENDLESS_WORD = re.compile(r"(\S{200})(?=\S)")  # spaCy's time is quadratic in a word's length


class Role(enum.IntEnum):
    TITLE = 0
    ABSTRACT = 1
    BODY_TEXT = 2


@dataclasses.dataclass(frozen=True)
class Cutoff:
    unit: str  # "characters" or "sentences"
    limit: int


@dataclasses.dataclass(frozen=True)
class SentencePreprocessor:
    """Gives `words` (UTF-8, one word a line), and each sentence's `lengths` and `roles`."""

    cutoff: Cutoff

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        read = functools.partial(_example, cutoff=self.cutoff)
        # A few papers take less time than starting the workers does.
        return list(map(read, papers)) if len(papers) <= 16 else map_on_all_cores(read, papers)


@dataclasses.dataclass(frozen=True)
class PlainPreprocessor:
    """Gives `text` (UTF-8, one paragraph a line), and each paragraph's `roles`."""

    max_characters: int

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        return [self._example(paper) for paper in papers]

    def _example(self, paper: Paper) -> Example | Unreadable:
        if not paper.has_text:
            return Unreadable(paper.id, "no text")
        roles, texts = zip(*paragraphs(paper, self.max_characters), strict=True)
        return {"text": text_array("\n".join(texts)), "roles": np.array(roles, np.int8)}


def words(example: Example) -> list[str]:
    """The words as written, each with the space that followed it."""
    return array_text(example["words"]).split("\n")


def tokens(example: Example) -> list[str]:
    return array_text(example["words"]).lower().replace(" ", "").split("\n")


def sentences(paper: Paper, cutoff: Cutoff) -> Iterator[tuple[Role, list[str]]]:
    by_characters = cutoff.unit == "characters"
    found = (
        (role, sentence)
        for role, text in paragraphs(paper, cutoff.limit if by_characters else None)
        for sentence in _split(text)
    )
    return itertools.islice(found, None if by_characters else cutoff.limit)


def paragraphs(paper: Paper, max_characters: int | None) -> Iterator[tuple[Role, str]]:
    """Headings and paragraphs with their white space tidied. The title counts towards the limit."""
    left = max_characters
    for role, text in zip(Role, (paper.title, paper.abstract, paper.body), strict=True):
        if role == Role.BODY_TEXT:
            text = _HEADING.sub(r"\n\1\n", text)
        for block in re.split(r"\n\s*\n", text):
            if paragraph := " ".join(block.split())[:left].rstrip():
                yield role, paragraph
                if left is not None and (left := left - len(paragraph)) <= 0:
                    return


def opening(paper: Paper, characters: int = 2000) -> str:
    """The start of the paper's text. The default length is enough to recognise a duplicate."""
    return " ".join(paragraph for _, paragraph in paragraphs(paper, characters))


def _example(paper: Paper, cutoff: Cutoff) -> Example | Unreadable:
    found = list(sentences(paper, cutoff))
    if not found:
        return Unreadable(paper.id, "no text")
    return {
        "words": text_array("\n".join(word for _, sentence in found for word in sentence)),
        "lengths": np.array([len(sentence) for _, sentence in found], np.int32),
        "roles": np.array([role for role, _ in found], np.int8),
    }


def _split(text: str) -> Iterator[list[str]]:
    for written in split_sentences(_ENDLESS_WORD.sub(r"\1 ", text)):
        sentence = [token.text_with_ws for token in _tokenizer()(written)]
        for start in range(0, len(sentence), MAX_SENTENCE_WORDS):
            yield sentence[start : start + MAX_SENTENCE_WORDS]


@functools.cache
def _tokenizer() -> Any:
    import spacy

    language = spacy.blank("en")
    for abbreviation in ABBREVIATIONS:
        for form in (abbreviation, abbreviation.capitalize(), abbreviation.upper()):
            language.tokenizer.add_special_case(form, [{"ORTH": form}])
    return language.tokenizer


def split_sentences(text: str) -> list[str]:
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
