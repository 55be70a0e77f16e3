"""Three views of a text as hashed n-grams. Stored runs depend on these exact hashes."""

import dataclasses
import functools
import re
import struct
import zlib
from collections.abc import Callable, Sequence

import numpy as np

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
