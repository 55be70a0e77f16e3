"""Figure 3 of Structure-Tags: are accepted papers cited more?"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy import stats

from gestalt_jax import figures, files, outputs
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import metrics
from gestalt_jax.reading import tables

_SUFFIXES = (".png", ".pdf", ".svg")


@dataclasses.dataclass(frozen=True)
class Study:
    summary: list[list[str]]  # a header, then a row each for accepted and rejected papers
    rho: float  # Spearman's, between the decision and the count
    interval: list[float]
    p_value: float
    left_out: int  # rows without a decision or a count


def citations(
    table: str | Path,
    out: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    encoding: str = "",
) -> Study:
    """Draws the two histograms at `out`."""
    outputs.claim(out, "citations", _SUFFIXES)  # and again once the PDFs that it names are known
    table = files.existing(table, "the table")
    layout = tables.TableLayout(columns or {}, encoding)
    tables.survey(table, layout, ("accepted", "citations")).log()
    labels, named = [], []
    for row in tables.read(table, layout=layout):
        labels.append((row.paper.accepted, row.paper.citations))
        named.append(row.paper.pdf)
    output = outputs.claim(out, "citations", _SUFFIXES, also_read=[table, *named])
    accepted, counts = np.array([pair for pair in labels if None not in pair]).reshape(-1, 2).T
    groups = {"accepted": counts[accepted == 1], "rejected": counts[accepted == 0]}
    if min(map(len, groups.values())) < 2 or counts.min() == counts.max():
        raise UserError(
            f"{table} needs accepted and rejected papers with varying 'citations'; it has "
            f"{len(groups['accepted'])} accepted and {len(groups['rejected'])} rejected with one"
        )
    summary = [["papers", "n", "mean", "95% interval", "median"]]
    for name, group in groups.items():
        interval = "{:.1f} to {:.1f}".format(*metrics.interval(metrics.mean, group))
        cells = [f"{group.mean():.1f}", interval, f"{np.median(group):g}"]
        summary.append([name, f"{len(group):,}", *cells])
    rho, p_value = stats.spearmanr(accepted, counts)
    rho_interval = metrics.interval(metrics.spearman, accepted, counts)
    with output.writing() as draft:
        figures.citation_histograms(groups["accepted"], groups["rejected"], draft)
    return Study(summary, rho, rho_interval, p_value, len(labels) - len(counts))
