"""The one test that every family must pass."""

import shutil

import numpy as np
import pytest
from bs4 import BeautifulSoup

import gestalt_jax
from gestalt_jax import Paper, Scorer
from gestalt_jax.evaluation.tasks import TASKS
from gestalt_jax.files import read_json
from gestalt_jax.training import datasets
from gestalt_jax.training.families.registry import FAMILIES
from tests.helpers import write_examples

pytestmark = pytest.mark.tiny

FEW = {"data.options.papers": 24, "data.options.pdfs": "layout"}
NETWORK = FEW | {"epochs": 1}
WORDS = NETWORK | {"model.embedding_size": 4, "model.hidden_size": 4, "data.max_characters": 300}
PAGES = NETWORK | {"data.size": 64, "model.width": 2}
TERMS, MAP = {"raising", "lowering"}, {"activation_map", "sheet"}
EVIDENCE = {
    **dict.fromkeys(("tfidf", "ngram", "structure"), TERMS),
    "whole": TERMS | {"contributions"},
    **dict.fromkeys(("han", "encoder"), frozenset({"sentences"})),
    **dict.fromkeys(("resnet18", "joint"), MAP),
    **dict.fromkeys(("awe", "bilstm", "custom"), frozenset()),  # they have no attention
}
MODELS = [*FAMILIES, "blend"]


@pytest.fixture
def tiny_run(trained, tiny_bert, tmp_path):
    def train(name, task):
        if name == "blend":
            return gestalt_jax.blend([train("tfidf", task), train("awe", task)], tmp_path / "blend")
        write_examples("tutorial.md", tmp_path)
        spec, overrides = {
            "tfidf": ("tfidf", FEW),
            "ngram": ("ngram", FEW),
            "whole": ("whole", FEW),
            "structure": ("structure", FEW),
            "awe": ("awe", WORDS),
            "bilstm": ("bilstm", WORDS),
            "han": ("han_st", WORDS),
            "resnet18": ("resnet18", PAGES),
            "encoder": ("encoder", NETWORK | {"model.encoder": str(tiny_bert)}),
            "joint": ("joint", WORDS | PAGES | {"model.text": "awe", "frozen_epochs": 1}),
            "custom": (str(tmp_path / "word_cnn.py"), WORDS),
        }[name]
        enough = {"data.options.papers": 48} if task == "classes" else {}  # for each in each split
        return trained(spec, overrides | {"task": task} | enough)

    return train


def check_evidence(evidence, expected, paper):
    assert set(evidence) == expected
    if "raising" in evidence:
        terms = evidence["raising"] + evidence["lowering"]
        text = f"{paper.title} {paper.abstract} {paper.body}".lower()
        assert terms
        assert all(term.split()[0].lower() in text or ": " in term for term in terms)
    if "sentences" in evidence:
        assert "".join(evidence["sentences"][0]["words"]).strip() == paper.title
        assert sum(each["weight"] for each in evidence["sentences"]) == pytest.approx(1, abs=1e-4)
    if "activation_map" in evidence:
        assert (
            evidence["activation_map"].ndim == 2 and np.isfinite(evidence["activation_map"]).all()
        )
        assert np.abs(evidence["activation_map"]).max() > 0 and np.ptp(evidence["sheet"]) > 100


# The quick tier gives each family its first task here, and --all adds the others. The networks meet
# a task through the same code as `awe`, except where a map or a user's module has one output for
# each class. The other families have a path of their own for a decision, a number and classes.
TASKS_BY_MODEL = {
    "tfidf": tuple(TASKS),
    "ngram": ("citations", "accept", "classes"),
    "whole": ("rating", "accept", "classes"),
    "structure": ("classes", "accept", "citations"),
    "blend": ("classes", "accept", "rating"),
    "awe": ("classes", *(task for task in TASKS if task != "classes")),
    "bilstm": ("citations",),
    "han": ("rating",),
    "encoder": ("accept",),
    "resnet18": ("citations", "classes"),
    "joint": ("accept",),
    "custom": ("rating", "classes"),
}


@pytest.mark.parametrize(
    ("name", "task"),
    [
        pytest.param(name, task, marks=[pytest.mark.slow] if place else [])
        for name in MODELS
        for place, task in enumerate(TASKS_BY_MODEL[name])
    ],
)
def test_a_family_trains_is_stored_scores_and_explains(tmp_path, tiny_run, gestalt, name, task):
    trained = tiny_run(name, task)
    assert trained.config.model.name == name
    assert set(trained.results["test"]) == {"n", *TASKS[task].metrics}

    moved = shutil.copytree(trained.path, tmp_path / "moved")
    scorer, test = Scorer(moved), trained.predictions("test").by_id()
    papers = list(datasets.open_corpus(trained.config).papers("test"))[::-1]
    empty, *rows = scorer.score(Paper("empty"), *papers)
    assert (empty.score, bool(empty.error)) == (None, True)
    assert [row.id for row in rows[::-1]] == test.ids
    np.testing.assert_allclose([row.raw for row in rows[::-1]], test.scores, atol=1e-4)
    assert np.ptp(test.scores) > 0 or name == "blend"  # whose weights may all be 0
    assert all(getattr(row, TASKS[task].score_column) is not None for row in rows)

    together = gestalt_jax.embed(moved, [Paper("empty"), *papers])
    assert (together.ids, len(together.failures)) == (test.ids[::-1], 1)
    assert np.ptp(together.vectors, axis=0).max() > 0
    alone = gestalt_jax.embed(moved, papers[1]).vectors  # it does not depend on its batch
    np.testing.assert_allclose(alone, together.vectors[1:2], atol=1e-3)

    (example,) = scorer.predictor.read(papers[:1])
    expected = EVIDENCE.get(name)
    if name == "blend":  # it does not run a member of weight 0, unless both are
        first, second, _ = read_json(moved / "weights.json")
        expected = EVIDENCE["awe" if second and not first else "tfidf"]
    check_evidence(scorer.predictor.evidence(papers[0], example), expected, papers[0])
    gestalt("report", papers[0].pdf, f"--run={moved}", f"--out={tmp_path / 'report.html'}")
    page = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
    figure = page.select_one(".figure").text
    assert figure == rows[0].label if task == "classes" else any(map(str.isdigit, figure))
    assert f"{TASKS[task].baseline_name} baseline" in gestalt("compare", moved)


def test_an_unknown_model_lists_the_known_ones(refusal):
    message = refusal("--config=han", "--config.model.name=transformer")
    assert all(name in message for name in FAMILIES)
