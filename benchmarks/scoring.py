"""The speed of `gestalt score builtin:iclr` on real papers, from a new interpreter to the sheet.

python -m benchmarks.scoring --abstracts=iclr.jsonl.gz --papers acl_pdfs review_pdfs markdown

Abstracts are compared with scikit-learn's HashingVectorizer of words and word pairs, and PDFs with
PDFium's plain text. Each peer runs on one core.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pypdfium2 as pdfium
from tabulate import tabulate

from gestalt_jax.reading import formats, tables
from gestalt_jax.reading.pdf.extraction import MAX_PAGES

_HASHING = """
import json, sys, time
from sklearn.feature_extraction.text import HashingVectorizer
texts = [f"{row['title']} {row['abstract']}" for row in map(json.loads, open(sys.argv[1]))]
start = time.perf_counter()
HashingVectorizer(ngram_range=(1, 2)).transform(texts)
print(time.perf_counter() - start)
"""
Row = tuple[str, int, float]  # the work, its papers and its seconds


def of_abstracts(table: Path, count: int, rounds: int, scratch: Path) -> list[Row]:
    rows = tables.rows(table, labels=False)
    papers = [row.paper for row in rows if isinstance(row, tables.Row) and row.paper.abstract]
    chosen, sample = _sample(papers, count), scratch / "abstracts.jsonl"
    cells = ({"id": each.id, "title": each.title, "abstract": each.abstract} for each in chosen)
    sample.write_text("".join(f"{json.dumps(each)}\n" for each in cells))
    ours, peers, calls = [], [], []
    for _ in range(rounds):
        ours.append(_score([sample], scratch))
        seconds, printed = _python("-c", _HASHING, sample)
        peers.append(seconds)
        calls.append(float(printed))
    return [
        ("Abstracts", len(chosen), min(ours)),
        ("HashingVectorizer, as a script", len(chosen), min(peers)),
        ("HashingVectorizer, the call alone", len(chosen), min(calls)),
    ]


def of_whole_papers(folder: Path, count: int, scratch: Path) -> list[Row]:
    chosen = _sample(sorted(filter(formats.is_document, folder.rglob("*.*"))), count)
    rows = [(f"Whole papers in {folder}", len(chosen), _score(chosen, scratch))]
    if pdfs := [path for path in chosen if path.suffix.lower() == ".pdf"]:
        rows.append(("PDFium's plain text of them", len(pdfs), _plain_text(pdfs)))
    return rows


def _sample(items: list, count: int) -> list:
    if not items:
        raise SystemExit("an input holds no papers")
    return random.Random(0).sample(items, min(count, len(items)))


def _score(inputs: Sequence[Path], scratch: Path) -> float:
    out = scratch / "scores.csv"
    seconds, _ = _python("-m", "gestalt_jax.main", "score", "builtin:iclr", *inputs, f"--out={out}")
    with out.open(encoding="utf-8") as stream:
        if failed := [row["id"] for row in csv.DictReader(stream) if row["error"]]:
            print(f"Counted, but not scored: {', '.join(failed)}", file=sys.stderr)
    return seconds


def _plain_text(pdfs: Sequence[Path]) -> float:
    start = time.perf_counter()
    for path in pdfs:
        with pdfium.PdfDocument(path) as document:
            for number in range(min(len(document), MAX_PAGES)):
                document[number].get_textpage().get_text_range()
    return time.perf_counter() - start


def _python(*arguments: str | Path) -> tuple[float, str]:
    """The seconds that it took, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--abstracts", type=Path, help="a table")
    parser.add_argument("--papers", type=Path, nargs="*", default=[], help="folders of documents")
    parser.add_argument("--rows", type=int, default=5000, help="to sample from the table")
    parser.add_argument("--files", type=int, default=64, help="to sample from each folder")
    parser.add_argument("--rounds", type=int, default=3, help="on the table; the fastest counts")
    asked, rows = parser.parse_args(), []
    if not asked.abstracts and not asked.papers:
        parser.error("give --abstracts, --papers or both")
    with tempfile.TemporaryDirectory() as scratch:
        if asked.abstracts:
            rows += of_abstracts(asked.abstracts, asked.rows, asked.rounds, Path(scratch))
        for folder in asked.papers:
            rows += of_whole_papers(folder, asked.files, Path(scratch))
    rates = [(*row, row[1] / row[2]) for row in rows]
    print(tabulate(rates, ("Work", "Papers", "Seconds", "A second"), "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
