"""The readers of release 0.2, which gave each format's blocks or measures, from a `Document`."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import outputs
from gestalt_jax.paper import Paper
from gestalt_jax.reading import (
    assembly,
    completion,
    formats,
    markup,
    measures,
    sources,
    tables,
    wording,
)
from gestalt_jax.reading.document import Document, Part, Passage, Place
from gestalt_jax.reading.pdf import extraction, geometry, parts, references
from gestalt_jax.reading.result import Reading

is_heading = wording.is_references_heading


@dataclasses.dataclass(frozen=True)
class Block:
    kind: str  # "title", "abstract", "heading", "text", "hidden" or "doubt"
    text: str


def as_paper(name: str, found: Sequence[Block]) -> Reading:
    kinds: dict[str, Any] = {"text": "paragraph"}
    shown = (block for block in found if block.kind not in ("hidden", "doubt"))
    document = assembly.assemble(
        (Part(kinds.get(block.kind, block.kind), markup.plain(block.text)) for block in shown),
        doubts=[block.text for block in found if block.kind == "doubt"],
        hidden=tuple(Passage(block.text, Place()) for block in found if block.kind == "hidden"),
    )
    return Reading.of(name, document)


def _blocks(path: Path) -> list[Block]:
    document = formats.document(path)
    headings = {part.text for part in document.main if part.kind == "heading"}
    body = filter(None, document.body.split("\n\n"))
    return [
        *(Block("doubt", doubt) for doubt in document.doubts if not doubt.startswith("No ")),
        *(Block("hidden", passage.text) for passage in document.hidden),
        *(Block(part.kind, part.text) for part in (document.title, document.abstract) if part),
        *(Block("heading" if text in headings else "text", text) for text in body),
    ]


read_latex = read_markdown = read_text = read_word = _blocks
FORMATS = dict.fromkeys((".tex", ".docx", ".md", ".markdown", ".txt"), _blocks)


def read(path: Path) -> Reading:
    return Reading.of(path.stem, extraction.document(path))


def extract(path: Path) -> Paper:
    return read(path).paper


def entries(lines: Any, usual: Any) -> list[str]:
    return [" ".join(line.text for line in entry) for entry in references.divide(lines, usual)[0]]


def measure(main: Any, entries: Any, pages: Any, graphics: Any, usual: Any) -> measures.Measures:
    document = Document(
        main=tuple(parts.find(main, usual)),
        references=tuple(Part("reference", text) for text in entries),
        pages=geometry.measure(main, pages, graphics, usual, [(612, 792)] * len(pages), len(pages)),
    )
    return measures.measure(document)


def check_output(path: Path, inputs: Iterable[Path], *, is_picture: bool = False) -> None:
    outputs.claim(path, "", also_read=inputs)


def check_table_output(path: Path) -> None:
    check_output(path, ())


def blocks(
    given: Iterable[sources.Input], layout: Any = tables.PLAIN, others: Sequence[str] = ()
) -> Iterator[list[sources.Found]]:
    """Only PDFs were left unopened."""
    for block in sources.unopened(given, layout, others):
        yield [(source, _opened(found)) for source, found in block]


def _opened(found: Any) -> Any:
    is_other = isinstance(found, Reading) and not found.paper.pdf
    return completion.completed([found])[0] if is_other else found


def papers(path: Path) -> Iterator[tuple[Path, Any]]:
    for source, found in (each for block in blocks([path]) for each in block):
        yield Path(source), found.paper if isinstance(found, Reading) else found
