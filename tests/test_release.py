"""What the releases stored, and programs written against them, must keep working.

The package is imported by the releases' own paths here, on purpose.
"""

import functools
import importlib
import json
import sys
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict
from gestalt_jax.compat import retuned
from gestalt_jax.data.store import cache
from gestalt_jax.experiment import runs
from ml_collections import ConfigDict

import gestalt_jax
from gestalt_jax import Scorer, families, files, load_config, open_run
from gestalt_jax.training import checkpoints, config
from gestalt_jax.training import run as training
from gestalt_jax.training.families import cyclegan, progan
from tests.helpers import assert_same_run
from tests.release import record

FIRST, SECOND = "1be9370", "31a2629"
ARCHIVES = {name: Path(record.__file__).with_name(f"{name}.zip") for name in (FIRST, SECOND)}
EXPECTED = {
    name: json.loads(zipfile.Path(path, "expected.json").read_text())
    for name, path in ARCHIVES.items()
}
# By module. The docs never showed these names.
REMOVED = {"lstm": ["lstm"], "datasets": ["EXAMPLES_VERSION"], "sheets": ["check", "write"]}
every_release = pytest.mark.parametrize("release", ARCHIVES)


def every(part):
    cases = [(release, name) for release in ARCHIVES for name in EXPECTED[release][part]]
    return pytest.mark.parametrize(("release", "name"), cases)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    for release, path in ARCHIVES.items():
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder / release)
    return folder


@pytest.fixture
def stored(release, originals, monkeypatch):
    """The archive's files as the current folder. No two tests write to the same run."""
    monkeypatch.chdir(originals / release)
    monkeypatch.setenv("GESTALT_TRUST_CODE", "1")
    return originals / release


@every("scores")
def test_a_stored_run_scores_as_it_did(stored, release, name):
    rows = Scorer(f"runs/{name}").score(*record.probes(stored, name))
    for row, expected in zip(rows, EXPECTED[release]["scores"][name], strict=True):
        found = {key: getattr(row, key) for key in ("id", "score", "error", "warning", "citations")}
        assert found == pytest.approx({key: expected[key] for key in found}, abs=1e-4)
        # Calibration divides by the spread of a few validation scores, which magnifies rounding.
        assert row.calibrated == pytest.approx(expected["calibrated"], abs=0.01)
        assert row.rating == pytest.approx(expected.get("rating"), abs=0.01)


@every_release
def test_stored_gans_draw_as_they_did(stored, gestalt, monkeypatch):
    expected, generator = np.load("pictures.npz"), open_run("runs/progan")
    weights, latents = checkpoints.restore_best(generator.path), np.linspace(-1, 1, 16)
    drawn = progan.draw(generator.config, weights, latents.reshape(2, 8))
    np.testing.assert_allclose(drawn.astype(int), expected["drawn"], atol=1)
    change = cyclegan.suggest(open_run("runs/cyclegan"), record.probes(stored)[0]).change
    np.testing.assert_allclose(change, expected["change"], atol=1)

    drawing = importlib.import_module(gestalt_jax.sample.__module__)
    monkeypatch.setattr(drawing, "_FRAMES_PER_STOP", 2)
    gestalt("sample", "runs/progan", "--count=2")
    assert "before" in gestalt(
        "enhance", "runs/cyclegan", "sheet.png", "--classifier=runs/resnet18"
    )
    assert Path("samples/interpolation.gif").exists()
    assert Path("enhanced/changes.png").exists()


@every_release
def test_an_unfinished_run_resumes_from_the_stored_dataset(stored, monkeypatch, capsys):
    monkeypatch.setenv("GESTALT_CACHE", str(stored / "cache"))
    run = gestalt_jax.train(load_config(*record.RUNS[record.UNFINISHED]), "runs/unfinished")
    assert "Resuming at step 3" in capsys.readouterr().out
    assert_same_run(run.path, Path("runs", record.UNFINISHED), 1e-4)


@pytest.mark.parametrize("release", [SECOND])
def test_a_prepared_folder_trains_the_run_that_it_did(stored):
    settings = load_config(*record.RUNS[record.PREPARED])
    run = gestalt_jax.train(settings, "again", prepared="prepared")
    assert_same_run(run.path, Path("runs", record.PREPARED), 1e-4)


@pytest.mark.parametrize(
    ("release", "name"),
    [
        *((release, name) for release in ARCHIVES for name in ("tfidf", "style", "awe")),
        *((SECOND, name) for name in ("ngram", "rating", "folds", "table")),
    ],
)
def test_data_prepared_afresh_is_still_the_stored_runs_data(stored, name, capsys):
    gestalt_jax.train(load_config(*record.RUNS[name]), f"runs/{name}")
    assert "already finished" in capsys.readouterr().out


def test_a_run_on_a_table_keeps_the_defaults_that_it_began_with():
    stored = ConfigDict(unflatten_dict(EXPECTED[FIRST]["configs"]["han_st:accept"], "."))
    again, changed = (
        retuned.as_begun(load_config("han_st:accept", overrides), stored)
        for overrides in ({}, {"learning_rate": 0.5})
    )
    assert (
        runs.identity(again) == runs.identity(stored) != runs.identity(load_config("han_st:accept"))
    )
    assert (again.data.options.raw, changed.learning_rate) == (True, 0.5)


@every("readers")
def test_cache_keys_and_default_workdirs_are_unchanged(stored, release, name):
    settings, run = load_config(*record.RUNS[name]), open_run(f"runs/{name}")
    settings = runs.as_stored(settings, run.path)
    assert (
        repr(families.create(settings, run.path).preprocessor())
        == EXPECTED[release]["readers"][name]
    )
    assert runs.identity(settings) == runs.identity(run.config)


@every_release
def test_shipped_configs_keep_their_keys_and_values(release):
    for spec, expected in EXPECTED[release]["configs"].items():
        loaded = load_config(spec)
        # A retuned default is put back for a run that began with the former.
        loaded = retuned.as_begun(loaded, ConfigDict(unflatten_dict(expected, ".")))
        found = config.flatten(config.as_dict(loaded))
        typed = [{key: repr(each[key]) for key in expected} for each in (found, expected)]
        assert typed[0] == typed[1], spec


def test_a_bare_command_finds_the_workdir_that_it_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for spec, digest in EXPECTED[SECOND]["identities"].items():
        stored = ConfigDict(unflatten_dict(EXPECTED[SECOND]["configs"][spec], "."))
        suffix = cache.digest([runs.identity(stored), ""])[:6]
        made = Path("runs", f"{stored.name}-{stored.variant or 'sample'}-{suffix}")
        files.write_json(made / "run.json", {"format": 1})
        files.write_json(made / "config.json", stored.to_dict())
        found, workdir = training.settled(load_config(spec), None, None)
        assert (workdir, cache.digest(runs.identity(found))) == (made, digest), spec


@every_release
def test_every_name_imports_from_its_old_path_and_takes_its_old_arguments(release):
    renamed = {"real": "mask", "merit": "selection_score"}  # the next test calls these
    for module, names in EXPECTED[release]["interface"].items():
        for name, before in names.items():
            if name in REMOVED.get(module.rpartition(".")[2], ()):
                continue
            thing = functools.reduce(getattr, name.split("."), importlib.import_module(module))
            now = record.parameters(thing) if before else []
            if before and not {"arguments", "args"} & {*now, *before}:
                if before[-2:] == ["parent", "name"]:  # Flax appends them, as keywords
                    before = before[:-2]
                kept = [renamed.get(each, each) for each in before]
                assert now[: len(before)] in (before, kept), (module, name)


@pytest.mark.parametrize("release", [FIRST])
def test_a_program_with_the_first_names_gives_the_old_results(stored):
    from gestalt_jax.pipelines import inputs, networks, words

    from gestalt_jax import config, presets
    from gestalt_jax.data import batches, isolation, text
    from gestalt_jax.evaluation import metrics
    from gestalt_jax.models import progan, resnet
    from gestalt_jax.reading import isolation as live
    from gestalt_jax.training import loop

    built = config.flatten(config.as_dict(presets.word_model("han", "peerread_cl", tags=3)))
    named = built | {"name": "han_st", "variant": "peerread_cl"}
    assert named.items() >= EXPECTED[FIRST]["configs"]["han_st:peerread_cl"].items()
    assert metrics.merit("citations", "mse", metrics.measure("citations", *np.eye(2))) == -1
    assert loop.Evaluation({}, merit=0.5).merit == 0.5
    assert len(list(text.sentences(gestalt_jax.Paper("p", "T"), text.Cutoff("sentences", 9)))) == 1

    run, paper = open_run("runs/awe"), record.probes(stored)[0]
    (example,) = inputs.preprocessor(config.load(*record.RUNS["awe"]))([paper])
    assert "tokens" in networks.alone(words.Words("awe", run.config, run.path), example)

    batch = batches.collate_grids(2, [[{"sheet": np.zeros((8, 8, 3), "u1")}]], slice(None))
    former = {name: batch[name][0] for name in ("sheet", "real")}
    out, _ = jax.eval_shape(resnet.ResNet18(2, 2).init_with_output, jax.random.key(0), former)
    assert out["logits"].shape == (2, 2)
    features = np.ones((2, 1, 1, 3))
    assert progan.minibatch_deviation(features, real=former["real"], axis=None).shape[-1] == 4

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(isolation, "SECONDS", 7)
        assert importlib.import_module("gestalt_jax.data.pdf.isolation").SECONDS == 7
        assert live.SECONDS == 7
    assert live.SECONDS == 30


@pytest.mark.parametrize("release", [SECOND])
def test_a_program_with_the_second_names_gives_the_old_results(stored):
    from gestalt_jax.data.tables import Layout
    from gestalt_jax.experiment import presets

    from gestalt_jax.data.corpus import BUILDERS
    from gestalt_jax.training.families import base, ensembles, network, ngram, structure, tfidf

    settings = {"variant": ("sample", "accept"), "model.name": "tfidf", "select": ("auto", "auc")}
    assert presets.from_table("accept", settings).select == "auc"
    assert Layout({"title": "Heading"}).resolve(["Heading"]) == {"title": "heading"}
    assert issubclass(BUILDERS["table"], gestalt_jax.PaperBuilder)

    def wrapped(make):
        return lambda run: base.Trained.of(families.create(run.config, run.path), run, make(run))

    def measures(run):
        weights = json.loads((run.path / "structure.json").read_text())
        columns = np.array([list(each.values()) for each in weights["measures"].values()]).T
        return structure.Model(run, *columns, weights["bias"])

    for name, load in {
        "tfidf": wrapped(tfidf.Model),
        "ngram": wrapped(ngram.Model.load),
        "structure": wrapped(measures),
        "han_st": wrapped(lambda run: network.Model(run, checkpoints.restore_best(run.path))),
        "folds": ensembles.Folded,
        "blend": lambda run: families.create(run.config, run.path).load(run),
    }.items():
        predictor, paper = load(open_run(f"runs/{name}")), record.probes(stored, name)[0]
        (example,) = predictor.read([paper])
        expected = EXPECTED[SECOND]["scores"][name][0]["score"]
        assert predictor.scores([example]) == pytest.approx([expected], abs=1e-4), name
        assert predictor.evidence(paper, example), name


def test_former_names_leave_the_live_ones_alone():
    for module in EXPECTED[SECOND]["interface"]:
        importlib.import_module(module)
    live = {name: module for name, module in sys.modules.items() if name.startswith("gestalt_jax.")}
    for name, module in live.items():
        for thing in () if ".compat" in name else list(vars(module).values()):
            members = vars(thing).values() if isinstance(thing, type) else ()
            for each in (thing, *members):
                code = getattr(each, "__code__", None)
                assert not code or "compat" not in Path(code.co_filename).parts[-2:], (name, each)


def test_a_star_import_gives_the_former_names():
    found = {}
    exec("from gestalt_jax.models.resnet import *\nfrom gestalt_jax.tasks import *", found)
    assert {"ResNet18", "from_torch", "TASKS"} <= set(found)
