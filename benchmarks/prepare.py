"""Turns a table or PeerRead, and a folder of PDFs, into the arrays that the benchmark reads.

    python -m benchmarks.prepare --papers=PeerRead --pdfs=pdfs/ --out=inputs.npz

Only this step needs TFDS, spaCy and PDFium.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from benchmarks.work import ABSTRACTS, PDFS
from gestalt_jax import load_config
from gestalt_jax.data.page_grids import GridPreprocessor
from gestalt_jax.data.text.vocabulary import Vocabulary
from gestalt_jax.paper import Paper
from gestalt_jax.training import datasets
from gestalt_jax.training.families import registry

PAPERS = 400


def prepare(papers: Path, pdfs: Path, out: Path) -> None:
    variant = "peerread_iclr" if papers.is_dir() else "accept"
    settings = load_config(f"han_st:{variant}", {"data.path": papers})
    training = datasets.prepare(settings, registry.create(settings).preprocessor()).splits["train"]
    vocabulary = Vocabulary.build(training, 10_000, 3)
    chosen = [training[index] for index in range(min(PAPERS, len(training)))]
    paths = sorted(pdfs.rglob("*.pdf"))[: 2 * PDFS]
    read = GridPreprocessor(224, 224)([Paper(path.stem, pdf=str(path)) for path in paths])
    abstracts = (paper.abstract for paper in datasets.open_corpus(settings).papers("train"))
    np.savez_compressed(
        out,
        tokens=np.concatenate([vocabulary.encode(example) for example in chosen]),
        lengths=np.concatenate([vocabulary.lengths(example) for example in chosen]),
        sentences=[len(example["lengths"]) for example in chosen],
        sheets=[example["sheet"] for example in read if isinstance(example, dict)][:PDFS],
        abstracts=list(itertools.islice(filter(None, abstracts), ABSTRACTS)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--papers", "--pdfs", "--out"):
        parser.add_argument(flag, type=Path, required=True)
    prepare(**vars(parser.parse_args()))
