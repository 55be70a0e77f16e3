"""Figure 3 of Structure-Tags: are accepted papers cited more?"""

from pathlib import Path

import numpy as np
from scipy import stats

from gestalt_jax import files
from gestalt_jax.data import tables as user_tables
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import metrics
from gestalt_jax.reports import plots, tables


def citations(table: Path, out: Path) -> None:
    if out.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise UserError(f"--out must end in .png, .pdf or .svg, and {out} does not")
    rows = user_tables.read(files.existing(table, "the table"))
    labels = [(row.paper.accepted, row.paper.citations) for row in rows]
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
        figures = [f"{group.mean():.1f}", interval, f"{np.median(group):g}"]
        summary.append([name, f"{len(group):,}", *figures])
    rho, p_value = stats.spearmanr(accepted, counts)
    low, high = metrics.interval(metrics.spearman, accepted, counts)
    out.parent.mkdir(parents=True, exist_ok=True)
    plots.citation_histograms(groups["accepted"], groups["rejected"], out)
    print(tables.text(summary))
    print(f"\nSpearman's ρ = {rho:.3f} (95% interval {low:.3f} to {high:.3f}, p = {p_value:.2g})")
    print(f"Left out {len(labels) - len(counts):,} rows that lack a decision or a count.")
    print(f"The histograms are in {out}")
