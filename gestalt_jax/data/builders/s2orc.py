"""The citation dataset of Structure-Tags, from a download of S2ORC (Lo et al., 2020)."""

import dataclasses
import functools
import glob
import gzip
import json
import logging
import re
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.errors import UserError
from gestalt_jax.paper import Paper, stable_split
from gestalt_jax.reading import parsed
from gestalt_jax.terminal import bar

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
            join(self.sources()[0], Path(scratch), self.options) as database,
            (folder / "joined.jsonl").open("w") as lines,
        ):
            for row in _joined_papers(database):
                paper = _paper(*row, whole=self.options["text"] == "full")
                if paper.id != last and paper.title and paper.abstract and paper.body:
                    lines.write(json.dumps(dataclasses.asdict(paper)) + "\n")
                    kept, last = kept + 1, paper.id
            chosen, citations, undated = coverage(database)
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


# Each kind of shard, with keys that only its records have among those not yet ruled out.
_KEYS = {
    "metadata": {"paper_id", "inbound_citations"},
    "pdf_parses": {"paper_id", "body_text"},
    "citations": {"citedcorpusid"},
    "s2orc_v2": {"corpusid", "body"},
    "s2orc": {"corpusid", "content"},
    "papers": {"corpusid", "year"},
    "abstracts": {"corpusid", "abstract"},
}
_LONGEST_RECORD = 32 << 20
# The joins run out of core, in DuckDB. Release 20200705v1 and the current one fill the same tables,
# one shard at a time, so that a damaged shard has a name:
#     years       every paper
#     chosen      those of the wanted field and years
#     edges       citations of the chosen
#     abstracts   where a release keeps them apart
#     texts       the chosen papers' parses, as JSON
_SCHEMA = """
CREATE TABLE years(id BIGINT, year INTEGER);
CREATE TABLE chosen(id BIGINT, year INTEGER, title VARCHAR, abstract VARCHAR);
CREATE TABLE edges(cited BIGINT, citing BIGINT);
CREATE TABLE abstracts(id BIGINT, abstract VARCHAR);
CREATE TABLE texts(id BIGINT, parse VARCHAR);
"""
_IN_YEARS = "year BETWEEN getvariable('first_year') AND getvariable('last_year')"
_HAS_FIELD = "list_contains([lower(name) FOR name IN {}], lower(getvariable('field')))"

# For each kind of shard: the columns to read, and what to do with the table `shard`.
_Step = tuple[dict[str, str], str]
_RELEASE_2020: dict[str, _Step] = {
    "metadata": (
        {
            **{"paper_id": "BIGINT", "year": "INTEGER", "title": "VARCHAR", "abstract": "VARCHAR"},
            **{"mag_field_of_study": "VARCHAR[]", "inbound_citations": "BIGINT[]"},
        },
        f"""
        CREATE OR REPLACE TABLE slim AS SELECT paper_id, year, CASE
            WHEN {_IN_YEARS} AND {_HAS_FIELD.format("mag_field_of_study")}
            THEN struct_pack(title, abstract, inbound_citations) END AS kept FROM shard;
        INSERT INTO years SELECT paper_id, year FROM slim;
        DELETE FROM slim WHERE kept IS NULL;
        INSERT INTO chosen SELECT paper_id, year, kept.title, kept.abstract FROM slim;
        INSERT INTO edges SELECT paper_id, unnest(kept.inbound_citations) FROM slim;
        """,
    ),
    "pdf_parses": (
        {
            "paper_id": "BIGINT",
            "abstract": "STRUCT(text VARCHAR)[]",
            "body_text": "STRUCT(section VARCHAR, text VARCHAR)[]",
        },
        """
        INSERT INTO texts SELECT paper_id, to_json(struct_pack(abstract, body_text)) FROM shard
        WHERE paper_id IN (SELECT id FROM chosen)
        """,
    ),
}
_RELEASE_CURRENT: dict[str, _Step] = {
    "papers": (
        {
            **{"corpusid": "BIGINT", "year": "INTEGER", "title": "VARCHAR"},
            "s2fieldsofstudy": "STRUCT(category VARCHAR)[]",
        },
        f"""
        CREATE OR REPLACE TABLE slim AS SELECT corpusid, year, CASE
            WHEN {_IN_YEARS} AND {_HAS_FIELD.format("[f.category FOR f IN s2fieldsofstudy]")}
            THEN coalesce(title, '') END AS title FROM shard;
        INSERT INTO years SELECT corpusid, year FROM slim;
        INSERT INTO chosen SELECT corpusid, year, title, NULL FROM slim WHERE title IS NOT NULL;
        """,
    ),
    "s2orc": (
        {"corpusid": "BIGINT", "content": "JSON"},
        """
        INSERT INTO texts SELECT corpusid, content FROM shard
        WHERE corpusid IN (SELECT id FROM chosen) AND content IS NOT NULL
        """,
    ),
    "s2orc_v2": (
        {"corpusid": "BIGINT", "body": "JSON"},
        """
        INSERT INTO texts SELECT corpusid, body FROM shard
        WHERE corpusid IN (SELECT id FROM chosen) AND body IS NOT NULL
        """,
    ),
    "abstracts": (
        {"corpusid": "BIGINT", "abstract": "VARCHAR"},
        "INSERT INTO abstracts SELECT * FROM shard WHERE corpusid IN (SELECT id FROM texts)",
    ),
    "citations": (
        {"citedcorpusid": "BIGINT", "citingcorpusid": "BIGINT"},
        "INSERT INTO edges SELECT * FROM shard WHERE citedcorpusid IN (SELECT id FROM texts)",
    ),
}
_COUNT = """
CREATE TABLE wanted AS SELECT DISTINCT ON (id) * FROM chosen WHERE id IN (SELECT id FROM texts);
CREATE TABLE links AS SELECT DISTINCT * FROM edges WHERE cited IN (SELECT id FROM wanted);
CREATE TABLE dates AS SELECT id, min(year) AS year FROM years
    WHERE id IN (SELECT citing FROM links) GROUP BY id;
CREATE TABLE counts AS SELECT cited AS id, count(*) AS total,
        count(*) FILTER (dates.year IS NULL) AS undated,
        count(*) FILTER (dates.year <= wanted.year + getvariable('window')) AS citations
    FROM links JOIN wanted ON cited = wanted.id LEFT JOIN dates ON citing = dates.id GROUP BY cited;
"""
_PAPERS = """
SELECT id, title, coalesce(wanted.abstract, abstracts.abstract), parse, coalesce(citations, 0)
FROM texts JOIN wanted USING (id) LEFT JOIN abstracts USING (id) LEFT JOIN counts USING (id)
ORDER BY id
"""


def join(download: Path, scratch: Path, options: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    """A database in `scratch` that `papers` and `coverage` read."""
    settings: Any = {"memory_limit": "1GB", "threads": 2, "preserve_insertion_order": False}
    database = duckdb.connect(scratch / "s2orc.duckdb", config=settings)
    database.execute("SET enable_progress_bar = false;" + _SCHEMA)
    for name in ("field", "first_year", "last_year", "window"):
        database.execute(f'SET VARIABLE "{name}" = ?', [options[name]])
    shards = _find_shards(download)
    release = _RELEASE_2020 if shards["metadata"] else _RELEASE_CURRENT
    for kind, step in release.items():
        for shard in bar(shards[kind], kind, unit=" shards"):
            _load(database, shard, *step)
    database.execute(_COUNT)
    return database


def _joined_papers(database: duckdb.DuckDBPyConnection) -> Iterator[tuple[int, str, str, str, int]]:
    """The id, title, abstract, parse and citation count of each chosen paper that has a parse."""
    result = database.execute(_PAPERS)
    while rows := result.fetchmany(256):
        yield from rows


def coverage(database: duckdb.DuckDBPyConnection) -> tuple[int, int, int]:
    """The papers of the field and years, the citations of the parsed ones, and the undated."""
    query = """SELECT (SELECT count(DISTINCT id) FROM chosen),
        coalesce(sum(total), 0), coalesce(sum(undated), 0) FROM counts"""
    return database.execute(query).fetchall()[0]


def _load(database: Any, shard: Path, columns: dict[str, str], statements: str) -> None:
    try:
        if is_compressed := is_gzip(shard):
            with gzip.open(shard) as stream:  # DuckDB does not notice a missing end
                while stream.read(1 << 22):
                    pass
        database.execute("SET VARIABLE shard = ?", [glob.escape(str(shard))])
        database.execute(
            f"""CREATE OR REPLACE VIEW shard AS FROM read_json(getvariable('shard'),
            compression = '{"gzip" if is_compressed else "uncompressed"}',
            format = 'newline_delimited', columns = {columns}, maximum_object_size = 33554432);
            {statements}"""
        )
    except (
        EOFError,
        zlib.error,
        gzip.BadGzipFile,
        duckdb.InvalidInputException,
        duckdb.ConversionException,
    ) as error:
        cause = str(error).splitlines()[0]
        raise UserError(
            f"the shard {shard} is truncated or damaged; download it again ({cause})"
        ) from None


def _find_shards(download: Path) -> dict[str, list[Path]]:
    shards: dict[str, list[Path]] = {kind: [] for kind in _KEYS}
    for path in filter(Path.is_file, sorted(download.rglob("[!.]*"))):
        if kind := _kind(path):
            shards[kind].append(path)
        else:
            logging.getLogger(__name__).warning("Passed over %s: it is no shard of S2ORC.", path)
    if shards["metadata"]:
        needed = ["pdf_parses"]
    elif shards["s2orc_v2"] and not shards["s2orc"]:
        needed = ["papers", "citations", "abstracts"]  # its texts have no abstracts
    else:
        needed = ["papers", "s2orc", "citations"]
    if missing := [kind for kind in needed if not shards[kind]]:
        raise UserError(
            f"{download} has no {' or '.join(missing)} shards; S2ORC needs metadata and "
            "pdf_parses (20200705v1), or papers, citations, abstracts, and s2orc or s2orc_v2"
        )
    return shards


def is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def _kind(path: Path) -> str | None:
    """By its first record, since a shard saved from a signed link has a name that says nothing."""
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as stream:
            keys = set(json.loads(stream.readline(_LONGEST_RECORD)))
    except (EOFError, zlib.error, gzip.BadGzipFile, ValueError, TypeError):
        # Passing over a shard would lower the citation counts without a trace.
        if re.search(r"\.(gz|jsonl)\b", path.name) and path.stat().st_size:
            raise UserError(
                f"the shard {path} is truncated or damaged; download it again"
            ) from None
        return None
    found = next((kind for kind, own in _KEYS.items() if own <= keys), None)
    return found or (path.parent.name if path.parent.name in _KEYS else None)
