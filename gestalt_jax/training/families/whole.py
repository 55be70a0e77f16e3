"""The family that reads a whole paper, and explains its score by parts."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gestalt_jax.data.examples import Dataset, Example, Preprocessor, array_text
from gestalt_jax.data.text import whole
from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.paper import Paper
from gestalt_jax.reading.result import Reading
from gestalt_jax.training import results
from gestalt_jax.training.families import base, linear
from gestalt_jax.training.families.whole_regression import WholeRegression, fit
from gestalt_jax.training.run_folder import Run

_MOST_REPEATS, _MOST_UNCITED = 10, 60  # more are in under 1 in 100 real papers


class Whole(base.Family):
    title = "The whole paper"
    uses_devices, learns_one_number = False, True

    def check(self) -> None:
        linear.check_also(self.config)

    def preprocessor(self, *, keep_short: bool = False, bodies: bool = True) -> Preprocessor:
        return whole.WholePreprocessor(self.config.data.max_characters)

    def train(self, run: Run, dataset: Dataset) -> None:
        """The validation papers first give the line from standing to score, and then train too."""
        validation = dataset.splits["validation"]
        first = fit(self.config, linear.standings(self.config, dataset, ["train"]))
        line = linear.line(run.task, first.standings(validation), validation.labels)
        both = linear.standings(self.config, dataset, ["train", "validation"])
        final = fit(self.config, both, self.config.model.resamples)
        first, final = (dataclasses.replace(each, line=line) for each in (first, final))
        final.save(run.path)

        def predictions(papers: Dataset) -> dict[str, Any]:
            models = {"validation": first, "test": final}
            return {
                split: results.predict_split(papers, split, model.scores(run.task, part))
                for split, model in models.items()
                for part in [papers.splits[split]]
            }

        chosen = dict(zip(("slope", "intercept"), line, strict=True))
        also = predictions(dataset.also) if dataset.also else None
        results.finish(run, predictions(dataset), chosen, also)

    def load(self, run: Run) -> base.Predictor:
        return WholePredictor(run, self.scoring_preprocessor(run))


class WholePredictor(base.Predictor):
    is_portable = True

    def __init__(self, run: Run, preprocessor: Preprocessor) -> None:
        super().__init__(run, preprocessor)
        self.task, self.regression = run.task, WholeRegression.load(run.path)

    def read_found(self, readings: Sequence[Reading]) -> Sequence[Any]:
        assert isinstance(self.preprocessor, whole.WholePreprocessor)
        return self.preprocessor.of_readings(readings)

    def scores(self, examples: Iterable[Example]) -> np.ndarray:
        return self.regression.scores(self.task, examples)

    def vectors(self, examples: Iterable[Example]) -> np.ndarray:
        return linear.sketch(map(self.regression.terms, examples))

    def unknown_share(self, example: Example) -> float:
        return self.regression.unknown_share(example)

    def warnings(self, example: Example) -> Iterator[str]:
        yield from super().warnings(example)
        repeated, uncited = example["padding"]
        if repeated > _MOST_REPEATS:
            yield f"Repeated text: {repeated:,} sentences occur earlier too, and count only once."
        if uncited > _MOST_UNCITED:
            yield f"{uncited:,} references do not count: the main text seems not to cite them."

    def evidence(self, paper: Paper, example: Example) -> dict[str, Any]:
        model, words = self.regression, array_text(example["text"]).split()
        terms = [*words, *map(" ".join, itertools.pairwise(words))]
        totals: dict[str, float] = collections.defaultdict(float)
        for term, effect in zip(terms, model.term_effects(example)[1], strict=True):
            if not FUNCTION_WORDS.issuperset(term.split()):
                totals[term] += effect
        strongest = linear.strongest((effect, term) for term, effect in totals.items())
        return strongest | {"contributions": self._contributions(example)}

    def _contributions(self, example: Example) -> list[base.Contribution]:
        model = self.regression
        present = np.isin(range(len(whole.PARTS)), example["parts"])
        usual = np.expm1(model.centres)
        labels = [
            ("prose", "", ""),
            *(
                ("prose", n, "" if p else "not found")
                for n, p in zip(whole.PARTS, present, strict=True)
            ),
            *[("prose", "reference list", "")] * bool(len(model.reference_hashes)),
            ("structure", "", ""),
            *(
                (
                    "structure",
                    name,
                    "not found" if np.isnan(own) else f"{own:,.0f}; usually {most:,.0f}",
                )
                for name, own, most in zip(
                    whole.MEASURES.values(), example["measures"], usual, strict=True
                )
            ),
        ]

        def effects(of: WholeRegression) -> np.ndarray:
            prose, structure = of.part_effects(example) - of.usual_parts, of.effects(example)
            return np.array([prose.sum(), *prose, structure.sum(), *structure])

        # On this scale the parts add up to the score less that of a usual paper.
        standing = model.standings([example])[0] or 1e-9
        ends = self.task.from_linear(model.line[0] * np.array([0, standing]) + model.line[1])
        scale = (ends[1] - ends[0]) / standing
        noise = np.reshape(list(map(effects, model.noise)), (-1, len(labels)))
        margins = 1.96 * np.sqrt(np.sum(noise**2, axis=0) / max(len(noise), 1))
        rows = zip(labels, scale * effects(model), scale * margins, strict=True)
        return [base.Contribution(*label, float(each), float(m)) for label, each, m in rows]
