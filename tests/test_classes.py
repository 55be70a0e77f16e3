"""A user's own labels. test_families.py trains every family on them."""

import csv

import numpy as np
import pytest
from sklearn import metrics as reference

import gestalt_jax
from gestalt_jax import Paper, PaperBuilder, Scorer, UserError, load_config, open_run
from gestalt_jax.data.builders import synthetic
from gestalt_jax.evaluation import cohorts, metrics
from gestalt_jax.evaluation.tasks.classification import Classes
from tests.helpers import SMALL, read_csv, sample_rows

WORDS = {"=Oral $x$": "zebra", "poster": "walrus", "reject": "lemur"}


def table(folder, names=tuple(WORDS), count=150, spell=lambda name, index: name):
    """Each class has a word of its own. The last class is the commonest."""
    rows = []
    for index, row in enumerate(sample_rows(count)):
        name = names[min(index // 10 % 4, len(names) - 1)]
        abstract = f"{row['abstract']} A {WORDS[name]} helps. So does a {WORDS[name]}."
        rows.append(
            [row["id"], row["title"], abstract, spell(name, index), row["split"], index % 2]
        )
    with (folder / "papers.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows(
            [["id", "title", "abstract", "Verdict", "split", "year"], *rows]
        )
    return [f"--config.data.path={folder / 'papers.csv'}", "--config.data.columns.label=verdict"]


@pytest.mark.parametrize("seed", range(5))
def test_the_metrics_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels, scores = rng.integers(4, size=60) * 1.0, rng.dirichlet(np.ones(4), 60)
    weights, given = rng.random(60), scores.argmax(axis=1)
    assert Classes("abcd").measure(labels, scores) == pytest.approx(
        {
            "macro_f1": reference.f1_score(labels, given, average="macro"),
            "accuracy": reference.accuracy_score(labels, given),
            "macro_auc": reference.roc_auc_score(labels, scores, multi_class="ovr"),
        }
    )
    assert metrics.macro_f1(labels, scores, weights) == pytest.approx(
        reference.f1_score(labels, given, average="macro", sample_weight=weights)
    )
    assert (
        metrics.confusion_matrix(labels, scores) == reference.confusion_matrix(labels, given)
    ).all()
    never = np.column_stack([scores, np.zeros(60)])
    assert Classes("abcde").measure(labels, never) == Classes("abcd").measure(labels, scores)


def test_within_cohorts_every_one_has_the_same_mix():
    rng = np.random.default_rng(0)
    years = np.arange(300) % 2
    labels = np.where(years, rng.choice(3, 300, p=[0.7, 0.2, 0.1]), rng.integers(3, size=300))
    weights = cohorts.class_weights(labels, years)
    for year in (0, 1):
        mix = np.bincount(labels[years == year], weights[years == year]) / 150
        np.testing.assert_allclose(mix, np.bincount(labels) / 300)


@pytest.mark.parametrize("config", ["tfidf", "ngram", "awe"])
@pytest.mark.parametrize("names", [tuple(WORDS), ("poster", "reject")])
def test_a_column_of_names_is_learnt_scored_and_evaluated(
    tmp_path, gestalt, refusal, config, names
):
    run, flags = tmp_path / "run", table(tmp_path, names)
    flags += (
        [*SMALL, "--config.learning_rate=0.05", "--config.patience=0", "--config.batch_size=6"]
        if config == "awe"
        else []
    )
    printed = gestalt(f"--config={config}:classes", *flags, f"--workdir={run}")
    results = open_run(run).results
    assert results["test"]["macro_f1"] > 0.9 > 0.5 > results["baseline"]["test"]["macro_f1"]
    assert results["confusion"]["classes"] == list(names) and "as reject" in printed
    assert np.sum(results["confusion"]["test"]) == results["test"]["n"] == 30
    assert (run / "plots" / "confusion_matrix.png").exists()

    gestalt("score", run, tmp_path / "papers.csv", "--keep=verdict", f"--out={tmp_path / 's.csv'}")
    rows = read_csv(tmp_path / "s.csv")
    assert np.mean([row["label"] == row["verdict"] for row in rows]) > 0.9
    assert not any(row["label"].startswith("=") for row in rows)
    for row in rows:
        each = [float(row[f"p_{name}"]) for name in names]
        assert (
            sum(each) == pytest.approx(1) and row["score"] == row["p_" + row["label"].lstrip("'")]
        )
    predicted = {row["id"]: row["predicted"] for row in read_csv(run / "predictions.csv")}
    assert predicted.items() <= {row["id"]: row["label"] for row in rows}.items()
    assert "no order" in refusal("score", run, tmp_path / "papers.csv", "--rank")
    assert "acceptance run" in refusal(
        "score", run, tmp_path / "papers.csv", "--max-loss=0.1", f"--out={tmp_path / 's.csv'}"
    )

    measured = gestalt_jax.evaluate(run, tmp_path / "papers.csv", tmp_path / "e", split="test")
    assert measured.results["test"] == pytest.approx(results["test"])
    if config != "awe":
        paper, predictor = Paper("p", "T", "A walrus helps."), Scorer(run).predictor
        assert "walrus" in " ".join(
            predictor.evidence(paper, *predictor.read([paper]))["raising"][:3]
        )


def test_spelling_does_not_count_and_an_unseen_class_is_listed(tmp_path, gestalt):
    def spell(name, index):
        return {0: "NA", 8: "spotlight"}.get(index, f" {name.upper()}" if index % 7 == 1 else name)

    printed = gestalt(
        "--config=tfidf:classes", *table(tmp_path, spell=spell), f"--workdir={tmp_path / 'r'}"
    )
    assert open_run(tmp_path / "r").task.classes == tuple(WORDS)
    assert "Left out 1 (no label): sample-0000" in printed
    assert "Left out 1 (the class 'spotlight', which training lacks): sample-0008" in printed


def test_folds_cohorts_and_a_blend(tmp_path, gestalt):
    flags = [*table(tmp_path), "--config.folds=3", "--config.data.cohort=year"]
    for name in ("tfidf", "ngram"):
        gestalt(f"--config={name}:classes", *flags, f"--workdir={tmp_path / name}")
    run = gestalt_jax.blend([tmp_path / "tfidf", tmp_path / "ngram"], tmp_path / "blend")
    assert run.results["test"]["n"] == 150 and run.results["test"]["macro_f1"] > 0.9
    assert next(Scorer(run).score(Paper("p", "T", "A walrus helps."))).label == "poster"
    assert "Δ macro-F1" in gestalt("compare", run.path, tmp_path / "tfidf")


@pytest.mark.parametrize("config", ["tfidf", "ngram"])
def test_the_probabilities_keep_the_real_mix(tmp_path, gestalt, config):
    def by_chance(_, index):
        return "rare" if index % 11 < 2 else "common"

    flags = [f"--config={config}:classes", *table(tmp_path, count=550, spell=by_chance)]
    for balance in ("none", "weight"):
        gestalt(*flags, f"--config.balance={balance}", f"--workdir={tmp_path / balance}")
        rare = open_run(tmp_path / balance).predictions("test").scores[:, 1]
        assert rare.mean() == pytest.approx(2 / 11, abs=0.03)


def test_the_audit_finds_the_word_that_gives_each_class_away(tmp_path):
    table(tmp_path)
    settings = {"data.path": tmp_path / "papers.csv", "data.columns.label": "verdict"}
    checks = gestalt_jax.audit(load_config("tfidf:classes", settings)).checks
    for name, word in WORDS.items():
        own = [each for each in checks if each.name == f"phrases, {name} against the rest"]
        assert any(each.suspect and word in each.summary for each in own)


def test_a_wrong_column_gets_one_message(tmp_path, refusal):
    path, column = table(tmp_path, count=200)
    workdir = f"--workdir={tmp_path / 'r'}"
    assert "data.columns.label=COLUMN" in refusal("--config=tfidf:classes", path, workdir)
    assert "have 120" in refusal(
        "--config=tfidf:classes",
        path,
        "--config.data.columns.label=id",
        "--config.data.columns.id=title",
        workdir,
    )
    assert "tfidf:classes" in refusal("--config=tfidf:accept", path, column, workdir)


@pytest.mark.parametrize(
    "labels",
    [
        {"accepted": 2},
        {"accepted": 0.5},
        {"accepted": "oral"},
        {"citations": -3},
        {"rating": np.inf},
    ],
)
def test_a_builders_impossible_label_is_refused(tmp_path, labels):
    class Faulty(PaperBuilder):
        def papers(self, split):
            yield Paper(f"{split} unknown", "T", accepted=np.nan)
            yield Paper(split, synthetic.paper(0, 0).title, **labels)

    config = load_config("tfidf:accept")
    config.data.builder = Faulty
    with pytest.raises(UserError, match=f"the paper 'train' has {min(labels)}="):
        gestalt_jax.train(config, tmp_path)
