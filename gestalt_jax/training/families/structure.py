"""A linear model of a paper's measured structure: its figures, equations, references and so on."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gestalt_jax import files
from gestalt_jax.data.examples import Dataset, Example, Preprocessor
from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import Paper
from gestalt_jax.reading import document_cache, isolation
from gestalt_jax.reading.result import Reading
from gestalt_jax.reading.structure import MEASURES, describe
from gestalt_jax.training import results
from gestalt_jax.training.families import base, linear
from gestalt_jax.training.run_folder import Run

PENALTIES = (1.0, 10.0, 100.0, 1000.0)
_FILE = "structure.json"
_MOST_DEVIATIONS = 3  # so that one miscounted measure cannot decide a score


@dataclasses.dataclass(frozen=True)
class StructurePreprocessor:
    """Gives `structure`: the `MEASURES` in order, with NaN for one that could not be taken."""

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        return isolation.map_files(functools.partial(_example, document_cache.reader()), papers)


def _example(read: Callable[[Path], Reading], path: Path) -> Example:
    measured = read(path).structure or {}
    return {"structure": np.array([measured.get(name) for name in MEASURES], np.float64)}


class Structure(base.Family):
    title = "How it is built"
    uses_devices = False

    def preprocessor(self, *, keep_short: bool = False, bodies: bool = True) -> Preprocessor:
        return StructurePreprocessor()

    def train(self, run: Run, dataset: Dataset) -> None:
        training, validation = dataset.splits["train"], dataset.splits["validation"]
        logarithms = np.ma.masked_invalid(_logarithms(training))
        spreads = logarithms.std(axis=0).filled(0)
        unfitted = StructureRegression(
            run, logarithms.mean(axis=0).filled(0), np.where(spreads > 1e-6, spreads, 1)
        )
        seen, held_out = map(unfitted.features, (training, validation))
        penalty, weights, bias = linear.best_fit(run, dataset, seen, held_out, PENALTIES)
        model = dataclasses.replace(unfitted, weights=weights, bias=bias.squeeze().tolist())
        model.save()
        results.finish(run, results.predict(dataset, model.scores), {"penalty": penalty})

    def load(self, run: Run) -> base.Predictor:
        return StructurePredictor(run, self.scoring_preprocessor(run))


@dataclasses.dataclass(frozen=True)
class StructureRegression:
    """A weight is the effect of one standard deviation of ln(1 + the measure)."""

    run: Run
    means: np.ndarray
    spreads: np.ndarray
    weights: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(len(MEASURES)))
    bias: Any = 0.0  # like each weight, a number, or one for each of a user's classes

    def features(self, examples: Iterable[Example]) -> np.ndarray:
        standardised = np.nan_to_num((_logarithms(examples) - self.means) / self.spreads)
        return standardised.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def scores(self, examples: Iterable[Example]) -> np.ndarray:
        return self.run.task.from_linear(self.features(examples) @ self.weights + self.bias)

    def strongest_measures(self, example: Example) -> dict[str, Any]:
        weights = self.run.task.towards(self.weights, self.scores([example]))
        effects = self.features([example])[0] * weights
        measured = zip(effects, MEASURES, example["structure"], strict=True)
        return linear.strongest(((e, describe(name, value)) for e, name, value in measured if e), 4)

    def save(self) -> None:
        rows = zip(MEASURES, self.means, self.spreads, self.weights.tolist(), strict=True)
        measures = {name: {"mean": m, "spread": s, "weight": w} for name, m, s, w in rows}
        files.write_json(self.run.path / _FILE, {"measures": measures, "bias": self.bias})


class StructurePredictor(base.Predictor):
    def __init__(self, run: Run, preprocessor: Preprocessor) -> None:
        super().__init__(run, preprocessor)
        with files.intact(run.path / _FILE):
            saved = files.read_json(run.path / _FILE)
            means, spreads, weights = (
                np.array([saved["measures"][name][part] for name in MEASURES])
                for part in ("mean", "spread", "weight")
            )
            self.regression = StructureRegression(run, means, spreads, weights, saved["bias"])

    def scores(self, examples: Iterable[Example]) -> np.ndarray:
        return self.regression.scores(examples)

    def vectors(self, examples: Iterable[Example]) -> np.ndarray:
        return self.regression.features(examples).astype(np.float32)

    def evidence(self, paper: Paper, example: Example) -> dict[str, Any]:
        return self.regression.strongest_measures(example)


def _logarithms(examples: Iterable[Example]) -> np.ndarray:
    return np.log1p([example["structure"] for example in examples])
