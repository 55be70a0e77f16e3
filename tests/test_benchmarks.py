import numpy as np
import pytest

from benchmarks import jax_side, work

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
    ours, peer = (getattr(side, name)(inputs).check() for side in (jax_side, torch_side))
    np.testing.assert_allclose(ours, peer, 1e-3, 1e-4)
