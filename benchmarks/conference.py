"""Reads, checks and scores a conference of real PDFs, and does it again after ten have changed.

    python -m benchmarks.conference pdfs/ [--papers=10000]

If the folder has too few, each is used several times, under names that make it be read anew. The
memory is that of all processes together, with shared pages counted once. This needs Linux.
"""

import argparse
import itertools
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pypdfium2 as pdfium

_CHANGED, _PLAIN_SAMPLE = 10, 200


def measure(scratch: Path) -> str:
    command = [sys.executable, "-m", "gestalt_jax.main", "score", "builtin:iclr", "pdfs"]
    start, peak = time.perf_counter(), 0
    with (scratch / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "--out=scores.xlsx"],
            cwd=scratch,
            env=os.environ | {"GESTALT_CACHE": str(scratch / "cache")},
            stdout=log,
            stderr=log,
        )
        while process.poll() is None:
            peak = max(peak, _kilobytes(process.pid))
            time.sleep(0.5)
    if not (scratch / "scores.xlsx").exists():
        raise SystemExit((scratch / "log").read_text())
    return f"{time.perf_counter() - start:.0f} s, peak {peak / 1e6:.2f} GB"


def _kilobytes(pid: int) -> int:
    try:
        own = re.findall(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
        lists = [each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:  # it has ended meanwhile
        return 0
    return sum(map(int, own)) + sum(_kilobytes(int(child)) for child in " ".join(lists).split())


def plain_text_seconds(paths: list[Path]) -> float:
    """For one paper, on one core."""
    start = time.perf_counter()
    for page in itertools.chain.from_iterable(map(pdfium.PdfDocument, paths)):
        page.get_textpage().get_text_range()
    return (time.perf_counter() - start) / len(paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdfs", type=Path)
    parser.add_argument("--papers", type=int, default=10_000)
    options = parser.parse_args()
    real = sorted(options.pdfs.resolve().rglob("*.pdf"))
    random.Random(0).shuffle(real)
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name) / "pdfs").mkdir()
        paths = [folder / f"{number}.pdf" for number in range(options.papers)]
        for path, source in zip(paths, itertools.cycle(real)):
            path.symlink_to(source)
        plain = plain_text_seconds(paths[:_PLAIN_SAMPLE])
        print(f"PDFium's plain text: {plain * len(paths):.0f} s on one core", flush=True)
        print(f"{len(paths):,} papers: {measure(folder.parent)}", flush=True)
        for path, source in zip(paths[:_CHANGED], reversed(real), strict=False):
            path.unlink()
            shutil.copyfile(source, path)
        print(f"After {_CHANGED} have changed: {measure(folder.parent)}")
        kept = sum(each.stat().st_size for each in folder.parent.glob("cache/files/*/*"))
        print(f"The cache holds {kept / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
