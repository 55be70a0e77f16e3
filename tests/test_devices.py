import json
import socket

import jax
import numpy as np
import pytest

from gestalt_jax import runs
from gestalt_jax.training import checkpoints
from tests.helpers import finish, flags, kill_after_checkpoint, start

# SGD, since Adam would hide a gradient of the wrong scale. Sizes leave every last batch short.
EXACT = {
    "data.options.papers": 66,
    "data.max_characters": 300,
    "model.hidden_size": 8,
    "model.dropout": 0.0,
    "optimizer": "sgd",
    "learning_rate": 0.1,
    "batch_size": 4,
    "epochs": 2,
}


def assert_same_run(ours, theirs, tolerance):
    weights = [checkpoints.restore_best(path) for path in (ours, theirs)]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 0, tolerance), *weights)
    first, second = (runs.open_run(path).predictions("test") for path in (ours, theirs))
    assert first.ids == second.ids
    np.testing.assert_allclose(first.scores, second.scores, 0, tolerance)


@pytest.mark.parametrize("devices", [4, 8])
def test_several_devices_learn_what_one_does(tmp_path, trained, devices):
    finish(start("--config=han_st", *flags(EXACT), f"--workdir={tmp_path}", devices=devices))
    assert_same_run(tmp_path, trained("han_st", EXACT).path, 1e-5)


def test_a_run_killed_on_four_devices_resumes_on_one(tmp_path, trained):
    command = ["--config=han_st", *flags(EXACT), f"--workdir={tmp_path}"]
    kill_after_checkpoint(start(*command, "--config.checkpoint_steps=1", devices=4), tmp_path, 3)
    assert "Resuming" in finish(start(*command))
    assert_same_run(tmp_path, trained("han_st", EXACT).path, 1e-5)


def test_a_run_killed_twice_equals_an_unbroken_one(tmp_path):
    settings = EXACT | {"model.dropout": 0.3, "optimizer": "adam", "balance": "resample"}
    command = ["--config=han_st", *flags(settings), "--config.checkpoint_steps=2"]
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    for step in (4, 11):  # within an epoch, and at its end
        kill_after_checkpoint(start(*command, f"--workdir={broken}"), broken, step)
    for run in (broken, whole):
        finish(start(*command, f"--workdir={run}"))
    assert_same_run(broken, whole, 0)
    assert (broken / "metrics.jsonl").read_text() == (whole / "metrics.jsonl").read_text()


def start_two_hosts(command):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = {"GESTALT_COORDINATOR": address, "GESTALT_PROCESSES": "2"}
    return [start(*command, GESTALT_PROCESS=str(rank), **shared) for rank in range(2)]


def test_two_hosts_survive_a_kill_and_match_one_process(tmp_path, trained):
    command = ["--config=han_st", *flags(EXACT), "--config.checkpoint_steps=2"]
    command.append(f"--workdir={tmp_path}")
    writer, other = start_two_hosts(command)
    try:
        kill_after_checkpoint(other, tmp_path, 4)
    finally:
        writer.kill()  # as Slurm does when one task of a job dies
        writer.communicate()
    first, second = map(finish, start_two_hosts(command))
    assert "Resuming" in first
    assert "Epoch" not in second
    assert_same_run(tmp_path, trained("han_st", EXACT).path, 1e-5)
    history = (tmp_path / "metrics.jsonl").read_text().splitlines()
    assert [json.loads(line)["epoch"] for line in history] == [1, 2]
