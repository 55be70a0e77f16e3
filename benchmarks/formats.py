"""How well a paper's reading agrees between its PDF and another format.

    python -m benchmarks.formats PAIRS.csv

The table has the columns `pdf` and `other`, with paths relative to it.
"""

import collections
import csv
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import stats

import gestalt_jax
from gestalt_jax import Reading
from gestalt_jax.desk import tables
from gestalt_jax.evaluation import metrics
from gestalt_jax.evaluation.triage import Share
from gestalt_jax.reading import structure

Pair = tuple[Reading, Reading]


def measure_rows(pairs: Sequence[Pair]) -> list[list[str]]:
    rows = [["measure", "equal", "within 1 or 10%", "ρ", "mean in the PDF", "in the other"]]
    for name in (name for name in structure.MEASURES if name not in structure.NEED_PAGES):
        values = [[(each.structure or {}).get(name) for each in pair] for pair in pairs]
        pdf, other = np.array(values, float).T
        gaps = np.abs(pdf - other)  # NaN where either is missing, which counts as a difference
        is_count = name not in structure.YES_OR_NO
        near = np.sum(gaps <= np.maximum(1, 0.1 * pdf))
        varies = is_count and np.nanstd(pdf) > 0 and np.nanstd(other) > 0
        rho = stats.spearmanr(pdf, other, nan_policy="omit").statistic if varies else np.nan
        rows.append(
            [
                name,
                str(Share(int(np.sum(gaps == 0)), len(pairs))),
                str(near) * is_count,
                f"{rho:.2f}" * bool(varies),
                *(f"{np.nanmean(each):.2f}" for each in (pdf, other)),
            ]
        )
    return rows


def text_rows(pairs: Sequence[Pair]) -> list[list[str]]:
    """The share of words that two readings have in common, as Dice's coefficient."""
    rows = [["text", "papers", "mean overlap", "95% interval"]]
    for part in ("title", "abstract", *structure.ROLES[:-2]):
        both = ([_words(each, part) for each in pair] for pair in pairs)
        shares = np.array([2 * (a & b).total() / (a + b).total() for a, b in both if a or b])
        if len(shares):
            interval = "{:.3f} to {:.3f}".format(*metrics.interval(metrics.mean, shares))
            rows.append([part, str(len(shares)), f"{shares.mean():.3f}", interval])
    return rows


def score_rows(pairs: Sequence[Pair]) -> list[list[str]]:
    rows = [["model", "correlation of the scores", "the PDF's less the other's"]]
    for model in ("builtin:iclr", "builtin:han_st"):
        scored = gestalt_jax.Scorer(model).score_blocks(pairs)
        pdf, other = np.array([row.calibrated for row in scored]).reshape(-1, 2).T
        together, shift = stats.pearsonr(pdf, other), metrics.interval(metrics.mean, pdf - other)
        correlation = "{:.2f} ({:.2f} to {:.2f})".format(
            together[0], *together.confidence_interval()
        )
        rows.append(
            [
                model,
                correlation,
                "{:+.3f} ({:+.3f} to {:+.3f})".format(np.mean(pdf - other), *shift),
            ]
        )
    return rows


def _words(reading: Reading, part: str) -> collections.Counter[str]:
    own = " ".join(section.text for section in reading.sections if section.role == part)
    text = own if part in structure.ROLES else getattr(reading.paper, part)
    return collections.Counter(re.findall(r"[a-z]{3,}", text.lower()))


def main(table: Path) -> None:
    with table.open(encoding="utf-8", newline="") as stream:
        paths = [table.parent / row[k] for row in csv.DictReader(stream) for k in ("pdf", "other")]
    read = list(gestalt_jax.read(*paths))
    both = zip(read[::2], read[1::2], strict=True)
    pairs = [(a, b) for a, b in both if isinstance(a, Reading) and isinstance(b, Reading)]
    print(f"{len(pairs)} of {len(read) // 2} papers were read in both formats.")
    print(
        *(tables.markdown(rows(pairs)) for rows in (measure_rows, text_rows, score_rows)),
        sep="\n\n",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
