"""Sorts a download of S2ORC into its kinds of shard.

A shard saved from a signed link has a name that says nothing, so its first record decides.
"""

import gzip
import json
import logging
import re
import zlib
from pathlib import Path

from gestalt_jax.errors import UserError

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


def find(download: Path) -> dict[str, list[Path]]:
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
