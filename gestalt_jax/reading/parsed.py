"""Papers that a PDF parser has already turned into JSON: Science Parse, and doc2json (S2ORC)."""

import contextlib
import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import files
from gestalt_jax.errors import UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import assembly
from gestalt_jax.reading.document import Document, Kind, Part, Place


def read(path: Path, paper_id: str, errors: str = "strict") -> Paper:
    record = files.read_json(path, errors=errors)
    if paper := _from_json(paper_id, record):
        return paper
    raise UserError(f"{path} is neither Science Parse nor doc2json output")


def document(path: Path) -> Document:
    if found := document_of(files.read_json(path), path.name):
        return found
    raise UserError(f"{path} is neither Science Parse nor doc2json output")


def document_of(record: Any, file: str) -> Document | None:
    """These parsers drop most captions and formulas, so those cannot be counted."""
    if not (paper := _from_json("", record)):
        return None
    parts = [
        Part(kind, text.strip(), Place(file, paragraph=number))
        for number, (kind, text) in enumerate(_blocks(record), 1)
        if text and text.strip()
    ]
    main, appendix = assembly.split_appendix(parts)
    return Document(
        Part("title", paper.title, Place(file)) if paper.title else None,
        Part("abstract", paper.abstract, Place(file)) if paper.abstract else None,
        tuple(main),
        tuple(Part("reference", text, Place(file)) for text in _references(record)),
        (*appendix, *_back_matter(record, file)),
        paper.body,
        lacks=frozenset({"caption", "equation"}),
    )


def _blocks(record: dict[str, Any]) -> Iterator[tuple[Kind, str | None]]:
    if not record.keys() & {"body_text", "pdf_parse"}:
        for section in (record.get("metadata") or record).get("sections") or []:
            yield "heading", section.get("heading")
            yield from (("paragraph", text) for text in (section.get("text") or "").split("\n"))
        return
    current = None
    for paragraph in (record.get("pdf_parse") or record).get("body_text") or []:
        if paragraph.get("section") != current:
            yield "heading", (current := paragraph.get("section"))
        yield "paragraph", paragraph.get("text")


def _back_matter(record: dict[str, Any], file: str) -> Iterator[Part]:
    """Where doc2json keeps the acknowledgements and appendices."""
    closing = (record.get("pdf_parse") or record).get("back_matter")
    for kind, text in _blocks({"body_text": closing}):
        if text and text.strip():
            yield Part(kind, text.strip(), Place(f"{file}, back matter"))


def _references(record: dict[str, Any]) -> Iterator[str]:
    parse = record.get("pdf_parse") or record
    entries = parse.get("bib_entries") or (record.get("metadata") or record).get("references")
    for entry in entries.values() if isinstance(entries, dict) else entries or []:
        if isinstance(entry, dict):
            yield ". ".join(str(entry[key]) for key in ("title", "venue", "year") if entry.get(key))


def _from_json(paper_id: str, record: Any) -> Paper | None:
    with contextlib.suppress(AttributeError, TypeError):
        if record.keys() & {"body_text", "pdf_parse"}:
            return from_doc2json(paper_id, record)
        if record.keys() & {"metadata", "sections", "abstractText"}:
            parse, body = record.get("metadata") or record, _body(record)
            return Paper(paper_id, parse.get("title") or "", parse.get("abstractText") or "", body)
    return None


def from_doc2json(paper_id: str, record: dict[str, Any]) -> Paper:
    parse = record.get("pdf_parse") or record
    title = record.get("title") or (record.get("metadata") or {}).get("title") or ""
    abstract = parse.get("abstract") or record.get("abstract") or ""
    if not isinstance(abstract, str):
        abstract = join(paragraph.get("text") for paragraph in abstract)
    return Paper(paper_id, title, abstract, _body(record))


def _body(record: dict[str, Any]) -> str:
    return join(text for _, text in _blocks(record))


def without_abstract(body: str, abstracts: Sequence[str]) -> str:
    """Parsers often repeat the abstract among the body's first paragraphs."""
    known = [_words(abstract) for abstract in abstracts]

    def repeats(paragraph: str) -> bool:
        words = _words(paragraph)
        matchers = (difflib.SequenceMatcher(None, words, each, autojunk=False) for each in known)
        shared = (sum(b.size for b in m.get_matching_blocks() if b.size > 2) for m in matchers)
        return words == ["abstract"] or (len(words) > 4 and max(shared) >= 0.8 * len(words))

    paragraphs = body.split("\n\n")
    return join([*(each for each in paragraphs[:8] if not repeats(each)), *paragraphs[8:]])


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def join(blocks: Iterable[str | None]) -> str:
    return "\n\n".join(block.strip() for block in blocks if block and block.strip())
