"""Papers that a PDF parser has already turned into JSON: Science Parse, and doc2json (S2ORC)."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gestalt_jax import files
from gestalt_jax.data.paper import Paper
from gestalt_jax.errors import UserError


def read(path: Path, paper_id: str) -> Paper:
    record = files.read_json(path)
    try:
        if "body_text" in record or "pdf_parse" in record:
            return from_doc2json(paper_id, record)
        if "metadata" in record or "sections" in record or "abstractText" in record:
            return from_science_parse(paper_id, record)
    except (AttributeError, TypeError):
        pass
    raise UserError(f"{path} is neither Science Parse nor doc2json output")


def from_science_parse(paper_id: str, record: dict[str, Any]) -> Paper:
    parse = record.get("metadata") or record
    blocks = []
    for section in parse.get("sections") or []:
        blocks += [section.get("heading"), *(section.get("text") or "").split("\n")]
    return Paper(paper_id, parse.get("title") or "", parse.get("abstractText") or "", join(blocks))


def from_doc2json(paper_id: str, record: dict[str, Any]) -> Paper:
    parse = record.get("pdf_parse") or record
    title = record.get("title") or (record.get("metadata") or {}).get("title") or ""
    abstract = parse.get("abstract") or record.get("abstract") or ""
    if not isinstance(abstract, str):
        abstract = join(paragraph.get("text") for paragraph in abstract)
    blocks, current = [], None
    for paragraph in parse.get("body_text") or []:
        if paragraph.get("section") != current:
            current = paragraph.get("section")
            blocks.append(current)
        blocks.append(paragraph.get("text"))
    return Paper(paper_id, title, abstract, join(blocks))


def join(blocks: Iterable[str | None]) -> str:
    return "\n\n".join(block.strip() for block in blocks if block and block.strip())
