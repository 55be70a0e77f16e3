import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.helpers import ROOT, assert_same_run, finish, flags, kill_after_checkpoint, start

pytestmark = [pytest.mark.slow, pytest.mark.tiny]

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


def test_more_devices_than_papers_learn_what_one_does(tmp_path, trained):
    finish(start("--config=han_st", *flags(EXACT), f"--workdir={tmp_path}", devices=8))
    assert_same_run(tmp_path, trained("han_st", EXACT).path, 1e-5)


def test_a_run_killed_on_four_devices_resumes_on_one(tmp_path, trained, gestalt):
    command = ["--config=han_st", *flags(EXACT), f"--workdir={tmp_path}"]
    kill_after_checkpoint(start(*command, "--config.checkpoint_steps=1", devices=4), tmp_path, 3)
    assert "Resuming" in gestalt(*command)
    assert_same_run(tmp_path, trained("han_st", EXACT).path, 1e-5)


@pytest.mark.usefixtures("all_cores")  # so that there are workers, which must die with it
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


# Two tasks on this machine, in the environment that Slurm gives them.
SRUN = """#!/usr/bin/env bash
export SLURM_JOB_ID=1 SLURM_STEP_NODELIST=127.0.0.1 SLURM_NTASKS=2 SLURM_STEP_NUM_NODES=1
[ "$2" = --cpus-per-task=3 ] || exit 1
SLURM_PROCID=1 SLURM_LOCALID=1 "${@:3}" >"$0.second" 2>&1 &
SLURM_PROCID=0 SLURM_LOCALID=0 "${@:3}" && wait $!
"""


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.mark.usefixtures("all_cores")
def test_two_hosts_are_killed_resume_under_slurm_and_match_one_process(tmp_path, trained):
    run, srun = tmp_path / "run", tmp_path / "srun"
    command = ["--config=han_st", *flags(EXACT), "--config.checkpoint_steps=2", f"--workdir={run}"]
    job = {"GESTALT_COORDINATOR": free_address(), "GESTALT_PROCESSES": "2"}
    writer, other = (
        start(*command, script="multi_gpu.sh", GESTALT_PROCESS=rank, **job) for rank in "01"
    )
    try:
        kill_after_checkpoint(other, run, 4)
    finally:
        writer.kill()  # as Slurm does when one task of a job dies
        writer.communicate()

    srun.write_text(SRUN)
    srun.chmod(0o755)
    address = free_address()
    job = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_SUBMIT_DIR": str(ROOT)}
    job |= {"JAX_COORDINATOR_PORT": address.split(":")[1], "JAX_COORDINATOR_BIND_ADDRESS": address}
    assert "Resuming" in finish(start(*command, script="slurm.sh", SLURM_CPUS_PER_TASK="3", **job))
    assert "Epoch" not in (tmp_path / "srun.second").read_text()
    assert_same_run(run, trained("han_st", EXACT).path, 1e-5)
    history = (run / "metrics.jsonl").read_text().splitlines()
    assert [json.loads(line)["epoch"] for line in history] == [1, 2]


# The command line, on a host that goes on preparing for `seconds` after the first has begun to
# wait at the coordinator. Everywhere else, JAX gives up on a late host within minutes: when it
# starts its backend, and in a collective operation. If the first waited there, the second fails.
LATE_HOST = """
import os, pathlib, sys, time
from orbax.checkpoint import multihost
from gestalt_jax import main
from gestalt_jax.training import datasets

seconds, first_waits = float(sys.argv.pop(1)), pathlib.Path(sys.argv.pop(1))
prepare, barrier = datasets.prepare, multihost.get_barrier_sync_fn

def patient_barrier(*, key, timeout_ms):
    assert timeout_ms > 7 * 24 * 3600 * 1000
    first_waits.touch()
    barrier()(key=key, timeout_ms=timeout_ms)

def slowly(*arguments):
    dataset = prepare(*arguments)
    print("Prepared", flush=True)
    if os.environ["GESTALT_PROCESS"] == "0":
        multihost.get_barrier_sync_fn = lambda: patient_barrier
    else:
        deadline = time.monotonic() + 60
        while not first_waits.exists():
            assert time.monotonic() < deadline, "the first host does not wait at the coordinator"
            time.sleep(0.1)
        time.sleep(seconds)
    return dataset

datasets.prepare = slowly
sys.exit(main.main())
"""


@pytest.fixture
def two_hosts(tmp_path):
    """Starts a job whose second host is ready some seconds after the first."""
    job = {"GESTALT_COORDINATOR": free_address(), "GESTALT_PROCESSES": "2", "JAX_PLATFORMS": "cpu"}
    settings = {"data.options.papers": 120, "folds": 3}  # folds meet at the same barriers again
    command = ["--config=tfidf", *flags(settings), f"--workdir={tmp_path / 'run'}"]
    hosts = []

    def begin(seconds):
        hosts.extend(
            subprocess.Popen(
                [sys.executable, "-c", LATE_HOST, str(seconds), tmp_path / "waits", *command],
                cwd=ROOT,
                env=os.environ | job | {"GESTALT_PROCESS": rank},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            for rank in "01"
        )
        return hosts

    yield begin
    for host in hosts:
        host.kill()
        host.wait()


def test_a_host_waits_for_a_late_one_where_jax_does_not_give_up(two_hosts, tmp_path):
    for host in two_hosts(1):
        finish(host)
    assert (tmp_path / "run" / "results.json").exists()


def test_sigterm_ends_a_host_that_waits_and_one_that_works(two_hosts):
    hosts = two_hosts(600)
    for host in hosts:
        assert "Prepared\n" in host.stdout
    for host in reversed(hosts):  # without the coordinator, the other would end of itself
        host.terminate()
        assert host.wait(timeout=30) == -signal.SIGTERM
