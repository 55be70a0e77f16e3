"""The citation dataset of Structure-Tags, from a download of S2ORC (Lo et al., 2020)."""

import dataclasses
import functools
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gestalt_jax.data.builders import s2orc_joins
from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.paper import Paper, stable_split
from gestalt_jax.reading import parsed

HELD_OUT = 0.05


class S2orc(PaperBuilder):
    """Papers of one field with title, abstract and body, and their early citations."""

    drawn_splits = ("validation", "test")

    def sources(self) -> list[Path]:
        return [self.required_path("FOLDER, with S2ORC's shards, which need a manual download")]

    def papers(self, split: str) -> Iterator[Paper]:
        with self._joined.open() as lines:
            for line in lines:
                paper = Paper(**json.loads(line))
                if stable_split(paper.id, HELD_OUT) == split:
                    yield paper
        if split == "test":
            self._joined.unlink()

    @functools.cached_property
    def _joined(self) -> Path:
        """A scratch file of the finished papers, so that the joins run once for all splits."""
        folder, kept, last = Path(self.data_dir_root), 0, None
        with (
            tempfile.TemporaryDirectory(dir=folder) as scratch,
            s2orc_joins.join(self.sources()[0], Path(scratch), self.options) as database,
            (folder / "joined.jsonl").open("w") as lines,
        ):
            for row in s2orc_joins.papers(database):
                paper = _paper(*row, whole=self.options["text"] == "full")
                if paper.id != last and paper.title and paper.abstract and paper.body:
                    lines.write(json.dumps(dataclasses.asdict(paper)) + "\n")
                    kept, last = kept + 1, paper.id
            chosen, citations, undated = s2orc_joins.coverage(database)
        self.notes += [
            f"{kept:,} of the {chosen:,} papers of this field and these years have a title, "
            "an abstract and a body.",
            f"{undated:,} of {citations:,} citing papers ({undated / max(citations, 1):.1%}) could "
            "not be dated and are not counted; a high share means that shards are missing.",
        ]
        return folder / "joined.jsonl"


def _paper(
    number: int, title: str | None, abstract: str | None, parse: str, citations: int, *, whole: bool
) -> Paper:
    record = json.loads(parse)
    # Only s2orc_v2 has this key. Its body is one text, which may begin with the abstract.
    is_v2 = "section_header" in (record.get("annotations") or {})
    if "body_text" not in record:
        record = _as_doc2json(record)
    found = parsed.from_doc2json(str(number), record)
    paragraphs = [part["text"] for part in record["body_text"] or [] if part["text"]]
    body = found.body if whole else parsed.join(paragraphs[:9] if is_v2 else paragraphs[:1])
    if is_v2:
        body = parsed.without_abstract(body, [abstract or ""])
        body = body if whole else body.partition("\n\n")[0]
    return Paper(
        id=found.id,
        title=(title or found.title).strip(),
        abstract=(abstract or found.abstract).strip(),
        body=body,
        citations=citations,
    )


def _as_doc2json(content: dict[str, Any]) -> dict[str, Any]:
    """The current release gives one text, and its spans as JSON inside JSON strings."""
    text, annotations = content.get("text") or "", content.get("annotations") or {}

    def spans(kind: str) -> list[tuple[int, str, str]]:
        listed = json.loads(annotations.get(kind) or "[]")
        bounds = sorted({(int(span["start"]), int(span["end"])) for span in listed})
        return [(start, kind, text[start:end]) for start, end in bounds]

    section, body = "", []
    headers = spans("sectionheader") + spans("section_header")
    for _, kind, passage in sorted(headers + spans("paragraph")):
        if kind != "paragraph":
            section = passage
        else:
            body.append({"section": section, "text": passage})
    return {
        "title": next((passage for _, _, passage in spans("title")), ""),  # later ones repeat it
        "abstract": parsed.join(dict.fromkeys(passage for _, _, passage in spans("abstract"))),
        "body_text": body,
    }
