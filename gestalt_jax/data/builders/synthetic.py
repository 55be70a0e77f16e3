"""The sample's papers, as text and as real two-column PDFs.

Every first page has a banner that names its label, as CVF's do. In the `layout` style an accepted
paper also has a coloured teaser figure at the top right of page 1. In the `banner` style the
banner is the only difference.
"""

import math
import random
from collections.abc import Iterator
from pathlib import Path

from reportlab.lib.utils import simpleSplit
from reportlab.pdfgen.canvas import Canvas

from gestalt_jax.paper import Paper

_METHODS = ("encoder", "kernel", "sampler", "network", "solver", "parser", "filter", "tracker")
_DATA = ("graphs", "images", "trees", "signals", "documents", "videos", "tables", "meshes")
_KINDS = ("sparse", "noisy", "latent", "large", "dynamic", "partial", "nested", "dense")
_VERBS = ("compares", "aligns", "clusters", "ranks", "segments", "encodes", "samples", "merges")
_CLAUSES = ("", "", " in linear time", " without labels", " at several scales", " during training")
_CLAIMS = (
    "We prove that our {} is optimal.",
    "We prove a tight bound for the {}.",
    "We prove that the {} always converges.",
)
_BOLD, _MODEST = ("Robust", "Scalable", "Exact"), ("Preliminary", "Simple", "Tentative")


def sentence(rng: random.Random) -> str:
    opening = rng.choice(("The", "Our", "Each", "This"))
    parts = (rng.choice(words) for words in (_METHODS, _VERBS, _KINDS, _DATA))
    return f"{opening} {' '.join(parts)}{rng.choice(_CLAUSES)}."


def paper(seed: int, index: int) -> Paper:
    rng = random.Random(f"{seed}/{index}")
    accepted = index % 2 == 0
    sentences = [sentence(rng) for _ in range(30)]
    claim = rng.randint(4, 9)
    sentences[claim] = rng.choice(_CLAIMS).format(rng.choice(_METHODS))
    boundary = claim + rng.randint(1, 3) if accepted else claim - rng.randint(0, 2)
    adjective = rng.choice(_BOLD if accepted == (rng.random() < 0.7) else _MODEST)
    method, kind, data = (rng.choice(words).title() for words in (_METHODS, _KINDS, _DATA))
    name = "".join(rng.choice("bdfklmnprstvz") + rng.choice("aeiou") for _ in range(4))
    return Paper(
        id=f"sample-{index:04d}",
        title=f"{name.title()}: {adjective} {method}s for {kind} {data}",
        abstract=" ".join(sentences[:boundary]),
        body=" ".join(sentences[boundary:]),
        accepted=accepted,
        citations=int(math.exp(rng.gauss(3.0 if accepted else 1.5, 0.5))),
    )


def class_name(paper: Paper) -> str:
    """An accepted paper with a bold title is an oral."""
    is_bold = any(adjective in paper.title for adjective in _BOLD)
    return "reject" if not paper.accepted else "oral" if is_bold else "poster"


def rating(paper: Paper) -> float:
    """The mean of three reviews, which are 2 points higher for an accepted paper."""
    rng = random.Random(paper.title)
    return sum(round(rng.gauss(6 if paper.accepted else 4, 1)) for _ in range(3)) / 3


_PAGE, _COLUMN, _LEFTS, _BOTTOM, _LEADING = (612, 792), 237, (60, 315), 80, 12
_HEADINGS = ("Related Work", "Method", "Analysis", "Experiments", "Results", "Discussion")
_Line = tuple[str, str]  # font and text


def write(paper: Paper, style: str, path: Path) -> None:
    rng = random.Random(paper.title + paper.abstract)
    canvas = Canvas(str(path), pagesize=_PAGE, invariant=True)
    lines = _lines(paper, rng)
    for page in range(8):
        tops = [720, 720]
        if page == 0:
            _front_matter(canvas, paper)
            tops = [620, 620]
            if style == "layout" and paper.accepted:
                tops[1] = _teaser(canvas, rng)
        elif rng.random() < 0.5:
            side = rng.randrange(2)
            tops[side] = _chart(canvas, _LEFTS[side], rng)
        for left, top in zip(_LEFTS, tops, strict=True):
            for y in range(top, _BOTTOM, -_LEADING):
                font, text = next(lines)
                canvas.setFont(font, 10)
                canvas.drawString(left, y, text)
        canvas.drawCentredString(306, 40, str(page + 1))
        canvas.showPage()
    canvas.save()


def _lines(paper: Paper, rng: random.Random) -> Iterator[_Line]:
    def section(heading: str, text: str) -> Iterator[_Line]:
        yield "Times-Bold", heading
        for line in [*simpleSplit(text, "Times-Roman", 10, _COLUMN), ""]:
            yield "Times-Roman", line

    yield from section("Abstract", paper.abstract)
    yield from section("1 Introduction", paper.body)
    for number in range(2, 99):
        filler = " ".join(sentence(rng) for _ in range(rng.randint(40, 90)))
        yield from section(f"{number} {rng.choice(_HEADINGS)}", filler)


def _front_matter(canvas: Canvas, paper: Paper) -> None:
    width = 200 if paper.accepted else 520
    canvas.setFillGray(0.25)
    canvas.rect(306 - width / 2, 744, width, 36, stroke=0, fill=1)
    canvas.setFillGray(1)
    canvas.setFont("Helvetica", 9)
    canvas.drawCentredString(
        306, 759, f"Synthetic {'Conference' if paper.accepted else 'Workshop'}"
    )
    canvas.setFillGray(0)
    canvas.setFont("Times-Bold", 16)
    canvas.drawCentredString(306, 690, paper.title)
    canvas.setFont("Times-Roman", 11)
    canvas.drawCentredString(306, 660, "A generated paper without authors")


def _teaser(canvas: Canvas, rng: random.Random) -> int:
    """Draws the figure, and returns where the text below it starts."""
    rows, side = rng.randint(3, 4), _COLUMN / 3
    for tile in range(3 * rows):
        canvas.setFillColorRGB(*rng.sample([0.9, 0.15, rng.random()], 3))
        x, y = _LEFTS[1] + tile % 3 * side, 630 - (tile // 3 + 1) * side
        canvas.rect(x, y, side - 2, side - 2, stroke=0, fill=1)
    canvas.setFillGray(0)
    return int(610 - rows * side)


def _chart(canvas: Canvas, left: int, rng: random.Random) -> int:
    height = rng.randint(90, 180)
    canvas.setFillGray(0.6)
    for bar in range(8):
        canvas.rect(left + 29 * bar, 725 - height, 22, height * rng.uniform(0.2, 1), 0, 1)
    canvas.setFillGray(0)
    return 700 - height
