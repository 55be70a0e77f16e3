"""The ways of cutting a text into n-grams. Stored runs depend on these exact terms and hashes."""

import dataclasses
import functools
import re
import struct
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gestalt_jax.data.examples import Example, array_text
from gestalt_jax.data.text.splitting import Role
from gestalt_jax.function_words import FUNCTION_WORDS

_TOKEN = re.compile(r"\w+|[^\w\s]")
_ENDING = re.compile(r"(ing|ed|ly|ion|s|al|ive|ity)$")
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing


@dataclasses.dataclass(frozen=True)
class NgramView:
    units: Callable[[str], Sequence[int] | np.ndarray]
    longest: int  # n-gram

    def hashes(self, text: str) -> np.ndarray:
        """32 bits for each n-gram: those of one unit in the text's order, then the longer ones."""
        units = np.asarray(self.units(text), np.uint64)
        found = [(units + np.uint64(1)) * _MIXER]
        for length in range(1, self.longest):
            found.append(((found[-1][:-1] >> np.uint64(17)) ^ found[0][length:]) * _MIXER)
        return (np.concatenate(found) >> np.uint64(32)).astype(np.uint32)


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def shape(token: str) -> str:
    """Hides the topic and keeps the grammar: "We train LLMs quickly" becomes "We _ AA _ly"."""
    if token.lower() in FUNCTION_WORDS or not token[0].isalnum():
        return token
    if token[0].isdigit():
        return "0"
    if any(map(str.isupper, token)):
        return "AA" if any(map(str.isupper, token[1:])) else "Aa"
    ending = _ENDING.search(token[-4:])
    return f"_{ending[0] if ending else ''}"


@functools.lru_cache(1 << 16)
def _token_codes(token: str) -> bytes:
    return struct.pack("<2I", zlib.crc32(token.encode()), zlib.crc32(shape(token).encode()))


@functools.lru_cache(1 << 17)
def _word_codes(word: str) -> bytes:
    """A word is what stands between spaces. Most recur, so few have to be cut into tokens."""
    return b"".join(map(_token_codes, tokens(word)))


@functools.lru_cache(256)  # two views and a warning ask about each text of a block
def codes(text: str) -> np.ndarray:
    """uint32 [tokens, 2]: the checksum of each token, and that of its shape."""
    return np.frombuffer(b"".join(map(_word_codes, text.split())), "<u4").reshape(-1, 2)


VIEWS = {
    "words": NgramView(lambda text: codes(text)[:, 0], 2),
    "shapes": NgramView(lambda text: codes(text)[:, 1], 3),
    "characters": NgramView(lambda text: np.frombuffer(text.encode("utf-32-le"), np.uint32), 2),
}


@dataclasses.dataclass(frozen=True)
class TermView:
    part: Callable[[Example], str]
    options: dict[str, Any]  # of scikit-learn's vectorizer
    weight: float  # its TF-IDF vector is scaled to this length, to balance it with other views


def text(example: Example) -> str:
    return array_text(example["text"])


def _title(example: Example) -> str:
    return " ".join(text(example).split("\n")[: sum(example["roles"] == Role.TITLE)])


def _lengths(example: Example) -> str:
    """The lengths of title and text as terms: one for each threshold that the length exceeds.

    The thresholds are 20% apart. Unlike a raw number, an extreme length has a bounded effect.
    """
    parts = {"title": _title(example), "text": text(example)}
    steps = [round(1.2**power) for power in range(15, 56)]
    return " ".join(f"{name}_{n}" for name, part in parts.items() for n in steps if len(part) > n)


_PAIRS = {"ngram_range": (1, 2)}
PLAIN = {"words": TermView(text, _PAIRS, 1.0)}
STYLE = {
    "words": TermView(text, _PAIRS, 0.6),
    "as_written": TermView(
        text, {**_PAIRS, "lowercase": False, "token_pattern": r"\w+|[^\w\s]"}, 0.6
    ),
    "letters": TermView(text, {"analyzer": "char", "ngram_range": (4, 4), "lowercase": False}, 0.5),
    "title": TermView(_title, _PAIRS, 0.3),
    "lengths": TermView(_lengths, {}, 0.3),
}
