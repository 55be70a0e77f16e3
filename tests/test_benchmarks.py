import os
import subprocess

import numpy as np
import pytest

from benchmarks import jax_side, work
from tests.helpers import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.tiny
@pytest.mark.parametrize("name", ["han", "bilstm", "progan", "cyclegan"])
def test_the_peer_is_the_same_function(name, monkeypatch):
    pytest.importorskip("torch")
    from benchmarks import torch_side

    monkeypatch.setattr(work, "CYCLEGAN_WIDTH", 4)
    monkeypatch.setattr(work, "CYCLEGAN_BLOCKS", 2)
    monkeypatch.setattr(work, "PROGAN_CHANNELS", (8, 4))
    rng = np.random.default_rng(0)
    lengths = [rng.integers(1, 40, rng.integers(1, 20)) for _ in range(work.BATCH * work.BATCHES)]
    tokens = [rng.integers(10_002, size=each.sum()) for each in lengths]
    inputs = work.Inputs(tokens, lengths, rng.integers(256, size=(8, 224, 224, 3), dtype="u1"))
    ours, peer = (getattr(side, name)(inputs) for side in (jax_side, torch_side))
    np.testing.assert_allclose(ours.check(), peer.check(), 1e-3, 1e-4)
    assert peer.flops() > 0


def test_the_gpu_script_records_each_step_and_goes_on_after_a_failure(tmp_path):
    python = tmp_path / "python"  # which says what it was asked, and fails in the tests
    python.write_text('#!/bin/sh\necho "ran $*"\n[ "$2" != pytest ] && [ -z "$NO_GPU" ]\n')
    python.chmod(0o755)

    def run(**more):
        environment = os.environ | {"GESTALT_PYTHON": str(python), "CVPG": "my grids"} | more
        command = [ROOT / "launch/gpu.sh", "papers", "pdfs", tmp_path / "out"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    assert "finds no GPU" in run(NO_GPU="1").stderr and not (tmp_path / "out").exists()
    assert run().returncode == 1
    results = (tmp_path / "out/results.md").read_text()
    assert "## tests\n\nFailed" in results and "S2ORC was left out" in results
    for asked in ("benchmarks.run", "studies table_acceptance", "--config=progan:cvpg"):
        assert asked in results
    assert "--config.data.path=my grids" in results
