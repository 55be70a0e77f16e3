"""Writes a score, or the reason for none, for every paper given."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from gestalt_jax import Score, Scorer, files
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import triage
from gestalt_jax.scoring import rounded


def score(run: Path, inputs: Sequence[Path], out: Path, max_loss: float | None = None) -> None:
    scorer = Scorer(run)
    files.check_output(out, [*inputs, *scorer.run.path.glob("*")])
    threshold = None if max_loss is None else scorer.threshold(max_loss)
    columns = scorer.columns
    counts: collections.Counter[str] = collections.Counter()
    first: list[Score] = []

    def rows() -> Iterator[list[Any]]:
        yield columns + ([] if threshold is None else ["flagged"])
        for row in tqdm(scorer.score(*inputs), "Scoring", unit=" papers", leave=False, delay=2):
            flagged = None if threshold is None or row.score is None else row.score < threshold
            counts.update(rows=1, failed=bool(row.error), flagged=bool(flagged))
            if len(first) < 5:
                first.append(row)
            cells = [rounded(row, name) for name in columns]
            yield cells + ([] if threshold is None else [flagged])

    with files.replacing(out) as stream:
        files.write_rows(stream, rows())
    if counts["failed"] == counts["rows"]:
        raise UserError(f"nothing could be scored ({first[0].id}: {first[0].error}); see {out}")
    for row in first if counts["rows"] == len(first) else []:
        said = row.error or f"{row.score:.3f}, percentile {row.percentile:.0f}. {row.warning}"
        print(f"{row.id}: {said}".strip())
    print(f"Scored {counts['rows'] - counts['failed']:,} of {counts['rows']:,} papers into {out}")
    if threshold is not None:
        test = scorer.run.predictions("test")
        lost, removed = triage.outcome(test.labels, test.scores, threshold)
        print(
            f"Flagged {counts['flagged']:,} below {threshold:.4g}. In expectation this loses "
            f"at most {max_loss:.1%} of good papers, if they are like the validation papers.\n"
            f"On the test split:\n  good papers lost {lost}\n  bad papers removed {removed}"
        )
    if scorer.run.dataset["synthetic"]:
        print("This run was trained on the SYNTHETIC sample: it knows nothing about real papers.")
