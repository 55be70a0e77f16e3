"""Time and peak memory of whole commands, on some generated data and on ten times as much.

python -m benchmarks.scaling {train,score,s2orc,builtin_abstracts,builtin_pdfs,read_pdfs}

Generated papers are short and plain. For the speed on real ones, see `benchmarks.conference`.
"""

import argparse
import dataclasses
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from gestalt_jax.data.builders import synthetic

_GESTALT = [sys.executable, "-m", "gestalt_jax.main"]
_PREPARE_S2ORC = """
import sys
from gestalt_jax import load_config
from gestalt_jax.training import datasets
datasets.open_corpus(load_config("han_st:s2orc", {"data.path": sys.argv[1]}))
"""
_SHARD_ROWS, _DISTINCT_PDFS = 100_000, 50


def measure(command: list[str], scratch: Path) -> str:
    environment = os.environ | {"GESTALT_CACHE": str(scratch / "cache")}
    start = time.perf_counter()
    with (scratch / "log").open("w") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit((scratch / "log").read_text())
    return f"{time.perf_counter() - start:.0f} s, peak {usage.ru_maxrss / 1e6:.2f} GB"


def train(size: int, scratch: Path) -> list[str]:
    flags = [f"--config.data.options.papers={size}", "--config.epochs=1"]
    return [*_GESTALT, "--config=han_st", *flags, f"--workdir={scratch / 'run'}"]


def score(size: int, scratch: Path) -> list[str]:
    measure(train(600, scratch), scratch)
    return _scoring(str(scratch / "run"), _table(size, scratch), scratch)


def builtin_abstracts(size: int, scratch: Path) -> list[str]:
    return _scoring("builtin:iclr", _table(size, scratch, body=""), scratch)


def builtin_pdfs(size: int, scratch: Path) -> list[str]:
    return _scoring("builtin:iclr", _folder(size, scratch), scratch)


def read_pdfs(size: int, scratch: Path) -> list[str]:
    return [*_GESTALT, "read", str(_folder(size, scratch)), f"--out={scratch / 'read.jsonl'}"]


def _scoring(run: str, papers: Path, scratch: Path) -> list[str]:
    return [*_GESTALT, "score", run, str(papers), f"--out={scratch / 'scores.csv'}"]


def _table(size: int, scratch: Path, **fields: str) -> Path:
    with (scratch / "papers.jsonl").open("w") as lines:
        for index in range(size):
            print(json.dumps(dataclasses.asdict(synthetic.paper(1, index)) | fields), file=lines)
    return scratch / "papers.jsonl"


def _folder(size: int, scratch: Path) -> Path:
    """Copies of a few PDFs of 8 pages. Each copy is read anew."""
    paths = [scratch / "pdfs" / f"{index}.pdf" for index in range(size)]
    paths[0].parent.mkdir()
    for index, path in enumerate(paths):
        if index < _DISTINCT_PDFS:
            synthetic.write(synthetic.paper(1, index), "layout", path)
        else:
            shutil.copyfile(paths[index % _DISTINCT_PDFS], path)
    return paths[0].parent


def s2orc(size: int, scratch: Path) -> list[str]:
    """A tenth are computer science, a quarter have a parse, and each is cited 10 times."""
    queries = {
        "metadata": f"""SELECT i::TEXT AS paper_id, 'Title ' || i AS title,
            repeat(md5(i::TEXT) || ' ', 10) AS abstract, 1990 + hash(i, 1) % 30 AS year,
            [if(hash(i, 2) % 10 = 0, 'Computer Science', 'Biology')] AS mag_field_of_study,
            [(hash(i, k, 3) % {size})::TEXT FOR k IN range(10)] AS inbound_citations FROM ids""",
        "pdf_parses": """SELECT i::TEXT AS paper_id, [{'text': 'We study.'}] AS abstract,
            [{'section': 'Part', 'text': repeat(md5(i || '/' || k), 30)} FOR k IN range(4)]
            AS body_text FROM ids WHERE i % 4 = 0""",
    }
    for folder, query in queries.items():
        (scratch / "s2orc" / folder).mkdir(parents=True)
        for start in range(0, size, _SHARD_ROWS):
            ids = f"WITH ids(i) AS (FROM range({start}, {start + _SHARD_ROWS}))"
            shard = scratch / "s2orc" / folder / f"{folder}_{start}.jsonl.gz"
            duckdb.execute(f"COPY ({ids} {query}) TO ? (FORMAT json)", [str(shard)])
    return [sys.executable, "-c", _PREPARE_S2ORC, str(scratch / "s2orc")]


JOBS = {
    "train": (train, 3000),
    "score": (score, 1000),
    "s2orc": (s2orc, 200_000),
    "builtin_abstracts": (builtin_abstracts, 10_000),
    "builtin_pdfs": (builtin_pdfs, 1000),
    "read_pdfs": (read_pdfs, 1000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    command, smaller = JOBS[parser.parse_args().job]
    for size in (smaller, 10 * smaller):
        with tempfile.TemporaryDirectory() as folder:
            print(
                f"{size:,} papers: {measure(command(size, Path(folder)), Path(folder))}", flush=True
            )
