import shutil

import numpy as np
import pytest

from gestalt_jax import Scorer
from gestalt_jax.evaluation import combining
from gestalt_jax.evaluation.tasks import TASKS
from gestalt_jax.training import datasets
from gestalt_jax.training.run_folder import open_run


def test_weights_find_the_truth_and_never_go_negative():
    first, second, noise = np.random.default_rng(0).normal(size=(3, 5000))
    labels = 0.7 * first + 0.3 * second + 2 + 0.1 * noise
    weights = combining.fit_weights(TASKS["citations"], np.array([first, second, -labels]), labels)
    np.testing.assert_allclose(weights, [0.7, 0.3, 0, 2], atol=0.01)


@pytest.mark.slow
def test_a_blend_is_a_run_like_any_other(tmp_path, trained, gestalt, refusal):
    names = ("tfidf", "han_st")
    members = [shutil.copytree(trained(name).path, tmp_path / name) for name in names]
    gestalt("blend", *members, f"--workdir={tmp_path / 'both'}")
    for member in members:
        shutil.rmtree(member)
    run = open_run(tmp_path / "both")
    assert run.results["test"]["auc"] >= 0.99
    assert run.results["chosen"]["1:han_st"] > 0

    papers = datasets.open_corpus(trained("tfidf").config).papers("test")
    scores = [row.score for row in Scorer(run.path).score(*papers)]
    assert scores == pytest.approx(run.predictions("test").scores, abs=1e-3)
    assert "blend  tfidf" in gestalt("compare", trained("tfidf").path, run.path)
    page = tmp_path / "report.html"
    gestalt(
        "report", trained("resnet18").path / "example.pdf", f"--run={run.path}", f"--out={page}"
    )
    assert "What blend attended to" in page.read_text()

    others = [trained("tfidf").path, trained("han").path]
    assert "different experiment" in refusal("blend", *others, f"--workdir={run.path}")
    others[1] = trained("tfidf", {"data.options.papers": 100}).path
    assert "not of one dataset" in refusal("blend", *others, f"--workdir={tmp_path / 'no'}")
