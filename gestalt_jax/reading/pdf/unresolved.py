"""References and citations that the typesetter could not resolve, as it prints them."""

import re
from collections.abc import Iterator, Sequence

from gestalt_jax.reading.document import Passage, Place
from gestalt_jax.reading.pdf.lines import Line
from gestalt_jax.reading.pdf.words import TYPEWRITER, Words

_MARK = re.compile(
    r"(?<![\w?])\?\?(?![a-z]{2}|[A-Z\d?])|\( ?\?[ ,;?]*\)|\(author\?\)|\?@[a-z]+-[\w-]+"
    r"|(?<=\d{4}; )\?(?=[;)])|(?<=\()\?(?=; ?[A-Z])"
    # natbib sorts the numbers, and leaves out the comma before a missing one.
    r"|\[[\d ,;–-]*\?[\d ,;?–-]*(\]|$)|^[\d ,;?–-]*\d[\d ,;–-]*\?[\d ,;?–-]*\]"
    # A question mark that ends a question has no space before it, or a capital after it.
    r"|(?<=[A-Za-z][a-z] )(?<!symbol )(?<!token )(?<!mark )"
    r"\?(?=[,.;]| [a-z\]])(?! (operator|symbol|mark|token|character))"
    r"|(?<=[a-z]\. )\?(?= [a-z]{2})"
)
_KEY = re.compile(r"DBLP:[\w/-]+|[A-Za-z][A-Za-z_:-]{1,40}(?:19|20)\d\d[\w:-]*")
_BEFORE_KEY = re.compile(r"[a-z,;] [(\[]?$")


def marks(lines: Sequence[Line]) -> Iterator[Passage]:
    for line in lines:
        if "?" in line.text and not TYPEWRITER.search(line.font):  # in code, ?? is an operator
            yield from (
                Passage(line.text, Place(page=line.page + 1)) for _ in _MARK.finditer(line.text)
            )


def bold_keys(words: Words, lines: Sequence[Line]) -> Iterator[Passage]:
    """biblatex prints the key of a missing entry in bold, within a line that is not."""
    is_long = words.bold & (words.length > 3)
    for text, baseline in zip(words.text[is_long], words.baseline[is_long].tolist(), strict=True):
        key = text.strip("()[],.;")
        # A dataset's name has capitals and ends with its year, and (left) is no key.
        is_dated = _KEY.fullmatch(key) and (not key[-1].isdigit() or key.islower() or ":" in key)
        if not (is_dated or (key[:4].isalpha() and key[:4].islower())):
            continue
        for line in (x for x in lines if abs(x.baseline - baseline) < 1):
            before, found, after = line.text.partition(key)
            is_cited = _BEFORE_KEY.search(before) if is_dated else _in_brackets(before, after)
            if found and is_cited and not line.bold and not line.parts[1:]:
                yield Passage(line.text, Place(page=line.page + 1))


def _in_brackets(before: str, after: str) -> bool:
    is_closed = re.match(r"\](?!\w)|, [\d, ]+\]|; [A-Z][^()]{1,60} \d{4}", after)
    return bool(is_closed and re.search(r"[a-z] [(\[](\d+, )*$", before))
