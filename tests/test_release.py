"""What an earlier release stored, and programs written against it, must keep working."""

import functools
import importlib
import json
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict
from ml_collections import ConfigDict

import gestalt_jax
from gestalt_jax import Scorer, families, load_config, open_run
from gestalt_jax.compat import retuned
from gestalt_jax.data.store import corpus
from gestalt_jax.experiment import config, runs
from gestalt_jax.generative import cyclegan, progan
from gestalt_jax.training import checkpoints
from tests.helpers import assert_same_run
from tests.release import record

ARCHIVE = Path(record.__file__).with_name("1be9370.zip")
EXPECTED = json.loads(zipfile.Path(ARCHIVE, "expected.json").read_text())


@pytest.fixture
def release(tmp_path, monkeypatch):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", EXPECTED["scores"])
def test_a_stored_run_scores_as_it_did(release, name):
    rows = Scorer(f"runs/{name}").score(*record.probes(release))
    for row, expected in zip(rows, EXPECTED["scores"][name], strict=True):
        found = {key: getattr(row, key) for key in ("id", "score", "error", "warning", "citations")}
        assert found == pytest.approx({key: expected[key] for key in found}, abs=1e-4)
        # Calibration divides by the spread of a few validation scores, which magnifies rounding.
        assert row.calibrated == pytest.approx(expected["calibrated"], abs=0.01)


def test_stored_gans_draw_as_they_did(release, gestalt):
    expected, generator = np.load("pictures.npz"), open_run("runs/progan")
    weights, latents = checkpoints.restore_best(generator.path), np.linspace(-1, 1, 16)
    drawn = progan.draw(generator.config, weights, latents.reshape(2, 8))
    np.testing.assert_allclose(drawn.astype(int), expected["drawn"], atol=1)
    change = cyclegan.suggest(open_run("runs/cyclegan"), record.probes(release)[0]).change
    np.testing.assert_allclose(change, expected["change"], atol=1)

    gestalt("sample", "runs/progan", "--count=2")
    assert "before" in gestalt(
        "enhance", "runs/cyclegan", "sheet.png", "--classifier=runs/resnet18"
    )
    assert Path("samples/interpolation.gif").exists()
    assert Path("enhanced/changes.png").exists()


def test_an_unfinished_run_resumes_from_the_stored_dataset(release, monkeypatch, capsys):
    monkeypatch.setenv("GESTALT_CACHE", str(release / "cache"))
    monkeypatch.delattr(corpus, "_build")
    run = gestalt_jax.train(load_config(*record.RUNS[record.UNFINISHED]), "runs/unfinished")
    assert "Resuming at step 3" in capsys.readouterr().out
    assert_same_run(run.path, Path("runs", record.UNFINISHED), 1e-4)


@pytest.mark.parametrize("name", ["tfidf", "style", "awe"])
def test_data_prepared_afresh_is_still_the_stored_runs_data(release, name, capsys):
    gestalt_jax.train(load_config(*record.RUNS[name]), f"runs/{name}")
    assert "already finished" in capsys.readouterr().out


def test_a_run_on_a_table_keeps_the_defaults_that_it_began_with():
    stored = ConfigDict(unflatten_dict(EXPECTED["configs"]["han_st:accept"], "."))
    again, changed = (
        retuned.as_begun(load_config("han_st:accept", overrides), stored)
        for overrides in ({}, {"learning_rate": 0.5})
    )
    assert (
        runs.identity(again) == runs.identity(stored) != runs.identity(load_config("han_st:accept"))
    )
    assert (again.data.options.raw, changed.learning_rate) == (True, 0.5)


@pytest.mark.parametrize("name", record.RUNS)
def test_cache_keys_and_default_workdirs_are_unchanged(release, name):
    settings, stored = load_config(*record.RUNS[name]), open_run(f"runs/{name}")
    assert repr(families.create(settings, stored.path).reader()) == EXPECTED["readers"][name]
    assert runs.identity(runs.as_stored(settings, stored.path)) == runs.identity(stored.config)


def test_shipped_configs_keep_their_keys_and_values():
    for spec, expected in EXPECTED["configs"].items():
        # A retuned default is put back for a run that was begun with the former one.
        stored = ConfigDict(unflatten_dict(expected, "."))
        found = config.flatten(config.as_dict(retuned.as_begun(load_config(spec), stored)))
        typed = [{key: repr(each[key]) for key in expected} for each in (found, expected)]
        assert typed[0] == typed[1], spec


def test_every_name_imports_from_its_old_path_and_takes_its_old_arguments():
    renamed = {"real": "mask", "merit": "selection_score"}  # the next test calls these
    for module, names in EXPECTED["interface"].items():
        for name, before in names.items():
            thing = functools.reduce(getattr, name.split("."), importlib.import_module(module))
            now = record.parameters(thing) if before else []
            if before and not {"arguments", "args"} & {*now, *before}:
                if before[-2:] == ["parent", "name"]:  # Flax appends them, as keywords
                    before = before[:-2]
                kept = [renamed.get(each, each) for each in before]
                assert now[: len(before)] in (before, kept), (module, name)


def test_a_program_with_the_old_names_gives_the_old_results(release):
    from gestalt_jax.pipelines import inputs, networks, words

    from gestalt_jax import config, presets
    from gestalt_jax.data import batches, isolation, text
    from gestalt_jax.evaluation import metrics
    from gestalt_jax.models import progan, resnet
    from gestalt_jax.training import loop

    built = config.flatten(config.as_dict(presets.word_model("han", "peerread_cl", tags=3)))
    named = built | {"name": "han_st", "variant": "peerread_cl"}
    assert named.items() >= EXPECTED["configs"]["han_st:peerread_cl"].items()
    assert metrics.merit("citations", "mse", metrics.measure("citations", *np.eye(2))) == -1
    assert loop.Evaluation({}, merit=0.5).merit == 0.5
    assert len(list(text.sentences(gestalt_jax.Paper("p", "T"), text.Cutoff("sentences", 9)))) == 1

    run, paper = open_run("runs/awe"), record.probes(release)[0]
    (example,) = inputs.reader(config.load(*record.RUNS["awe"]))([paper])
    assert "tokens" in networks.alone(words.Words("awe", run.config, run.path), example)

    batch = batches.collate_sheets(2, [[{"sheet": np.zeros((8, 8, 3), "u1")}]], slice(None))
    former = {name: batch[name][0] for name in ("sheet", "real")}
    out, _ = jax.eval_shape(resnet.ResNet18(2, 2).init_with_output, jax.random.key(0), former)
    assert out["logits"].shape == (2, 2)
    features = np.ones((2, 1, 1, 3))
    assert progan.minibatch_deviation(features, real=former["real"], axis=None).shape[-1] == 4

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(isolation, "SECONDS", 7)
        assert importlib.import_module("gestalt_jax.data.pdf.isolation").SECONDS == 7
