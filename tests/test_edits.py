"""A result belongs to the code and the input that made it."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from gestalt_jax import Scorer, UserError, load_config, source_code, train, user_code, user_imports
from gestalt_jax.data.builders import synthetic
from gestalt_jax.reading import isolation
from gestalt_jax.training import config as configs
from gestalt_jax.training.experiment import Experiment, provenance
from tests.helpers import ROOT, sample_rows, write_jsonl

TINY = {"data.options.papers": 24, "data.max_characters": 200, "epochs": 1, "batch_size": 8}
TINY |= {"model.embedding_size": 4, "model.hidden_size": 4, "learning_rate": 0.05}
RERUN = f"""
import json, sys
import gestalt_jax


def outcome(call):
    try:
        call()
    except gestalt_jax.UserError as error:
        return str(error)

config = gestalt_jax.load_config("bilstm", {TINY})
run = gestalt_jax.train(config)
found = dict(path=str(run.path), scores=run.predictions("test").scores.tolist())
for first in sys.argv[1:]:
    found["resuming"] = outcome(lambda: gestalt_jax.train(config, first))
    found["rows"] = [each["model"] for each in gestalt_jax.compare([first, run]).results]
    found["scoring"] = outcome(lambda: gestalt_jax.Scorer(first))
print(json.dumps(found))
"""


def replace(path, old, new):
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
@pytest.mark.tiny
def test_editing_the_cell_the_loss_or_the_tokeniser_changes_the_result(tmp_path):
    for folder in ("gestalt_jax", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("shipped"))

    def rerun(*first):
        command = [sys.executable, "-c", RERUN, *first]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    first = rerun()
    for module, old, new in (
        ("models.lstm", "nn.sigmoid(o) * jnp.tanh(c), c", "jnp.tanh(3 * c), c"),
        ("training.losses", "labels(logits, labels", "labels(-logits, labels"),
        ("data.text.splitting", "token.text_with_ws for", "token.text_with_ws[::-1] for"),
    ):
        path = tmp_path / "gestalt_jax" / f"{module.replace('.', '/')}.py"
        replace(path, old, new)
        edited = rerun(first["path"])
        replace(path, new, old)
        assert edited["path"] != first["path"]
        assert np.abs(np.subtract(edited["scores"], first["scores"])).max() > 0.001, module
        assert f"before a change to gestalt_jax.{module}; use another" in edited["resuming"]
        assert [row.partition("@")[0] for row in edited["rows"]] == [f"bilstm {module}"] * 2
        if module == "training.losses":  # which the trained weights no longer depend on
            assert edited["scoring"] is None
        else:
            assert f"gestalt_jax.{module}, and its weights now give" in edited["scoring"]


def test_a_run_depends_on_its_own_model_and_not_on_others():
    made_by = provenance(load_config("han_st"))
    for module in ("models.lstm", "training.losses", "data.text.splitting", "reading.markdown"):
        assert f"gestalt_jax.{module}" in made_by
    for module in (
        "models.cyclegan",
        "desk.checks.anonymity",
        "figures",
        "training.families.ngram",
    ):
        assert f"gestalt_jax.{module}" not in made_by
    linear = provenance(load_config("tfidf"))
    assert "gestalt_jax.training.families.features" in linear
    assert not {"gestalt_jax.training.losses", "gestalt_jax.models.layers"} & set(linear)


def test_only_an_edit_that_could_change_a_result_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def digest(code):
        (tmp_path / "some_helper.py").write_text(code)
        importlib.invalidate_caches()
        return source_code.digests(["some_helper"])["some_helper"]

    plain = digest("def f(x):\n    return [x, 1]\n")
    assert digest('"""A module."""\n\n\ndef f(x):  # why\n    "Doc"\n    return [\nx, 1,]') == plain
    changes = ("[x, 2]", "[x, 1.0]", "[x, True]", "[1, x]", "(x, 1)", "[[x], 1]", "[x, '1']")
    assert len({plain, *(digest(f"def f(x):\n    return {each}\n") for each in changes)}) == 8


def test_an_edit_that_python_has_not_loaded_is_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "loaded_helper.py").write_text("SIZE = 1")
    (tmp_path / "its_importer.py").write_text("from loaded_helper import SIZE")
    module, _ = map(importlib.import_module, ("loaded_helper", "its_importer"))
    before = source_code.digests(["loaded_helper"])
    time.sleep(0.02)  # files' times are coarser than the clock
    path.write_text("SIZE = 22")
    with pytest.raises(UserError, match=r"loaded_helper\.py has been edited since"):
        source_code.digests(["loaded_helper"])
    importlib.reload(module)
    assert source_code.digests(["loaded_helper"]) != before
    with pytest.raises(UserError, match="still uses loaded_helper as before its reload"):
        source_code.digests(["its_importer"])
    del sys.modules["loaded_helper"], sys.modules["its_importer"]


NETWORK = """
import flax.linen as nn
from . import layers

class Mine(nn.Module):
    vocabulary_size: int
    outputs: int

    @nn.compact
    def __call__(self, batch, train):
        from lab.deep.scale import SCALE  # only when it runs
        words = nn.Embed(self.vocabulary_size, 4)(batch["tokens"])
        return SCALE * nn.Dense(self.outputs)(layers.pool(words, batch["token_mask"]))
"""
CONFIG = """
import gestalt_jax
import lab.network

def get_config():
    config = gestalt_jax.load_config("awe")
    with config.unlocked():
        config.model.name, config.model.module = "custom", lab.network.Mine
    return config
"""


def test_a_custom_model_keeps_the_helpers_that_it_was_trained_with(tmp_path):
    (project := tmp_path / "project" / "lab" / "deep").mkdir(parents=True)
    for name, code in {
        "../../mine.py": CONFIG,
        "../__init__.py": "",
        "../network.py": NETWORK,
        "../layers.py": "def pool(words, mask):\n    return (words * mask[..., None]).sum(1)\n",
        "scale.py": "SCALE = 0.1",
    }.items():
        (project / name).write_text(code)
    spec, paper = str(tmp_path / "project" / "mine.py"), synthetic.paper(9, 0)
    run = train(load_config(spec, TINY), tmp_path / "run")
    (before,) = Scorer(run.path).score(paper)

    replace(project / "scale.py", "0.1", "5.0")
    with pytest.raises(UserError, match=r"before a change to lab\.deep\.scale; use another"):
        train(load_config(spec, TINY), run.path)
    shutil.rmtree(tmp_path / "project")
    assert next(Scorer(run.path).score(paper)).score == before.score


def test_other_vectors_under_the_same_name_make_another_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workdirs = set()
    for vector in ("1 2 3 4", "1 2 3 5", "1 2 3 4"):
        (tmp_path / "glove.txt").write_text(f"the {vector}\n")
        time.sleep(0.02)
        config = load_config("awe", TINY | {"data.glove": "glove.txt"})
        workdirs.add(Experiment.plan(config).run.path)
    assert len(workdirs) == 2


def table_of_files(folder, write):
    rows = sample_rows(20)
    for row in rows:
        row["file"] = write(folder / row["id"], row)
    table = [{key: row[key] for key in ("id", "file", "accepted", "split")} for row in rows]
    return rows, load_config("tfidf:accept", {"data.path": write_jsonl(folder / "t.jsonl", table)})


def test_a_paper_that_timed_out_is_tried_again_but_not_within_a_run(tmp_path, monkeypatch):
    def write(path, row):
        path.with_suffix(".md").write_text(f"# {row['title']}\n\n{row['abstract']}")
        return f"{path}.md"

    def begin_on_a_busy_machine(work, begin=isolation.begin):
        def time_out():
            raise isolation.Stopped("took over 30 s to read")

        return time_out if work.args[1] == rows[0]["id"] else begin(work)

    rows, config = table_of_files(tmp_path, write)
    with monkeypatch.context() as patch:
        patch.setattr(isolation, "begin", begin_on_a_busy_machine)
        for name in ("busy", "still_busy"):
            left_out = train(config, tmp_path / name).dataset["left_out"]
            assert left_out == {"the file took over 30 s to read": [rows[0]["id"]]}
    assert train(config, tmp_path / "quiet").dataset["left_out"] == {}
    monkeypatch.setenv("GESTALT_CACHE", str(tmp_path / "another_cache"))
    assert train(config, tmp_path / "busy").dataset["left_out"] == left_out


@pytest.mark.parametrize("named", ["main.tex", ""])
def test_editing_a_file_that_latex_inputs_changes_the_text(tmp_path, named):
    def write(folder, row):
        folder.mkdir()
        (folder / "part.txt").write_text(row["abstract"])
        (folder / "main.tex").write_text(
            rf"\documentclass{{article}}\title{{{row['title']}}}\begin{{document}}\maketitle"
            r"\begin{abstract}\input{part.txt} \input{later}\end{abstract}\end{document}"
        )
        return str(folder / named)

    rows, config = table_of_files(tmp_path, write)
    train(config, tmp_path / "run")
    for name, word in (("part.txt", "zebra"), ("later.tex", "quokka")):
        for row in rows:
            (tmp_path / row["id"] / name).write_text(f"{row['abstract']} A {word} is here too.")
        with pytest.raises(UserError, match="its data differs"):
            train(config, tmp_path / "run")
        assert word in (train(config, tmp_path / word).path / "vocabulary.json").read_text()


@pytest.mark.parametrize(
    ("spec", "key", "said"),
    [
        ("han_st", "learning_rte", "did you mean 'learning_rate'"),
        ("han_st:accept", "losses", "did you mean 'loss'"),
        ("han_st", "model.layers", "'model.layers'"),
        ("tfidf:accept", "learning_rate", "tfidf reads no config key 'learning_rate'"),
        ("tfidf:s2orc", "data.options.windw", "did you mean 'data.options.window'"),
    ],
)
def test_a_key_that_nothing_reads_is_refused(tmp_path, spec, key, said):
    config = section = load_config(spec)
    *parents, name = key.split(".")
    for parent in parents:
        section = section[parent]
    with config.unlocked():
        section[name] = 1
    with pytest.raises(UserError, match=said):
        train(config, tmp_path / "run")


def test_every_shipped_config_has_only_known_keys():
    for path in (ROOT / "configs").glob("*.py"):
        for variant in ("", "accept", "classes", "s2orc", "cvpg", "openreview", "peerread_cl"):
            try:
                config = load_config(f"{path.stem}:{variant}")
            except UserError:  # it has no such variant
                continue
            assert configs.resolve(config).to_dict() == config.to_dict()
    assert configs.resolve(load_config("joint", {"model.name": "resnet18"}))


def test_a_gpu_launch_without_a_gpu_stops(tmp_path):
    environment = os.environ | {"GESTALT_PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""}
    environment.pop("JAX_PLATFORMS", None)
    command = [ROOT / "launch" / "multi_gpu.sh", "--config=han", f"--workdir={tmp_path}/run"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "asks for a GPU, and JAX can use none" in done.stderr.splitlines()[-1]
    assert not (tmp_path / "run").exists()


NOTEBOOK = """
import functools

def twice(function):
    @functools.wraps(function)
    def wrapper(x):
        return 2 * function(x)
    return wrapper

def shift(x, by):
    return x + by + 3

class Scale:
    def __init__(self):
        self.factor = 4
    def __call__(self, x):
        return self.factor * x + 5

shifted, scale = functools.partial(shift, by=6), Scale()

class Mine:
    @twice
    def __call__(x):
        from late_helper import SIZE
        return scale(shifted(x)) + Scale()(SIZE)
"""


def test_a_notebooks_model_changes_with_all_that_it_uses(tmp_path, monkeypatch):
    def code_hash(code, size=7):
        (tmp_path / "late_helper.py").write_text(f"SIZE = {size}")
        importlib.invalidate_caches()
        exec(compile(code, "cell", "exec"), found := {"__name__": "__main__"})
        return user_code.code_hash(found["Mine"])

    monkeypatch.syspath_prepend(tmp_path)
    assert code_hash(NOTEBOOK) == code_hash(NOTEBOOK) != code_hash(NOTEBOOK, size=8)
    edited = {code_hash(NOTEBOOK.replace(number, "9")) for number in "23456"}
    assert len(edited - {code_hash(NOTEBOOK)}) == 5


def test_a_run_keeps_the_code_that_was_loaded_though_its_file_is_edited_meanwhile(tmp_path):
    (tmp_path / "size.py").write_text("SIZE = 1")
    (tmp_path / "mine.py").write_text("from size import SIZE\nclass Mine: size = SIZE")
    kind = user_imports.import_file(tmp_path / "mine.py").Mine
    before = source_code.digests([kind.__module__])
    time.sleep(0.02)
    (tmp_path / "size.py").write_text("SIZE = 1  # only a comment")
    assert source_code.digests([kind.__module__]) == before
    (tmp_path / "size.py").write_text("SIZE = 2")
    user_code.save(kind, tmp_path / "code")
    assert user_code.load(tmp_path / "code", "Mine").size == 1


def test_a_run_of_an_earlier_release_resumes_again_and_again_with_its_own_defaults(tmp_path):
    table = {"data.path": write_jsonl(tmp_path / "t.jsonl", sample_rows())}
    run = train(load_config("tfidf:accept", table | {"data.clean": False}), tmp_path / "run")
    manifest = json.loads((run.path / "run.json").read_text())
    del manifest["provenance"], manifest["dataset"]["versions"]
    manifest["format"] = 1
    (run.path / "run.json").write_text(json.dumps(manifest))
    for _ in range(2):
        (run.path / "results.json").unlink()
        assert not train(load_config("tfidf:accept", table), run.path).config.data.clean
    for chosen in ({"model.max_terms": 50}, {"seed": 1}):
        with pytest.raises(UserError, match="holds a different experiment"):
            train(load_config("tfidf:accept", table | chosen), run.path)
