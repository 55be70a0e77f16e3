"""Optimizers, continuing a run, and sweeps."""

import os

import numpy as np
import optax
import pytest

import gestalt_jax
from gestalt_jax import UserError, load_config, open_run, train
from gestalt_jax.training import checkpoints, devices, optimizers, sweeping
from tests.helpers import assert_same_run, flags, read_csv

TINY = {"data.options.papers": 60, "model.embedding_size": 4, "epochs": 1}


@pytest.mark.parametrize("name", ["adamw", "adam", "sgd"])
def test_weight_decay_is_pytorchs_and_spares_biases_and_frozen_layers(name):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    shapes = {"kernel": (2, 3), "frozen": (2, 3), "scale": (3,), "forward_biases": (2, 3)}
    params = {key: rng.normal(size=shape).astype("f4") for key, shape in shapes.items()}
    theirs = {key: torch.tensor(value, requires_grad=True) for key, value in params.items()}
    groups = [
        {"params": [v], "weight_decay": 0.3 * (k in ("kernel", "frozen"))}
        for k, v in theirs.items()
    ]
    kind = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}[name]
    peer = kind(groups, 0.1, **({"momentum": 0.9} if name == "sgd" else {}))
    optimizer = optimizers.make_optimizer(optimizers.Optimization(name, 0.1, weight_decay=0.3), 1)
    state = optimizer.init(params)
    for _ in range(3):
        grads = {k: rng.normal(size=s).astype("f4") * (k != "frozen") for k, s in shapes.items()}
        updates, state = optimizer.update(grads, state, params)
        params = optax.apply_updates(params, updates)
        for key in set(shapes) - {"frozen"}:
            theirs[key].grad = torch.tensor(grads[key])
        peer.step()
    for key in shapes:
        np.testing.assert_allclose(params[key], theirs[key].detach(), atol=1e-5)


def test_accumulated_batches_train_as_one_large_batch(tmp_path):
    # 40 papers make two whole groups of batches, and a last one of half the size.
    settings = TINY | {"model.dropout": 0, "epochs": 2, "optimizer": "adamw", "weight_decay": 0.1}
    settings |= {"warmup_epochs": 1, "decay_epochs": 1, "average_decay": 0.9, "clip_norm": 0.1}
    for size, steps in ((16, 1), (4, 4)):
        config = load_config("awe", settings | {"batch_size": size, "accumulate_steps": steps})
        train(config, tmp_path / str(steps))
    assert_same_run(tmp_path / "1", tmp_path / "4", 1e-5)


@pytest.mark.parametrize("folds", [0, pytest.param(3, marks=[pytest.mark.slow, pytest.mark.tiny])])
def test_more_epochs_continue_a_finished_run(tmp_path, gestalt, refusal, folds):
    command = ["--config=awe", *flags(TINY | {"folds": folds, "decay_epochs": 2})]
    first, second = (tmp_path / name for name in ("continued", "at once"))
    assert "Devices: 1 " in gestalt(*command, f"--workdir={first}")
    printed = gestalt(*command, "--config.epochs=3", f"--workdir={first}")
    assert "Epoch 2/3" in printed and "Epoch 1/3" not in printed
    gestalt(*command, "--config.epochs=3", f"--workdir={second}")
    assert_same_run(*(each / "folds" / "2" if folds else each for each in (first, second)), 0)
    assert open_run(first).config == open_run(second).config
    assert open_run(first).results == open_run(second).results
    assert open_run(first).devices == [devices.describe()]
    assert "only to more epochs" in refusal(*command, "--config.epochs=2", f"--workdir={first}")
    assert "seed is 0" in refusal(
        *command, "--config.epochs=4", "--config.seed=1", f"--workdir={first}"
    )
    assert open_run(first).config.epochs == 3


def test_a_sweep_ranks_on_validation_resumes_and_widens(tmp_path, gestalt):
    command = [
        "sweep",
        "--config=tfidf",
        "--config.data.options.papers=120",
        f"--workdir={tmp_path}",
    ]
    printed = gestalt(
        *command, "--vary=model.max_terms=3,2000", "--vary=data.max_characters=20,1000"
    )
    *rows, baseline = read_csv(tmp_path / "sweep.csv")
    keys = ("data.max_characters", "model.max_terms")
    runs = [
        open_run(tmp_path / (",".join(f"{k}={row[k]}" for k in keys) + "-seed0")) for row in rows
    ]
    figures = [run.results["validation"]["auc"] for run in runs]
    assert figures == sorted(figures, reverse=True) and figures[0] > figures[-1]
    assert [row["validation AUC"] for row in rows] == [f"{each:.3f}" for each in figures]
    assert baseline["validation AUC"] == "0.500" and str(runs[0].path) in printed.splitlines()[-2]

    again = gestalt(
        *command, "--vary=data.max_characters:model.max_terms=20:3,20:03,20:7", "--seeds=2"
    )
    assert (again.count("already finished"), again.count("== ")) == (1, 4)


def test_a_failed_setting_is_listed_and_costs_no_other(tmp_path):
    config = load_config(
        "awe", TINY | {"task": "citations", "regression_loss": "mse", "select": "mse"}
    )
    done = gestalt_jax.sweep(config, {"learning_rate": [1e30, 1e-9, 0.3]}, tmp_path)
    assert [trial.settings["learning_rate"] for trial in done.trials] == [0.3, 1e-9, 1e30]
    assert done.trials[0].mean < done.trials[1].mean and "diverged" in done.trials[2].error
    assert "1 of 3 settings" in done.notes[0]
    assert "embedding" in checkpoints.restore_best(done.best.path)["params"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary=epochs"], "KEY=A,B"),
        (["--vary=epoch=1,2"], "did you mean 'epochs'"),
        (["--vary=epochs=1,x"], "takes int"),
        (["--vary=epochs=1,0"], "above zero"),
        (["--vary=seed=1,2"], "--seeds"),
        (["--vary=epochs=1", "--vary=epochs=2"], "twice"),
        (["--vary=epochs:batch_size=1:2,3"], "2 parts"),
        (["--seeds=0"], "from 1 to"),
        (["--seeds=1000000000000"], "from 1 to"),
        (["--config=progan"], "GAN"),
    ],
)
def test_a_faulty_sweep_is_refused_before_any_run(tmp_path, refusal, arguments, message):
    assert message in refusal("sweep", "--config=awe", *arguments, f"--workdir={tmp_path}")
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.tiny
def test_seeds_train_side_by_side_as_they_would_alone(tmp_path, monkeypatch):
    config = load_config("awe", TINY)
    alone = gestalt_jax.sweep(config, {}, tmp_path / "alone", seeds=2)
    together = gestalt_jax.sweep(config, {}, tmp_path / "together", seeds=2, together=True)
    for one, other in zip(alone.trials[0].runs, together.trials[0].runs, strict=True):
        assert_same_run(one.path, other.path, 1e-5)
    with pytest.raises(UserError, match="no run of the sweep finished"):
        gestalt_jax.sweep("tfidf:accept", {}, tmp_path / "failing", seeds=2, together=True)

    def waits_for_the_other(config, path, prepared):
        import time

        path.touch()
        deadline = time.monotonic() + 60
        while len(list(path.parent.glob("mark*"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        return os.getpid(), os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"]

    monkeypatch.setattr(sweeping, "_train", waits_for_the_other)
    first, second = sweeping.train_all({tmp_path / f"mark{n}": config for n in (0, 1)}, True)
    assert first[0] != second[0] and first[1] == "false"
