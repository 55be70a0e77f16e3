"""A paper's title and abstract, and where its body begins."""

import dataclasses
import itertools
import re
from collections.abc import Sequence

from gestalt_jax.reading import wording
from gestalt_jax.reading.pdf import abstracts, prose, titles
from gestalt_jax.reading.pdf.lines import Line
from gestalt_jax.reading.pdf.prose import Typography


@dataclasses.dataclass(frozen=True)
class FrontMatter:
    title: str
    abstract: str
    page: int  # on which the paper starts, after any cover
    end: int  # the index of the first line after the abstract
    following: list[Line]  # the lines from there on, without any authors' names
    doubts: list[str]
    byline: Sequence[Line] = ()  # between the title and the abstract, and on any cover


def find(lines: Sequence[Line], usual: Typography) -> FrontMatter:
    found = abstracts.find(lines, usual)
    if found:
        text, start, end = (
            abstracts.trimmed(prose.flow(found.lines, usual)),
            lines[found.first],
            found.end,
        )
    else:
        end = next((i for i, line in enumerate(lines) if _opens_body(line, usual)), 0)
        text, start = "", lines[end]
    opening = text or " ".join(line.text for line in lines[end : end + 40])

    # A manuscript may have its title on a page of its own, before the abstract's.
    above = [x for x in lines if x.page == start.page and x.baseline < start.baseline - 1]
    title, is_on_topic = titles.find(above, opening, usual)
    for page in range(start.page):
        earlier, fits = titles.find([x for x in lines if x.page == page], opening, usual)
        if not title or (fits and not is_on_topic):
            title, is_on_topic = earlier, fits
    heading = prose.flow(title, usual).rstrip("*∗†‡⋆ ")
    following = [line for line in lines[end:] if not abstracts.is_byline(line, start, usual)]
    named = [line for line in above if abstracts.is_byline(line, start, usual)]
    under = title[-1].baseline if title and title[-1].page == start.page else 0
    byline = [line for line in named if line.baseline > under]
    # A title page or a cover sheet is no part of the text, but may name the authors.
    covers = itertools.takewhile(lambda line: line.page < start.page, lines)
    last = title[-1] if title else start
    byline += [x for x in covers if x.page != last.page or x.baseline > last.baseline]
    doubts = _doubts(heading, text, is_on_topic, found)
    return FrontMatter(heading, text, start.page, end, following, doubts, byline)


def _opens_body(line: Line, usual: Typography) -> bool:
    is_text = wording.is_prose(line.text) and abs(line.size - usual.size) < 0.05 * usual.size
    return (is_text and not line.bold) or wording.squeezed(line.text) == "introduction"


def _doubts(
    title: str, abstract: str, is_on_topic: bool, found: abstracts.Abstract | None
) -> list[str]:
    said, length = [], len(abstract.split())
    if not title:
        said.append("No title was found.")
    elif not is_on_topic or len(title.split()) > 35:
        said.append("The title may be misread.")
    if re.search(r"[a-z][#$%!\ufffd][a-z]", re.sub(r"\S*/\S*", "", f"{title} {abstract}")):
        said.append("Some letters are misread, since the PDF's fonts do not name them.")
    if not found or not abstract:
        said.append("No abstract was found.")
    elif not found.is_sure:
        said.append("The abstract has no heading before or after it, and may be misread.")
    elif not 30 <= length <= 500:
        said.append(f"The abstract may be misread: it has {length} words.")
    elif not wording.ends_sentence(abstract) and "/" not in abstract[-60:]:
        said.append("The abstract may be misread: it ends within a sentence.")
    return said
