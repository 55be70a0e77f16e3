"""Turns a table or PeerRead, and a folder of PDFs, into the arrays that the benchmark reads.

    python -m benchmarks.prepare --papers=PeerRead --pdfs=pdfs/ --out=inputs.npz

Only this step needs TFDS, spaCy and PDFium.
"""

import argparse
from pathlib import Path

import numpy as np

from gestalt_jax import config
from gestalt_jax.data.pages import SheetReader
from gestalt_jax.data.paper import Paper
from gestalt_jax.data.vocabulary import Vocabulary
from gestalt_jax.pipelines import datasets, inputs

PAPERS, SHEETS = 400, 16


def prepare(papers: Path, pdfs: Path, out: Path) -> None:
    variant = "peerread_iclr" if papers.is_dir() else "accept"
    settings = config.load(f"han_st:{variant}", {"data.path": papers})
    training = datasets.prepare(settings, inputs.reader(settings)).splits["train"]
    vocabulary = Vocabulary.build(training, 10_000, 3)
    chosen = [training[index] for index in range(min(PAPERS, len(training)))]
    paths = sorted(pdfs.rglob("*.pdf"))[: 2 * SHEETS]
    read = SheetReader(224, 224)([Paper(path.stem, pdf=str(path)) for path in paths])
    np.savez_compressed(
        out,
        tokens=np.concatenate([vocabulary.encode(example) for example in chosen]),
        lengths=np.concatenate([vocabulary.lengths(example) for example in chosen]),
        sentences=[len(example["lengths"]) for example in chosen],
        sheets=[example["sheet"] for example in read if isinstance(example, dict)][:SHEETS],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--papers", "--pdfs", "--out"):
        parser.add_argument(flag, type=Path, required=True)
    prepare(**vars(parser.parse_args()))
