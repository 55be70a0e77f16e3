"""Ships a model of whole papers inside one of abstracts, for launch/build_iclr_whole.sh.

python -m studies.ship_whole RUN RECENT_TABLE NAME DATASET_TITLE

RUN has left out each year in turn. The shipped weights are fitted to all its papers, and what a
score means comes from the scores that each year got when it was left out.
"""

import copy
import dataclasses
import shutil
import sys
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from gestalt_jax import files
from gestalt_jax.data import fingerprints
from gestalt_jax.errors import Unreadable
from gestalt_jax.evaluation import calibration
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.paper import SPLITS
from gestalt_jax.reading import tables
from gestalt_jax.training import datasets, results, run_folder, settings, splits
from gestalt_jax.training.families import registry, whole
from gestalt_jax.training.run_folder import Run

RESAMPLES = 10


def ship(source: str, recent_table: str, name: str, dataset_title: str) -> None:
    run, host = run_folder.open_run(source), run_folder.open_run(run_folder.BUILTIN + name)
    folds = [Run(run.fold(number)) for number in range(run.results["chosen"]["folds"])]
    decided = [_z_scores(fold, "test") for fold in folds]
    ratings = host.predictions("also_validation").labels
    rated = [_on_scale(_z_scores(fold, "also_test"), ratings) for fold in folds]
    every = Predictions.joined(decided)
    # The z-scores are small numbers, and so serve as log odds.
    chance = calibration.platt(dataclasses.replace(every, scores=expit(every.scores)))
    at_zero, at_one = logit([chance(expit(z)) for z in (0, 1)])
    slope = at_one - at_zero

    reader = registry.create(run.config).preprocessor()
    dataset = datasets.prepare(run.config, reader, run.dataset)
    papers = splits.combined_targets(dataset, SPLITS, run.config.also_weight)
    rows = tables.read(Path(recent_table), needed=())
    read = reader([row.paper for row in rows if row.cells["anonymous"] == "true"])
    recent = [each for each in read if not isinstance(each, Unreadable)]
    model = whole.fit_ridge(run.config, papers, RESAMPLES).set_against(recent)
    # A submission that is public and still anonymous was not accepted. So their mean gets the
    # score of the mean rejected paper.
    rejected = np.average(every.scores, weights=every.weights * (1 - every.labels))
    offset = rejected - model.totals(recent).mean()
    model = dataclasses.replace(model, slope=slope, intercept=at_zero + slope * offset)

    shutil.rmtree(folder := host.path / run_folder.WHOLE, ignore_errors=True)
    folder.mkdir()
    model.save(folder)
    fingerprints.save(folder, {"train": dataset.keys.values()})
    shutil.copy(host.path / "familiarity.json", folder)  # it knows today's words
    _describe(folder, run, dataset_title)

    def held_out(parts: list[Predictions]) -> dict[str, Predictions]:
        """The newest year is the test split."""
        joined = {"validation": Predictions.joined(parts[:-1]), "test": parts[-1]}
        return {
            split: dataclasses.replace(p, scores=expit(at_zero + slope * p.scores))
            for split, p in joined.items()
        }

    chosen = {"slope": float(slope), "intercept": float(model.intercept)}
    results.finish(
        Run(folder),
        held_out(decided) | {f"also_{s}": p for s, p in held_out(rated).items()},
        chosen,
    )
    shutil.rmtree(folder / "plots")


def _z_scores(fold: Run, split: str) -> Predictions:
    """Of one year, set against that year's mean."""
    part = fold.predictions(split)
    values = logit(part.scores) / fold.results["chosen"]["slope"]
    return dataclasses.replace(part, scores=values - np.average(values, weights=part.weights))


def _on_scale(part: Predictions, ratings: np.ndarray) -> Predictions:
    """Both models' expected ratings are on one year's scale."""
    centred = part.labels - calibration.base_rate(part)
    spread = np.sqrt(np.average(centred**2, weights=part.weights))
    return dataclasses.replace(part, labels=ratings.mean() + ratings.std() * centred / spread)


def _describe(folder: Path, run: Run, dataset_title: str) -> None:
    config, manifest = copy.deepcopy(run.config), files.read_json(run.path / "run.json")
    config.hold_out, config.data.path = "", Path(config.data.path).name
    config.model.resamples = RESAMPLES
    left_out = {reason: len(ids) for reason, ids in manifest["dataset"]["left_out"].items()}
    manifest["dataset"] |= {"title": dataset_title, "left_out": left_out}
    manifest.pop("provenance", None)
    files.write_json(folder / "config.json", settings.as_dict(config))
    files.write_json(folder / "run.json", manifest)


if __name__ == "__main__":
    ship(*sys.argv[1:])
