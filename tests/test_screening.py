"""Ranking, cut-offs by group, evaluation on other papers, and cross-validation."""

import csv
import io
import json

import numpy as np
import openpyxl
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import gestalt_jax
from gestalt_jax import Scorer, load_config
from gestalt_jax.desk import cutoffs
from gestalt_jax.evaluation.combining import CommonScale
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.evaluation.tasks import TASKS
from tests import pdfs
from tests.helpers import SMALL, read_csv, sample_rows, write_jsonl

WORDS = ["the", "of", "we", "and", "kernel", "graph", "bound", "model", "tree", "noise", "loss"]


def papers(seed, count):
    """Good papers say "novel" more often, except in theory. Only a few are about robots."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        track = "robots" if number < 12 else "theory" if number % 3 == 0 else "vision"
        accepted = bool(number % 2)
        novel = rng.poisson(1 + 3 * (accepted and track != "theory"))
        words = [*rng.choice(WORDS, 40), *["novel"] * novel, "the"]
        row = {"id": f"{seed}-{number}", "title": f"Paper {number}", "abstract": " ".join(words)}
        rows.append(row | {"accepted": accepted, "Track": track, "citations": int(novel)})
    return rows


@pytest.fixture(scope="module")
def venue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venue")
    splits = ["train", "train", "validation", "test"]
    last = [row | {"split": splits[n // 6 % 4]} for n, row in enumerate(papers(0, 1200))]
    write_jsonl(folder / "this.jsonl", papers(1, 900))
    settings = {"data.path": write_jsonl(folder / "last.jsonl", last)}
    gestalt_jax.train(load_config("tfidf:accept", settings), folder / "run")
    return folder


def test_a_ranked_sheet_carries_columns_and_keeps_text_as_text(tmp_path, venue, gestalt, refusal):
    rows = [row | {"score": "mine"} for row in papers(2, 20)]
    rows[3] |= {"title": "", "abstract": "", "Track": "=1+1"}
    command = ["score", venue / "run", write_jsonl(tmp_path / "t.jsonl", rows), "--rank"]
    for name in ("s.csv", "s.xlsx"):
        gestalt(*command, "--keep=track", "--keep=score", f"--out={tmp_path / name}")
    *scored, last = read_csv(tmp_path / "s.csv")
    assert [row["rank"] for row in scored] == list(map(str, range(1, 20)))
    assert (np.diff([float(row["score"]) for row in scored]) < 0).all()
    assert {(r["id"], r["track"]) for r in scored} < {(r["id"], r["Track"]) for r in rows}
    assert (last["rank"], last["track"], last["score (input)"]) == ("", "'=1+1", "mine")
    *_, cell, _ = list(openpyxl.load_workbook(tmp_path / "s.xlsx").active.rows)[-1]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert "did you mean 'Track'" in refusal(*command, "--keep=Trak", f"--out={tmp_path / 'x.csv'}")


def test_score_says_whom_a_cut_off_hurts(tmp_path, venue, gestalt):
    command = ["score", venue / "run", venue / "this.jsonl", "--max-loss=0.1", "--group=Track"]
    printed = gestalt(*command, f"--out={tmp_path / 's.csv'}")
    assert "These lose clearly more than 10.0%: theory." in printed
    assert "never a reason to reject" in printed
    rows = read_csv(tmp_path / "s.csv")
    for group in read_csv(tmp_path / "s.groups.csv"):
        flags = [r["flagged"] == "True" for r in rows if group["group"] in (r["Track"], "(all)")]
        assert (int(group["flagged"]), int(group["papers"])) == (sum(flags), len(flags))
        exact = stats.binomtest(sum(flags), len(flags)).proportion_ci()
        assert float(group["flagged_high"]) == pytest.approx(exact.high, abs=1e-4)


def test_the_bound_holds_within_each_group_on_new_papers(tmp_path, venue, gestalt):
    command = ["evaluate", venue / "run", venue / "this.jsonl", "--max-loss=0.1", "--group=Track"]

    def lost(*flags):
        printed = gestalt(*command, *flags, f"--out={tmp_path}")
        return printed, {
            g["group"]: float(g["good_lost_share"]) for g in read_csv(tmp_path / "groups.csv")
        }

    (_, shared), (printed, own) = lost(), lost("--per-group")
    assert shared["theory"] > 0.2 > 0.08 > shared["vision"]
    assert [own["theory"], own["vision"]] == pytest.approx([0.1, 0.1], abs=0.08)
    assert own["robots"] == 0
    assert "needs 9 good past papers, so none of their papers is flagged: robots." in printed


def test_evaluating_the_test_split_repeats_the_runs_own_results(tmp_path, venue):
    done = gestalt_jax.evaluate(venue / "run", venue / "last.jsonl", tmp_path, split="test")
    ours, theirs = json.loads((tmp_path / "results.json").read_text()), done.run.results
    assert ours["test"] == pytest.approx(theirs["test"])
    assert ours["intervals"]["test"] == theirs["intervals"]["test"]
    assert ours["warnings"] == []
    assert sum(part["n"] for part in ours["calibration"]) == 300
    assert {path.name for path in tmp_path.glob("plots/*")} == {"trade_off.png", "calibration.png"}
    header, *_, row = gestalt_jax.compare([done.run])[0][1]
    shown = row[header.index("AUC 95% interval")]
    assert shown == "{:.3f} to {:.3f}".format(*ours["intervals"]["test"]["auc"])


def test_papers_that_the_run_was_trained_on_are_found_under_new_ids(tmp_path, venue):
    new, old = papers(3, 100), [row | {"id": f"x{n}"} for n, row in enumerate(papers(0, 12))]
    table = write_jsonl(tmp_path / "t.jsonl", [*new, *old, {"title": "T", "accepted": "withdrawn"}])
    results = gestalt_jax.evaluate(venue / "run", table, tmp_path / "out").results
    assert results["trained_on"]["train"] == [row["id"] for row in old]
    assert results["left_out"] == {
        "the run was trained or tuned on them": results["trained_on"]["train"],
        "withdrawn": ["row-113"],
    }
    scores = [row.score for row in Scorer(venue / "run").score(table)][:100]
    expected = roc_auc_score([row["accepted"] for row in new], scores)
    assert results["test"]["auc"] == pytest.approx(expected)


def test_a_regression_is_evaluated_too(tmp_path, venue, gestalt):
    run = tmp_path / "run"
    gestalt(
        "--config=tfidf:citations", f"--config.data.path={venue / 'last.jsonl'}", f"--workdir={run}"
    )
    gestalt("evaluate", run, venue / "this.jsonl", "--group=Track", f"--out={tmp_path / 'out'}")
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert results["test"]["r2"] > 0.8
    assert [group["n"] for group in results["groups"]] == [592, 296, 12]


def test_mistakes_in_screening(tmp_path, venue, refusal):
    run, table, out = venue / "run", venue / "this.jsonl", f"--out={tmp_path / 'out'}"
    unlabelled = write_jsonl(tmp_path / "t.jsonl", [{"title": "T", "abstract": "A"}])
    assert "no 'accepted' column" in refusal("evaluate", run, unlabelled, out)
    assert "is a run" in refusal("evaluate", run, table, f"--out={run}")
    assert "no column 'area'" in refusal("evaluate", run, table, out, "--group=area")
    assert "add --max-loss" in refusal("score", run, table, out, "--group=Track")
    assert "needs --group" in refusal("score", run, table, out, "--max-loss=0.1", "--per-group")
    shipped = ["score", "builtin:iclr", table, out, "--max-loss=0.1", "--group=Track"]
    assert "--past=TABLE" in refusal(*shipped, "--per-group")


def mean_of_folds(folds, paper):
    """As docs/training.md describes it."""
    own = logit([next(Scorer(fold).score(paper)).score for fold in folds])
    validation, test = (
        [logit(fold.predictions(split).by_id().scores) for fold in folds]
        for split in ("validation", "test")
    )
    means, spreads = np.array([(each.mean(), each.std()) for each in validation]).T
    agreement = np.mean([np.corrcoef(validation[k - 1], test[k])[0, 1] for k in range(len(folds))])
    narrowing = np.sqrt(agreement + (1 - agreement) / len(folds))
    assert np.ptp(own) > 0.01 and narrowing < 0.999  # or the first fold alone would pass
    return expit(means.mean() + spreads.mean() * np.mean((own - means) / spreads) / narrowing)


def test_folds_test_each_paper_once_and_are_compared(tmp_path, gestalt):
    rows = papers(4, 150)
    rows.append(rows[0] | {"id": "copy"})
    table = write_jsonl(tmp_path / "t.jsonl", rows)
    pooled = [
        gestalt_jax.train(load_config(name, {"data.path": table, "folds": 3}), tmp_path / name[:5])
        for name in ("tfidf:accept", "ngram:accept")
    ]
    test = pooled[0].predictions("test")
    assert sorted(test.ids) == sorted(row["id"] for row in rows)
    assert pooled[0].results["test"]["auc"] == pytest.approx(
        roc_auc_score(test.labels, test.scores)
    )
    folds = [gestalt_jax.open_run(path) for path in sorted(pooled[0].path.glob("folds/*"))]
    for fold in folds:
        tested = set(fold.predictions("test").ids)
        assert not tested & set(fold.predictions("validation").ids)
        assert ("copy" in tested) == ("4-0" in tested)
        assert sum(fold.dataset["sizes"].values()) == len(rows)
    paper = gestalt_jax.Paper("p", "T", "the novel kernel")
    assert next(Scorer(pooled[0]).score(paper)).percentile > 50
    assert next(Scorer(pooled[0]).score(paper)).score == pytest.approx(mean_of_folds(folds, paper))
    printed = gestalt("compare", *(run.path for run in pooled), "--format=csv")
    compared = list(csv.DictReader(io.StringIO(printed[printed.index("table,") :])))
    assert (compared[1]["n"], compared[-1]["against"]) == ("151", "tfidf")


@pytest.mark.slow
@pytest.mark.tiny
def test_a_network_is_cross_validated_and_reported_on(tmp_path, gestalt):
    table, run = write_jsonl(tmp_path / "t.jsonl", papers(4, 90)), tmp_path / "run"
    command = ["--config=awe:accept", f"--config.data.path={table}", f"--workdir={run}", *SMALL]
    assert "in one of 3 folds" in gestalt(*command, "--config.folds=3", "--config.epochs=1")
    assert "already finished" in gestalt(*command, "--config.folds=3", "--config.epochs=1")
    gestalt("report", "--abstract=The novel tree.", f"--run={run}", f"--out={tmp_path / 'r.html'}")
    low, high = gestalt_jax.open_run(run).results["intervals"]["test"]["auc"]
    assert f"{low:.2f} to {high:.2f}" in (tmp_path / "r.html").read_text()


def test_folds_of_unlike_spread_still_give_a_cut_off_that_means_what_it_says():
    rng, task, widths = np.random.default_rng(0), TASKS["accept"], [2, 0.01, 1, 0.02, 3]
    merit = rng.normal(size=(6, 2000))  # of five parts, and of new papers

    def scored(fold, part):
        scores = expit(widths[fold] * (merit[part] + rng.normal(size=2000)))
        return Predictions([f"{n:04}" for n in range(2000)], merit[part] > 0, scores)

    validation, test = ([scored(k, (k + step) % 5) for k in range(5)] for step in (1, 0))
    scale = CommonScale.fit(task, validation, test)
    pooled = [scale.of_fold(k, part.scores) for k, part in enumerate(test)]
    new = scale.mean([scored(k, 5).scores for k in range(5)])
    for scores in (*pooled, new):
        assert np.mean(scores < np.quantile(pooled, 0.1)) == pytest.approx(0.1, abs=0.025)


def test_past_papers_are_known_by_their_text_and_not_their_ids(tmp_path, venue):
    rows = papers(0, 1200)
    renumbered = [row | {"id": other["id"]} for row, other in zip(rows, rows[::-1], strict=True)]
    same, changed = (
        gestalt_jax.screen(venue / "run", [], tmp_path / name, max_loss=0.1, past=past).cut_off
        for name, past in {
            "a": venue / "last.jsonl",
            "b": write_jsonl(tmp_path / "t.jsonl", renumbered),
        }.items()
    )
    assert changed.threshold == pytest.approx(same.threshold)


def test_a_paper_counts_in_each_of_its_topics(tmp_path, venue):
    rows = [row | {"topics": ["A", "B"][: 1 + n % 2]} for n, row in enumerate(papers(5, 20))]
    table = write_jsonl(tmp_path / "t.jsonl", rows)  # and last year's table has no such column
    done = gestalt_jax.screen(
        venue / "run", [table], tmp_path / "s.csv", max_loss=0.1, group="topics"
    )
    assert [(g.name, g.flagged.total) for g in done.groups] == [("A", 20), ("B", 10), ("(all)", 20)]


def test_past_papers_need_no_group_where_all_share_one_cut_off(tmp_path, venue):
    rows = [{key: cell for key, cell in row.items() if key != "Track"} for row in papers(4, 100)]
    given = (venue / "run", venue / "this.jsonl", tmp_path / "out")
    done = gestalt_jax.evaluate(*given, group="Track", past=write_jsonl(tmp_path / "p.jsonl", rows))
    good = [gestalt_jax.Paper(r["id"], r["title"], r["abstract"]) for r in rows if r["accepted"]]
    scores = sorted(row.score for row in Scorer(venue / "run").score(*good))
    assert done.cut_off.threshold == pytest.approx(scores[1])


def test_the_runs_own_past_papers_are_found_in_its_folder_of_pdfs(tmp_path):
    (tmp_path / "pdfs").mkdir()
    rows = [{k: row[k] for k in ("id", "accepted", "split")} for row in sample_rows(20)]
    for index, row in enumerate(rows):
        row |= {"track": "A", "accepted": bool(index % 2)}
        pdfs.sample(tmp_path / "pdfs" / f"{row['id']}.pdf", index)
    settings = {
        "data.path": write_jsonl(tmp_path / "t.jsonl", rows),
        "data.pdfs": tmp_path / "pdfs",
    }
    scorer = Scorer(gestalt_jax.train(load_config("tfidf:accept", settings), tmp_path / "run"))
    past = cutoffs.past_papers(scorer, None, scorer.layout(), "track")
    assert [each.score.id for each in past] == [r["id"] for r in rows if r["split"] != "train"]


def test_ids_that_a_spreadsheet_would_run_come_back_from_a_run_as_typed(tmp_path):
    starts = ["@", "=", "'@", "''=", "'", "-a+", ""]
    rows = [row | {"id": f"{starts[n % 7]}{n}"} for n, row in enumerate(sample_rows(70))]
    config = load_config("tfidf:accept", {"data.path": write_jsonl(tmp_path / "t.jsonl", rows)})
    run = gestalt_jax.train(config, tmp_path / "run")
    assert set(run.predictions("test").ids) == {r["id"] for r in rows if r["split"] == "test"}
    assert not any(row["id"][0] in "@=-" for row in read_csv(run.path / "predictions.csv"))
