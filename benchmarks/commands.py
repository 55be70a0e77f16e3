"""Whole commands on real papers, from a new interpreter to the written file."""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.work import Inputs, Work
from gestalt_jax.reading import tables

_ABSTRACTS = 5000
_HASHING = """
import json, sys
from sklearn.feature_extraction.text import HashingVectorizer
texts = [f"{row['title']} {row['abstract']}" for row in map(json.loads, open(sys.argv[1]))]
HashingVectorizer(ngram_range=(1, 2)).transform(texts)
"""
_scratch = tempfile.TemporaryDirectory()


def score_abstracts(inputs: Inputs) -> Work:
    sample, count = _sample_of_abstracts(inputs)
    return Work(None, lambda: _score([sample]), count)


def hash_abstracts(inputs: Inputs) -> Work:
    """scikit-learn's features of words and word pairs, on one core."""
    sample, count = _sample_of_abstracts(inputs)
    return Work(None, lambda: _python("-c", _HASHING, sample), count)


def report(inputs: Inputs) -> Work:
    return Work(None, lambda: _gestalt("report", inputs.pdfs[0], out="report.html"), 1)


def two_imports(inputs: Inputs) -> Work:
    return Work(None, lambda: _python("-c", "import sklearn, pypdfium2"), 1)


def _sample_of_abstracts(inputs: Inputs) -> tuple[Path, int]:
    assert inputs.table
    rows = tables.rows(inputs.table)
    papers = [row.paper for row in rows if isinstance(row, tables.Row) and row.paper.abstract]
    chosen = random.Random(0).sample(papers, min(_ABSTRACTS, len(papers)))
    cells = ({"id": each.id, "title": each.title, "abstract": each.abstract} for each in chosen)
    sample = Path(_scratch.name) / "abstracts.jsonl"
    sample.write_text("".join(f"{json.dumps(each)}\n" for each in cells))
    return sample, len(chosen)


def _score(paths: Sequence[Path]) -> None:
    with _gestalt("score", "builtin:iclr", *paths, out="scores.csv").open(encoding="utf-8") as rows:
        if failed := [row["id"] for row in csv.DictReader(rows) if row["error"]]:
            print(f"Counted, but not scored: {', '.join(failed)}", file=sys.stderr)


def _gestalt(*arguments: str | Path, out: str) -> Path:
    path = Path(_scratch.name) / out
    _python("-m", "gestalt_jax.main", *arguments, f"--out={path}")
    return path


def _python(*arguments: str | Path) -> None:
    with tempfile.TemporaryDirectory() as cache:  # so that each round reads its papers
        command, environment = [sys.executable, *arguments], os.environ | {"GESTALT_CACHE": cache}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
