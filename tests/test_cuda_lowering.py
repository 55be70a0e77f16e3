"""Every network's training step becomes a program for 8 NVIDIA GPUs. This needs no GPU.

It takes the code paths that a GPU would, up to XLA's compiler, which is not run.
"""

import json
import os
import subprocess
import sys
from unittest import mock

import pytest

from gestalt_jax.training.families.registry import FAMILIES, GANS
from tests.helpers import ROOT, write_examples
from tests.test_families import FEW, NETWORK, PAGES, WORDS

WITHOUT_STEPS = {"tfidf", "ngram", "whole", "structure"}


class Lowered(Exception):
    pass


def lower(plan, state, *_, **__):
    import jax

    epoch = plan.epoch(plan.epochs - 1)  # in which nothing is frozen, and a GAN has its full size
    arguments = (state, epoch.batch(0), jax.numpy.zeros(2, "u4"))
    with mock.patch("jax.default_backend", return_value="gpu"):
        traced = jax.jit(epoch.update).trace(*arguments)
    raise Lowered(traced.lower(lowering_platforms=("cuda",)).as_text())


def main(folder, cases):
    from gestalt_jax import load_config, train

    for index, (spec, overrides) in enumerate(json.loads(cases)):
        config = load_config(spec, overrides | {"batch_size": 8})
        with (
            mock.patch("gestalt_jax.training.loop.run_epochs", lower),
            pytest.raises(Lowered) as stop,
        ):
            train(config, f"{folder}/{index}")
        program = stop.value.args[0]
        assert "mhlo.num_partitions = 8" in program and "all_reduce" in program, spec
        assert "optimization_barrier" not in program and "onednn" not in program, (
            f"{spec} takes a CPU's fast path"
        )
        assert ("xbf16>" in program) == (config.precision == "bfloat16"), spec
        print("lowered", config.model.name)


@pytest.mark.slow
@pytest.mark.tiny
def test_every_training_step_lowers_for_cuda_on_8_devices(tmp_path, tiny_bert):
    write_examples("tutorial.md", tmp_path)
    coarse, bert = {"precision": "bfloat16"}, NETWORK | {"model.encoder": str(tiny_bert)}
    cases = [
        ("awe", WORDS | {"optimizer": "adamw", "weight_decay": 0.1, "accumulate_steps": 2}),
        ("bilstm", WORDS),
        ("han_st", WORDS | coarse),
        ("resnet18", PAGES | coarse),
        ("encoder", bert | {"model.unfrozen_layers": 1}),
        ("finetune", bert | coarse),
        ("joint", WORDS | PAGES | {"model.text": "awe"}),
        (str(tmp_path / "word_cnn.py"), WORDS),
        ("progan", FEW | {"data.size": 16, "model.max_channels": 4, "model.latent_size": 8}),
        ("cyclegan", FEW | {"data.size": 48, "model.width": 2, "model.template": True}),
    ]
    flags = f"{os.environ['XLA_FLAGS']} --xla_force_host_platform_device_count=8"
    done = subprocess.run(
        [sys.executable, "-m", __name__, tmp_path, json.dumps(cases)],
        cwd=ROOT,
        env=os.environ | {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": flags},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    lowered = {line.split()[1] for line in done.stdout.splitlines() if line.startswith("lowered")}
    assert lowered == {*FAMILIES, *GANS} - WITHOUT_STEPS


if __name__ == "__main__":
    main(*sys.argv[1:])
