"""Leaving out each cohort in turn, and weights that restore a sample's real mix."""

import json
import random

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import r2_score, roc_auc_score

import gestalt_jax
from gestalt_jax import Paper, Scorer, UserError, load_config
from gestalt_jax.evaluation import calibration, triage, weighted
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.training.run_folder import Run
from tests.helpers import sample_rows

COHORTS = ("Y 2019", "Y 2020", "Y 2021", "Y 2020 revised", "Other")


@pytest.mark.parametrize("seed", range(5))
def test_a_weight_counts_as_that_many_copies(seed):
    rng = np.random.default_rng(seed)
    labels, scores = rng.integers(2, size=60).astype(float), rng.integers(1, 9, size=60) / 10
    weights, one = rng.integers(1, 4, size=60), np.zeros(60)
    copies = np.repeat(labels, weights), np.repeat(scores, weights)
    assert weighted.auc(labels, scores, weights, one) == pytest.approx(roc_auc_score(*copies))
    assert weighted.r2(labels, scores, weights, one) == pytest.approx(r2_score(*copies))
    assert weighted.spearman(labels, scores, weights, one) == pytest.approx(
        stats.spearmanr(*copies).statistic
    )
    sample = Predictions(["p"] * 60, labels, scores, None, weights)
    copied = Predictions(["p"] * weights.sum(), *copies)
    assert calibration.percentile(sample, 0.4) == pytest.approx(calibration.percentile(copied, 0.4))
    line, same = (calibration.straight_line(each)(0.7) for each in (sample, copied))
    assert line == pytest.approx(same)


def test_weights_move_the_calibration_and_the_cut_off():
    labels, scores = np.tile([0.0, 1.0], 200), np.linspace(0.3, 0.7, 400)
    sample = Predictions(["p"] * 400, labels, scores, None, 3 - 2 * labels)
    assert calibration.platt(sample)(0.5) == pytest.approx(0.25, abs=0.01)
    heavy_below = np.where(scores < 0.4, 3.0, 1.0)
    plain = triage.safe_threshold(scores, 0.1)
    assert triage.safe_threshold(scores, 0.1, np.ones(400)) == plain
    assert triage.safe_threshold(scores, 0.1, heavy_below) == scores[19] < plain


def config(tmp_path, weight=2.5, **overrides):
    rows = [
        row
        | {"year": random.Random(index).choice(COHORTS), "share": 1 if row["accepted"] else weight}
        for index, row in enumerate(sample_rows(300))
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    keys = {"data.path": tmp_path / "t.jsonl", "data.cohort": "year", "data.weight": "share"}
    return rows, load_config("ngram:accept", keys | {"hold_out": "Y 20??"} | overrides)


def test_each_cohort_is_tested_by_a_model_that_never_saw_it(tmp_path):
    rows, settings = config(tmp_path)
    run = gestalt_jax.train(settings, tmp_path / "run")
    ids = {name: {row["id"] for row in rows if row["year"] == name} for name in COHORTS}
    for number, name in enumerate(COHORTS[:3]):
        fold = Run(run.fold(number))
        assert set(fold.predictions("test").ids) == ids[name]
        others = set().union(*(ids[each] for each in COHORTS[:3] if each != name))
        assert set(fold.predictions("validation").ids) < others
        unused = len(ids["Y 2020 revised"]) * (name == "Y 2020")
        assert sum(fold.dataset["sizes"].values()) == len(rows) - unused

    test = run.predictions("test")
    assert sorted(test.ids) == sorted(set().union(*(ids[each] for each in COHORTS[:3])))
    assert (test.weights == np.where(test.labels, 1, 2.5)).all()
    found = run.results["weighted"]["test"]["auc"]
    assert found["value"] == weighted.auc(test.labels, test.scores, test.weights, test.cohorts)
    assert found["interval"][0] <= found["value"] <= found["interval"][1]
    (row,) = Scorer(run).score(Paper("p", rows[0]["title"], rows[0]["abstract"]))
    assert 0 < row.calibrated < 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hold_out": "Other"}, "matches 1 of Other, Y 2019"),
        ({"data.cohort": ""}, "needs data.cohort"),
        ({"folds": 3}, "takes the place of 'folds'"),
        ({"data.weight": "mass"}, "mass"),
        ({"weight": -1}, "is '-1', not above zero"),
    ],
)
def test_a_mistake_is_named(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        gestalt_jax.train(config(tmp_path, **changes)[1], tmp_path / "run")
