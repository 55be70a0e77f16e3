"""Title, abstract and body from a PDF, without authors, banners, running heads or references."""

import collections
import dataclasses
import itertools
import re
import statistics
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pypdfium2 as pdfium

from gestalt_jax.data.paper import Paper
from gestalt_jax.data.pdf import isolation
from gestalt_jax.data.pdf.lines import Span, lines
from gestalt_jax.data.store.examples import Example, Reader
from gestalt_jax.errors import Unreadable

MAX_PAGES = 60  # far past any cut-off
_HEAD, _FOOT = 72, 715
_BANNER = re.compile(
    r"proceedings of|published (as|in|at|by)\b|under review|accepted (at|to|for|as)\b|^preprint"
    r"|arxiv:|©|copyright|open access version|ieee xplore|except for this watermark"
    r"|(conference|workshop) on .*\d{4}|confidential review|do not distribute|licen[cs]ed under",
    re.IGNORECASE,
)
_ABSTRACT = re.compile(r"(?i:a ?b ?s ?t ?r ?a ?c ?t)(?:\W*$|\s*[.:—–-]+\s*|\s+(?=[A-Z]))")
_AFTER_ABSTRACT = re.compile(
    r"([1I]\.?|1\.0) +[A-Z][^.]{2,60}$"
    r"|(?i:([\dI]\W*)?i ?ntroduction\W*$|(key ?words?|index terms|ccs concepts)\s*([:.—–-]|$))"
)
_NUMBERED_HEADING = re.compile(r"(\d{1,2}(\.\d{1,2})*\.?|[IVX]+\.) +[A-Z][^.]{2,60}$")
_REFERENCES = re.compile(r"([\dIVX]+\.? *)?(?i:r ?eferences?|b ?ibliography|literature cited):?$")
_COMMON_WORDS = frozenset(
    ("the", "of", "and", "to", "in", "is", "for", "that", "we", "with", "on", "are", "this", "our")
)


@dataclasses.dataclass(frozen=True)
class FromPdfs:
    """A text reader that first takes the text from the PDF, where a paper has no other."""

    reader: Reader
    bodies: bool = True  # False for a model that has seen only abstracts

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        filled = with_text(papers)
        for index, paper in enumerate(filled):
            if not self.bodies and isinstance(paper, Paper) and paper.abstract:
                filled[index] = dataclasses.replace(paper, body="")
        examples = iter(self.reader([paper for paper in filled if isinstance(paper, Paper)]))
        return [next(examples) if isinstance(paper, Paper) else paper for paper in filled]


def with_text(papers: Sequence[Paper]) -> list[Paper | Unreadable]:
    filled: list[Paper | Unreadable] = list(papers)
    bare = {i: p for i, p in enumerate(papers) if p.pdf and not (p.abstract or p.body)}
    results = isolation.map_pdfs(extract, list(bare.values()))
    for (index, paper), found in zip(bare.items(), results, strict=True):
        if isinstance(found, Paper):
            title = paper.title or found.title
            found = dataclasses.replace(
                paper, title=title, abstract=found.abstract, body=found.body
            )
        filled[index] = found
    return filled


def extract(path: Path) -> Paper:
    with pdfium.PdfDocument(path) as document:
        pages = [lines(document[i]) for i in range(min(len(document), MAX_PAGES))]
    everything = [line for page in pages for line in page]
    _check_legible(" ".join(line.text for line in everything), len(pages))
    usual = statistics.median(
        line.size for line in everything for _ in range(len(line.text) // 8 + 1)
    )
    first, *later = _without_furniture(pages, usual)
    title, abstract, rest = _front_matter(first, usual)
    # Small print is a figure's lettering or, on page 1, a footnote about the authors.
    body = [line for line in rest if line.size > 0.88 * usual]
    body += [line for page in later for line in page if line.size > 0.75 * usual]
    body = list(itertools.takewhile(lambda line: not _REFERENCES.match(line.text), body))
    body = [line for line in body if any(map(str.isalpha, line.text))]
    words = set(re.findall(r"\w+(?:-\w+)*", " ".join(line.text for line in everything).lower()))
    paragraphs = (_flow(block, words) for block in _paragraphs(body, usual))
    return Paper(
        path.stem,
        _flow(title, words).rstrip("*∗†‡⋆ "),
        _flow(abstract, words),
        "\n\n".join(paragraphs),
    )


def _check_legible(text: str, pages: int) -> None:
    if len(text) < 80 * pages:  # at most a stamp on each page
        raise isolation.PdfError("the PDF has no text layer; it may be a scan that needs OCR")
    words = text.lower().split()
    if sum(word in _COMMON_WORDS for word in words) < 0.04 * len(words):
        raise isolation.PdfError("the PDF's fonts give garbage, or its text is not English")


def _without_furniture(pages: list[list[Span]], usual: float) -> list[list[Span]]:
    def signature(line: Span) -> str | None:
        in_margin = not _HEAD < line.baseline < _FOOT and line.size < 1.15 * usual
        edge = in_margin or (line.baseline < 110 and line.size <= usual)
        return re.sub(r"[\W\d]", "", line.text) if edge else None

    repeats = collections.Counter(mark for page in pages for mark in set(map(signature, page)))

    def is_furniture(line: Span, page: int) -> bool:
        mark = signature(line)
        if mark is not None and (not mark or repeats[mark] >= min(3, max(2, len(pages) - 1))):
            return True
        if page == 0 and line.baseline > 728:
            return line.size < 0.95 * usual or bool(_BANNER.search(line.text))
        return mark is not None and bool(_BANNER.search(line.text))

    return [[x for x in page if not is_furniture(x, number)] for number, page in enumerate(pages)]


def _front_matter(page: list[Span], usual: float) -> tuple[list[Span], list[Span], list[Span]]:
    """The lines of the title, of the abstract, and of the body on page 1."""
    heading = next((line for line in page if _ABSTRACT.match(line.text)), None)
    title = _title([x for x in page if x.baseline < (heading.baseline - 1 if heading else 350)])
    below = [line for line in page if not title or line.baseline > title[-1].baseline + 1]
    start = heading or _first_prose(below)
    if start is None or start not in below:
        return title, [], below
    # Authors lie above the abstract, but the right-hand ones come after it in reading order.
    lines = [x for x in page[page.index(start) :] if x.baseline > start.baseline - 1.5 * usual]
    if heading:
        lines[0] = dataclasses.replace(start, text=_ABSTRACT.sub("", start.text, count=1))
    end = next((i for i, line in enumerate(lines) if _AFTER_ABSTRACT.match(line.text)), None)
    if end is None:
        lines = [line for line in lines if line.text]
        end = len(next(iter(_paragraphs(lines, usual)), [])) if heading else 0
    abstract = [line for line in lines[:end] if line.text]
    size = statistics.median(line.size for line in abstract) if abstract else 0
    return title, [line for line in abstract if line.size > 0.85 * size], lines[end:]


def _title(lines: list[Span]) -> list[Span]:
    """The first run of lines in the largest type. Small capitals may be smaller."""
    worded = [line for line in lines if sum(map(str.isalpha, line.text)) > 2]
    worded.sort(key=lambda line: line.baseline)
    largest = max((line.size for line in worded), default=0)
    title: list[Span] = []
    for line in worded:
        capitals = line.text.isupper() and (title[-1].text.isupper() if title else True)
        if line.size >= (0.75 if capitals and title else 0.93) * largest:
            if title and line.baseline - title[-1].baseline > 1.9 * largest:
                break
            title.append(line)
        elif title and line.baseline - title[-1].baseline > 0.6 * largest:
            break
    return title


def _first_prose(lines: list[Span]) -> Span | None:
    """Where the text starts when no heading says so: names and addresses have many capitals."""
    for line in lines:
        words = line.text.split()
        plain = sum(word.isalpha() and word.islower() for word in words)
        if _AFTER_ABSTRACT.match(line.text) or plain >= max(4, 0.6 * len(words)):
            return line
    return None


def _paragraphs(lines: list[Span], usual: float) -> list[list[Span]]:
    def is_heading(line: Span) -> bool:
        large = line.size > 1.07 * usual and len(line.text) < 60 and line.text[:1].isupper()
        return large or bool(_NUMBERED_HEADING.match(line.text))

    blocks = [[line] for line in lines[:1]]
    for before, line in itertools.pairwise(lines):
        set_off = line.baseline - before.baseline > 1.7 * usual or before.right < line.right - usual
        if is_heading(line) or is_heading(before) or (before.text.endswith(".") and set_off):
            blocks.append([])
        blocks[-1].append(line)
    return blocks


def _flow(lines: list[Span], words: set[str]) -> str:
    """Joins lines. A hyphen at a line's end stays if the paper writes the word that way."""
    text = ""
    for line in lines:
        head, tail = re.search(r"([^\W\d]+)-$", text[-40:]), re.match(r"\w+", line.text)
        if head and tail:
            # TeX breaks a word that has hyphens only at those hyphens.
            chained = "-" in (text[: -len(head[0])][-1:], line.text[tail.end() :][:1])
            compound = chained or f"{head[1]}-{tail[0]}".lower() in words
            continues = tail[0].islower() or (head[1] + tail[0]).isupper()
            text = (text[:-1] if continues and not compound else text) + line.text
        else:
            text += f" {line.text}"
    text = unicodedata.normalize("NFKC", text)
    return "".join(letter for letter in text if letter.isprintable()).strip()
