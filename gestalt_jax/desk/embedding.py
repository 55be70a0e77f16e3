"""A vector for each paper, from the layer below a run's prediction."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from gestalt_jax import outputs
from gestalt_jax.desk.preparation import Prepared
from gestalt_jax.desk.scoring import Input, Scorer
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import sources, tables
from gestalt_jax.terminal import bar
from gestalt_jax.training.run_folder import Run


@dataclasses.dataclass(frozen=True)
class Embeddings:
    ids: list[str]
    vectors: np.ndarray  # float32 [papers, size], in the order of `ids`
    kept: dict[str, list[str]]  # for each column that was asked for, its cells in that order
    failures: list[Unreadable]  # the papers that have no vector

    def save(self, out: outputs.Output) -> None:
        """Without pickle, so that `np.load` opens it as it is."""
        texts = {
            **{f"column_{name}": cells for name, cells in self.kept.items()},
            "ids": self.ids,
            "failed_ids": [each.id for each in self.failures],
            "errors": [each.reason for each in self.failures],
        }
        arrays = {name: np.array(values, str) for name, values in texts.items()}
        with out.writing() as draft, draft.open("wb") as stream:
            np.savez(stream, allow_pickle=False, vectors=self.vectors, **arrays)


def embed(
    run: Run | str | Path,
    inputs: Input | Sequence[Input],
    out: str | Path | None = None,
    *,
    keep: Sequence[str] = (),
    precision: str = "",
    columns: Mapping[str, str] | None = None,
    encoding: str = "",
    pdfs: str | Path = "",
) -> Embeddings:
    """Reads and embeds a few papers at a time, so that only the vectors must fit in memory."""
    scorer = Scorer(run, precision)
    inputs = [inputs] if isinstance(inputs, str | Path | Paper) else list(inputs)
    if output := outputs.claim(out, "embed", [".npz"], inputs) if out else None:
        inputs = output.among(inputs)

    ids, vectors, failures = [], [], []
    kept: dict[str, list[str]] = {name: [] for name in keep}
    blocks = scorer.examples(sources.unopened(inputs, scorer.layout(columns, encoding, pdfs), keep))
    for found in bar((each for block in blocks for each in _embedded(scorer, block)), "Embedding"):
        if isinstance(found, Unreadable):
            failures.append(found)
            continue
        paper, vector = found
        ids.append(paper.id)
        vectors.append(vector)
        for name, cells in kept.items():
            cells.append(tables.cell_text(paper.cells.get(tables.columns.key(name))))
    if not ids:
        cause = f"{failures[0].id}: {failures[0].reason}" if failures else "no paper was given"
        raise UserError(f"nothing could be embedded ({cause})")
    done = Embeddings(ids, np.stack(vectors), kept, failures)
    if output:
        done.save(output)
    return done


def _embedded(
    scorer: Scorer, block: Sequence[Prepared]
) -> Iterator[tuple[Prepared, np.ndarray] | Unreadable]:
    usable = [each.result for each in block if not isinstance(each.result, Unreadable)]
    vectors = iter(scorer.predictor.vectors(usable) if usable else [])
    for each in block:
        yield each.result if isinstance(each.result, Unreadable) else (each, next(vectors))
