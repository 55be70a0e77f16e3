import json
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from unittest import mock

import jax
import numpy as np
import pytest
from sklearn import metrics as reference

from gestalt_jax import load_config, runtime
from gestalt_jax.desk import published
from gestalt_jax.evaluation import metrics
from gestalt_jax.reading import tables
from gestalt_jax.training import (
    checkpoints,
    datasets,
    devices,
    loop,
    optimizers,
    run_folder,
    settings,
)
from tests.helpers import ROOT, SMALL, read_csv, sample_rows, write_jsonl


def table_flags(folder, rows):
    path = write_jsonl(folder / "papers.jsonl", rows)
    return ["--config=awe:accept", f"--config.data.path={path}", "--config.epochs=1", *SMALL]


@pytest.mark.slow
def test_tags_find_the_signal_that_plain_han_cannot(trained):
    tagged, plain = (trained(name).results["test"]["auc"] for name in ("han_st", "han"))
    assert tagged >= 0.9
    assert plain < 0.8


@pytest.mark.slow
def test_a_run_holds_what_it_promises(trained):
    run = trained("han")
    rows = read_csv(run.path / "predictions.csv")
    labels, scores = ([float(row[name]) for row in rows] for name in ("label", "score"))
    assert len({row["id"] for row in rows}) == run.results["test"]["n"] == 200
    assert run.results["test"]["auc"] == pytest.approx(reference.roc_auc_score(labels, scores))
    history = list(map(json.loads, (run.path / "metrics.jsonl").read_text().splitlines()))
    best = max(row["validation_auc"] for row in history)
    assert run.results["validation"]["auc"] == pytest.approx(best)
    for pattern in ("tensorboard/events*", "plots/learning_curve.png", "checkpoints/latest/*"):
        assert list(run.path.glob(pattern))


def test_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(2, size=300).astype(float), rng.random(300).round(1)
    assert metrics.auc(labels, scores) == pytest.approx(reference.roc_auc_score(labels, scores))
    assert metrics.r2(labels, scores) == pytest.approx(reference.r2_score(labels, scores))
    share = metrics.accuracy(labels, scores)
    margin = 1.96 * np.sqrt(share * (1 - share) / 300)
    interval = metrics.interval(metrics.accuracy, labels, scores)
    assert interval == pytest.approx([share - margin, share + margin], abs=0.008)


def counting_task(scores, loss=1.0, patience=0):
    def update(state, batch, key):
        return {"steps": np.asarray(state["steps"] + 1)}, {"loss": (loss, 1.0)}

    return loop.Plan(
        len(scores),
        epoch=lambda index: loop.Epoch(2, lambda step: step, update),
        weights=lambda state: state,
        evaluate=lambda weights, epoch: loop.Validation({}, scores[epoch]),
        patience=patience,
    )


def test_the_last_of_the_best_epochs_is_kept(tmp_path):
    task = counting_task([0.7, 0.9, 0.9, 0.8])
    progress = loop.run_epochs(task, {"steps": np.array(0)}, tmp_path, seed=0, checkpoint_steps=9)
    assert progress.best["epoch"] == 3
    assert checkpoints.restore_best(tmp_path)["steps"] == 6


def test_training_stops_when_its_patience_runs_out(tmp_path):
    task = counting_task([0.7, 0.6, 0.8, 0.7, 0.7, 0.9], patience=2)
    for _ in range(2):  # a run that is resumed after stopping does not go on
        progress = loop.run_epochs(
            task, {"steps": np.array(0)}, tmp_path, seed=0, checkpoint_steps=9
        )
        assert (progress.best["epoch"], len(progress.history)) == (3, 5)


def test_the_rate_warms_up_and_a_long_gradient_is_clipped():
    optimizer = optimizers.make_optimizer(optimizers.Optimization("adam", 0.1, warmup_epochs=4), 1)
    state, steps = optimizer.init(np.zeros(1, "f4")), []
    for _ in range(5):
        (step,), state = optimizer.update(np.ones(1, "f4"), state)
        steps.append(-step)
    assert steps == pytest.approx([0.025, 0.05, 0.075, 0.1, 0.1], rel=1e-3)
    clipped = optimizers.make_optimizer(optimizers.Optimization("sgd", 1, clip_norm=1), 1)
    step, _ = clipped.update(np.array([30, 40], "f4"), clipped.init(np.zeros(2, "f4")))
    assert step.tolist() == pytest.approx([-0.6, -0.8])


def test_a_non_finite_loss_stops_training(tmp_path):
    with pytest.raises(loop.UserError, match="diverged"):
        task = counting_task([0], loss=np.nan)
        loop.run_epochs(task, {"steps": np.array(0)}, tmp_path, seed=0, checkpoint_steps=9)


def test_skipped_records_are_counted_and_a_workdir_is_protected(tmp_path, gestalt, refusal):
    rows = sample_rows()
    rows[0]["accepted"] = None
    rows[1] |= {"title": "", "abstract": "", "body": ""}
    rows[-1]["title"] = "Xylophone"
    command = [*table_flags(tmp_path, rows), f"--workdir={tmp_path / 'run'}"]
    printed = gestalt(*command)
    assert "Left out 1 (no label): sample-0000" in printed
    assert "Left out 1 (no text): sample-0001" in printed
    assert "xylophone" not in (tmp_path / "run" / "vocabulary.json").read_text()

    before = (tmp_path / "run" / "results.json").stat().st_mtime_ns
    assert "already finished" in gestalt(*command)
    assert "seed is 0 there, 1 here" in refusal(*command, "--config.seed=1")
    table_flags(tmp_path, sample_rows())
    assert "its data differs" in refusal(*command)
    assert "neither a run nor an empty folder" in refusal(*command, f"--workdir={tmp_path}")
    assert (tmp_path / "run" / "results.json").stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config=hann"], "no config 'hann'"),
        (["--config=han:peerread"], "unknown variant 'peerread'"),
        (["--config=han", "--config.epoch=2"], "did you mean 'epochs'"),
        (["--config=han", "--config.epochs=two"], "takes int values"),
        (["--config=han", "--config.batch_size", "0"], "above zero"),
        (["--config=han", "--config.data.tags=1"], "one of 0, 2, 3"),
        (["--config=han", "--config.data.path=."], "name a variant"),
        (["--config=han:accept", *SMALL], "needs --config.data.path"),
        (["--config=han:accept", *SMALL, "--config.data.path=no.csv"], "no.csv does not exist"),
        (["--config=han:accept", "--config.model.embedding_size=7"], "GloVe is 50, 100"),
    ],
)
def test_a_mistake_gets_one_message(refusal, arguments, message):
    assert message in refusal(*arguments)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"accepted": True}, "the test split has only one class"),
        ({"accepted": None}, "the test split has no usable paper (12 with no label)"),
        ({"id": "sample-0000"}, "'sample-0000' occurs in train and in test"),
    ],
)
def test_a_faulty_split_gets_one_message(tmp_path, refusal, change, message):
    rows = [row | change if row["split"] == "test" else row for row in sample_rows()]
    assert message in refusal(*table_flags(tmp_path, rows), f"--workdir={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()


def test_a_newer_format_is_refused(tmp_path, trained):
    shutil.copytree(trained("tfidf").path, tmp_path / "run")
    (tmp_path / "run" / "run.json").write_text('{"format": 99}')
    with pytest.raises(run_folder.UserError, match="upgrade"):
        run_folder.open_run(tmp_path / "run")


def test_the_wheel_works_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    code = "import gestalt_jax as g; print(g.__file__, g.load_config('han_st').data.tags)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.split() == [str(tmp_path / "gestalt_jax" / "__init__.py"), "3"]
    for shipped in (
        "iclr/ngrams.npz",
        "iclr/CARD.md",
        "structure/ranges.json",
        "sample/sample.pdf",
    ):
        assert (tmp_path / "gestalt_jax" / "shipped" / shipped).is_file()


def test_the_papers_settings():
    peerread, s2orc = (load_config(f"han_st:{name},published") for name in ("peerread_cl", "s2orc"))
    assert (peerread.learning_rate, peerread.reference_width, peerread.patience) == (0.005, 0, 0)
    assert (peerread.model.embedding_scale, peerread.sampled_sentences) == (0, 0)
    assert published.published_figures(peerread) == {"accuracy": 0.818, "auc": 0.745}
    assert published.published_figures(s2orc) == {"r2": 0.285}
    assert (peerread.epochs, peerread.batch_size, peerread.select) == (360, 4, "accuracy")
    assert (peerread.balance, load_config("han:peerread_lg").balance) == ("resample", "none")
    assert (s2orc.batch_size, s2orc.model.dropout, s2orc.regression_loss) == (64, 0.2, "mae")


def test_help_and_models_import_nothing_heavy():
    for module, absent in (
        ("gestalt_jax.main, gestalt_jax.training.config", {"jax", "numpy"}),
        (
            "gestalt_jax.models.words, gestalt_jax.training.steps",
            {"spacy", "tensorflow_datasets"},
        ),
    ):
        code = f"import sys, {module}; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
        assert not absent & set(loaded.split())


@pytest.mark.parametrize("address", ["127.0.0.1:9", "localhost:9", "10.0.0.5:9", "[::1]:9"])
def test_the_coordinator_listens_at_an_address_and_not_at_a_hosts_name(address):
    assert devices.listen_at(address) == address
    assert devices.listen_at("node01:9") is None


def test_several_hosts_get_no_compilation_cache_unless_one_is_named(monkeypatch):
    monkeypatch.setattr(os, "environ", {"GESTALT_COORDINATOR": "auto"})
    runtime.configure()
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ
    del os.environ["GESTALT_COORDINATOR"]
    runtime.configure()
    assert os.environ["JAX_COMPILATION_CACHE_DIR"].endswith("xla")


@pytest.mark.parametrize(
    ("cpu", "given", "expected"),
    [
        ("avx2 avx512f", "--other", "--other --xla_cpu_prefer_vector_width=512"),
        ("avx2 avx512f", "--xla_cpu_prefer_vector_width=256", "--xla_cpu_prefer_vector_width=256"),
        ("avx2", "--other", "--other"),
    ],
)
def test_wide_vectors_are_added_to_the_users_flags(monkeypatch, cpu, given, expected):
    monkeypatch.setattr(runtime, "_field", lambda _: cpu)
    monkeypatch.setenv("XLA_FLAGS", given)
    runtime.use_wide_vectors()
    assert os.environ["XLA_FLAGS"] == expected


def test_preparing_a_table_parses_its_rows_once(tmp_path, monkeypatch):
    read = mock.Mock(wraps=tables.read)
    monkeypatch.setattr(tables, "read", read)
    path = write_jsonl(tmp_path / "papers.jsonl", sample_rows())
    papers = datasets.open_corpus(load_config("tfidf:accept", {"data.path": path}))
    assert [papers.size(split) for split in ("train", "validation", "test")] == [36, 12, 12]
    assert read.call_count == 1


def test_output_that_nobody_reads_ends_quietly():
    command = [sys.executable, "-m", "gestalt_jax.main", "compare", "builtin:iclr"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is trimmed")
def test_scratch_space_and_a_spare_block_are_kept_and_a_pile_is_returned():
    program = """
import numpy as np
from gestalt_jax import runtime
runtime.keep_freed_memory()
trimming, start = runtime.trimming(), runtime.resident_bytes()
for blocks in (1, 1, 1, 2, 3):
    scratch = [np.ones(40_000_000, np.uint8) for _ in range(blocks)]
    del scratch
    next(trimming)
    print(runtime.resident_bytes() - start)
"""
    grown = subprocess.check_output([sys.executable, "-c", program]).split()
    assert [round(int(each) / 40_000_000) for each in grown] == [0, 1, 1, 2, 0]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is trimmed")
def test_reading_mapped_examples_is_not_taken_for_growth(tmp_path):
    (tmp_path / "examples").write_bytes(bytes(80_000_000))
    before, mapped = runtime.resident_bytes(), np.memmap(tmp_path / "examples", mode="r")
    assert not mapped.any()
    assert runtime.resident_bytes() - before < 40_000_000


def test_layers_learn_slower_than_embeddings_in_proportion_to_their_width():
    params = {"embedding": np.zeros(1, "f4"), "word_lstm": {"forward_state": np.zeros(1, "f4")}}
    for variant, layers in (("peerread_cl", 0.005 * 5 / 256), ("peerread_cl,published", 0.005)):
        chosen = settings.section(optimizers.Optimization, load_config(f"han_st:{variant}"))
        optimizer = optimizers.make_optimizer(chosen, 10)
        steps, _ = optimizer.update(jax.tree.map(np.ones_like, params), optimizer.init(params))
        np.testing.assert_allclose(jax.tree.leaves(steps), [[-0.005], [-layers]], rtol=1e-4)
