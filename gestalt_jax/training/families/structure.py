"""A linear model of a paper's measured structure: its figures, equations, references and so on."""

import dataclasses
import operator
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gestalt_jax import files
from gestalt_jax.data.examples import Dataset, Example, Preprocessor
from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import Paper
from gestalt_jax.reading import file_cache, isolation
from gestalt_jax.reading.structure import MEASURES, describe
from gestalt_jax.training import results
from gestalt_jax.training.families import linear
from gestalt_jax.training.families.features import Standardised
from gestalt_jax.training.run_folder import Run

PENALTIES = (1.0, 10.0, 100.0, 1000.0)
_structure = operator.itemgetter("structure")
_FILE = "structure.json"
_MOST_DEVIATIONS = 3


@dataclasses.dataclass(frozen=True)
class StructurePreprocessor:
    """Gives `structure`: the `MEASURES` in order, with NaN for one that could not be taken."""

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        return isolation.map_files(_example, papers)


def _example(path: Path) -> Example:
    measured = file_cache.read(path).structure or {}
    return {"structure": np.array([measured.get(name) for name in MEASURES], np.float64)}


class Structure(linear.LinearFamily):
    """A weight is the effect of one standard deviation of ln(1 + the measure)."""

    title = "How it is built"

    def preprocessor(self, *, keep_short: bool = False, bodies: bool = True) -> Preprocessor:
        return StructurePreprocessor()

    def fit(self, run: Run, dataset: Dataset) -> None:
        training, validation = dataset.splits["train"], dataset.splits["validation"]
        logarithms = np.ma.masked_invalid(np.log1p([each["structure"] for each in training]))
        means, spreads = logarithms.mean(axis=0).filled(0), logarithms.std(axis=0).filled(0)
        view = Standardised(
            _structure, means, np.where(spreads > 1e-6, spreads, 1), _MOST_DEVIATIONS
        )
        seen, held_out = map(view.dense, (training, validation))
        penalty, weights, bias = self.best_fit(run.task, dataset, seen, held_out, PENALTIES)

        rows = zip(MEASURES, means, view.spreads, weights.tolist(), strict=True)
        measures = {name: {"mean": m, "spread": s, "weight": w} for name, m, s, w in rows}
        files.write_json(run.path / _FILE, {"measures": measures, "bias": bias.squeeze().tolist()})
        results.finish(run, results.predict(dataset, self.load(run).scores), {"penalty": penalty})

    def load(self, run: Run) -> "StructurePredictor":
        with files.intact(run.path / _FILE):
            saved = files.read_json(run.path / _FILE)
            means, spreads, weights = (
                np.array([saved["measures"][name][part] for name in MEASURES])
                for part in ("mean", "spread", "weight")
            )
            view = Standardised(_structure, means, spreads, _MOST_DEVIATIONS)
            model = linear.LinearModel({"structure": view}, weights, intercept=saved["bias"])
        return StructurePredictor(run, self.scoring_preprocessor(run), model)


class StructurePredictor(linear.LinearPredictor):
    def vectors(self, examples: Iterable[Example]) -> np.ndarray:
        return self.model.views["structure"].dense(examples).astype(np.float32)

    def evidence(self, paper: Paper, example: Example) -> dict[str, Any]:
        weights = self.task.towards(self.model.weights, self.scores([example]))
        measured = zip(
            self.vectors([example])[0] * weights, MEASURES, example["structure"], strict=True
        )
        return linear.strongest(((e, describe(name, value)) for e, name, value in measured if e), 4)
