"""The command line itself: what it needs to be given, and what it imports."""

import os
import subprocess
import sys

import pytest

from gestalt_jax.main import main
from tests.helpers import ROOT


def test_a_run_resumes_from_its_folder_alone(tmp_path, gestalt, refusal):
    workdir = f"--workdir={tmp_path / 'run'}"
    gestalt("--config=tfidf", "--config.data.options.papers=48", workdir)
    assert "already finished" in gestalt(workdir)
    assert "seed is 0 there, 1 here" in refusal("train", workdir, "--config.seed=1")


@pytest.mark.parametrize("arguments", [[], ["train"], ["--workdir=absent"]])
def test_training_needs_a_config_or_a_run(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    (message,) = capsys.readouterr().err.splitlines()
    assert "give --config=NAME to start a run" in message


def test_an_authors_and_a_chairs_commands_import_neither_jax_nor_tfds(tmp_path, monkeypatch):
    code = """
import sys
from gestalt_jax.main import main
for command in ("check", "report", "score builtin:iclr"):
    assert main([*command.split(), "builtin:sample"]) == 0
assert not {"jax", "tensorflow_datasets"} & set(sys.modules)
"""
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
