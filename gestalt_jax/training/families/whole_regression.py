"""One ridge regression on a whole paper's words and its measures.

Like `ngram`, it learns a paper's standing within its cohort. Each measure is set against the
paper's own cohort too, since papers grow longer and cite more every year.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from gestalt_jax import files
from gestalt_jax.data.examples import Example, array_text
from gestalt_jax.data.text import whole
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import cohorts
from gestalt_jax.evaluation.tasks import Task
from gestalt_jax.training.families.linear import Standing

_FILE = "whole.npz"
_SHARED = ("hashes", "reference_hashes", "centres", "spreads", "line")  # with the fits to noise
_MOST_DEVIATIONS = 2.5  # so that one miscounted or inflated measure cannot decide a score
_ENOUGH_FOR_A_MEAN = 200  # papers


@dataclasses.dataclass(frozen=True)
class WholeRegression:
    hashes: np.ndarray  # of the known words and pairs, in order
    reference_hashes: np.ndarray  # the same for the reference list, if that is read
    weights: np.ndarray  # for each of the first, each measure, and each of the second
    centres: np.ndarray  # of ln(1 + each measure), in the cohort that new papers are taken to join
    spreads: np.ndarray  # of the same, within a cohort
    usual_parts: np.ndarray  # what each of `part_effects` adds to the standing of such a paper
    line: Sequence[float] = (1.0, 0.0)  # the slope and intercept from standing to score
    # Fitted to noise, to show how much the weights owe to it.
    noise: Sequence["WholeRegression"] = ()

    def standings(self, examples: Iterable[Example]) -> np.ndarray:
        """0 is the average paper of the cohort that new papers are taken to join."""
        return np.array(list(map(self._total, examples))) - self.usual_parts.sum()

    def terms(self, example: Example) -> tuple[np.ndarray, np.ndarray]:
        return _terms(self.hashes, _counted(example))

    def unknown_share(self, example: Example) -> float:
        words = dataclasses.replace(whole.WORD_PAIRS, longest=1).hashes(array_text(example["text"]))
        return 1 - float(_find(self.hashes, np.sort(words))[1].mean())

    def _total(self, example: Example) -> float:
        places, values = self.terms(example)
        others = self.effects(example).sum() + sum(self._reference_effect(example))
        return values @ self.weights[places] + others

    def _reference_effect(self, example: Example) -> list[float]:
        if not len(self.reference_hashes):
            return []
        places, values = _terms(self.reference_hashes, _counted(example, "references"))
        return [values @ self.weights[-len(self.reference_hashes) :][places]]

    def scores(self, task: Task, examples: Iterable[Example]) -> np.ndarray:
        return task.from_linear(self.line[0] * self.standings(examples) + self.line[1])

    def effects(self, example: Example) -> np.ndarray:
        """What each measure adds to the standing. One that is missing adds nothing."""
        standard = _standardised(np.log1p(example["measures"]) - self.centres, self.spreads)
        return standard * self.weights[len(self.hashes) :][: len(standard)]

    def term_effects(self, example: Example) -> tuple[np.ndarray, np.ndarray]:
        """For each word and then each pair as it occurs: its hash, and what it adds."""
        occurring = whole.WORD_PAIRS.hashes(array_text(example["text"]))
        hashes, which, counts = np.unique(occurring, return_inverse=True, return_counts=True)
        places, values = _terms(self.hashes, (hashes, counts))
        added = np.zeros(len(hashes))
        added[np.isin(hashes, self.hashes)] = values * self.weights[places]
        return occurring, (added / counts)[which]

    def part_effects(self, example: Example) -> np.ndarray:
        """What each of `whole.PARTS` adds, and then the reference list if that is read.

        A pair belongs to the part of its first word.
        """
        parts = np.repeat(example["parts"], [line.count(" ") + 1 for line in whole.lines(example)])
        of_terms = np.concatenate([parts, parts[:-1]])
        prose = np.bincount(of_terms, self.term_effects(example)[1], len(whole.PARTS))
        return np.append(prose, self._reference_effect(example))

    def set_against(self, examples: Sequence[Example]) -> "WholeRegression":
        """The same model, for papers that come from the population of these."""
        centres = _mean(np.log1p([each["measures"] for each in examples]), self.centres)
        usual = np.mean(list(map(self.part_effects, examples)), axis=0)
        noise = [each.set_against(examples) for each in self.noise]
        return dataclasses.replace(self, centres=centres, usual_parts=usual, noise=noise)

    def save(self, folder: Path) -> None:
        arrays = {name: getattr(self, name) for name in _SHARED}
        for name in ("weights", "usual_parts"):
            arrays[name] = np.array([getattr(each, name) for each in (self, *self.noise)])
        np.savez_compressed(folder / _FILE, **arrays)

    @classmethod
    def load(cls, folder: Path) -> "WholeRegression":
        with files.intact(folder / _FILE), np.load(folder / _FILE) as arrays:
            shared = {name: arrays[name] for name in _SHARED}
            own = zip(arrays["weights"], arrays["usual_parts"], strict=True)
            model, *noise = (cls(weights=w, usual_parts=usual, **shared) for w, usual in own)
        return dataclasses.replace(model, noise=noise)


def fit(config: ConfigDict, papers: Sequence[Standing], resamples: int = 0) -> WholeRegression:
    """Each resample is a wild bootstrap: the standings with their signs flipped at random."""
    from scipy import sparse
    from sklearn.linear_model import Ridge

    hashes, words = _term_matrix([_counted(p.example) for p in papers], config.model.min_share)
    if not len(hashes):
        raise UserError("no word occurs in two training papers")
    cited, references = hashes[:0], words[:, :0]
    if config.model.reference_scale:
        cited, references = _term_matrix([_counted(p.example, "references") for p in papers], 0.001)

    logarithms = np.log1p([paper.example["measures"] for paper in papers])
    groups = cohorts.codes([paper.cohort for paper in papers])
    centres = np.array([_mean(logarithms[groups == each], 0) for each in np.unique(groups)])
    deviations = logarithms - centres[groups]
    # A paper that has only the second label may be a cut or revised text, so it teaches words only.
    deviations[[paper.is_also_only for paper in papers]] = np.nan
    spreads = np.maximum(np.sqrt(_mean(deviations**2, 1)), 1e-6)
    views = (words, _standardised(deviations, spreads), references)
    scales = (1, config.model.measure_scale, config.model.reference_scale)
    features = sparse.hstack([s * view for s, view in zip(scales, views, strict=True)], "csr")

    weights = [config.also_only_weight if paper.is_also_only else 1 for paper in papers]
    flips = np.random.default_rng(config.seed).choice([-1, 1], (resamples, len(papers)))
    targets = np.vstack([np.ones(len(papers)), flips]) * [paper.standing for paper in papers]
    ridge = Ridge(config.model.penalty, tol=1e-4).fit(features, targets.T, weights)
    slopes = ridge.coef_.reshape(1 + resamples, -1) * np.repeat(scales, [v.shape[1] for v in views])
    model, *noise = (
        WholeRegression(hashes, cited, each, centres[0], spreads, np.zeros(0))
        for each in slopes.astype(np.float16)
    )
    labelled = [paper for paper in papers if not paper.is_also_only]
    newest = cohorts.newest([paper.cohort for paper in labelled])
    recent = [paper.example for paper in labelled if paper.cohort == newest]
    step = max(len(recent) // _ENOUGH_FOR_A_MEAN, 1)
    return dataclasses.replace(model, noise=noise).set_against(recent[::step])


def _counted(example: Example, view: str = "text") -> tuple[np.ndarray, np.ndarray]:
    return np.unique(whole.WORD_PAIRS.hashes(array_text(example[view])), return_counts=True)


def _term_matrix(
    counted: Sequence[tuple[np.ndarray, np.ndarray]], min_share: float
) -> tuple[np.ndarray, Any]:
    """The hashes of the terms that enough papers have, and the sparse [papers, terms]."""
    from scipy import sparse

    hashes, spread = np.unique(np.concatenate([each[0] for each in counted]), return_counts=True)
    hashes = hashes[spread >= max(min_share * len(counted), 2)]
    if not len(hashes):
        return hashes, sparse.csr_matrix((len(counted), 0))
    columns, values = zip(*(_terms(hashes, each) for each in counted), strict=True)
    ends = np.cumsum([0, *map(len, columns)])
    return hashes, sparse.csr_matrix((np.concatenate(values), np.concatenate(columns), ends))


def _terms(
    known: np.ndarray, counted: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the known terms, and their damped counts as a vector of length 1.

    There is no inverse document frequency: common words carry a paper's style, which says more
    than its topic does, and changes less over the years.
    """
    hashes, counts = counted
    places, is_known = _find(known, hashes)
    values = 1 + np.log(counts[is_known])
    return places[is_known], values / (np.linalg.norm(values) or 1)


def _find(known: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hash's index among the known, and whether it is there."""
    places = np.minimum(known.searchsorted(hashes), len(known) - 1)
    return places, known[places] == hashes


def _mean(rows: np.ndarray, default: Any) -> np.ndarray:
    """Of each column's numbers, or `default` where it has none."""
    counts = np.sum(~np.isnan(rows), axis=0)
    return np.where(counts, np.nansum(rows, axis=0) / np.maximum(counts, 1), default)


def _standardised(deviations: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    return np.nan_to_num(deviations / spreads).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
