import numpy as np
import pytest

from benchmarks import jax_side, work

pytestmark = pytest.mark.slow


def test_the_peers_han_is_the_same_function():
    pytest.importorskip("torch")
    from benchmarks import torch_side

    rng = np.random.default_rng(0)
    lengths = [rng.integers(1, 40, rng.integers(1, 20)) for _ in range(work.BATCH * work.BATCHES)]
    inputs = work.Inputs([rng.integers(10_002, size=each.sum()) for each in lengths], lengths, None)
    np.testing.assert_allclose(
        jax_side.han(inputs).check(), torch_side.han(inputs).check(), 1e-3, 1e-4
    )
