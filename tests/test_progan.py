import jax
import numpy as np
import pytest
from PIL import Image

from gestalt_jax import load_config
from gestalt_jax.evaluation import baselines
from gestalt_jax.evaluation import images as sliced_wasserstein
from gestalt_jax.evaluation.images import nearest
from gestalt_jax.evaluation.tasks import TASKS
from gestalt_jax.models import convolution, progan
from gestalt_jax.training import checkpoints, datasets, progan_step
from gestalt_jax.training.families import registry
from gestalt_jax.training.families.progan import Growth, draw, objective
from tests.helpers import finish, flags, kill_after_checkpoint, start

RNG = np.random.default_rng(0)
KEY = jax.random.key(0)
TINY = {"data.size": 8, "data.options.papers": 24, "model.max_channels": 4, "model.latent_size": 8}
TINY |= {"images": 90, "batch_size": 3, "learning_rate": 0.001}


def test_gradient_penalty_in_closed_form():
    images = RNG.normal(size=(3, 4, 4, 3)).astype("f4")
    norms = np.linalg.norm(images.reshape(3, -1), axis=1)

    def penalty(scale):  # the critic s‖x‖²/2 has the gradient s·x
        return progan_step.gradient_penalty(lambda x: scale * (x**2).sum((1, 2, 3)) / 2, images)

    np.testing.assert_allclose(penalty(0.5), (0.5 * norms - 1) ** 2, rtol=1e-5)
    slope = jax.grad(lambda scale: penalty(scale).sum())(0.5)
    assert slope == pytest.approx(np.sum(2 * (0.5 * norms - 1) * norms), rel=1e-5)


def test_the_one_sided_penalty_lets_a_critic_turn_round():
    images = np.ones((1, 1, 1, 1), "f4")

    def penalty(slope, one_sided):
        return progan_step.gradient_penalty(
            lambda x: slope * x[:, 0, 0, 0], images, one_sided
        ).item()

    assert [penalty(slope, False) for slope in (-1, 0, 1, 3)] == pytest.approx(
        [0, 1, 0, 4], abs=1e-4
    )
    assert [penalty(slope, True) for slope in (-1, 0, 1, 3)] == pytest.approx(
        [0, 0, 0, 4], abs=1e-4
    )


def test_a_gan_that_ends_worse_than_it_began_says_so():
    def warnings(distance):
        return baselines.shortfalls(
            TASKS["accept"], {"test": {"swd": distance, "swd_untrained": 225}}
        )

    assert "has not learnt" in warnings(307)[0]
    assert not warnings(67)


@pytest.mark.optimised
@pytest.mark.skipif(jax.default_backend() != "cpu", reason="other devices use XLA's own")
@pytest.mark.parametrize(("channels", "stride"), [(8, 1), (64, 2)])
def test_the_penalty_differentiates_through_the_fast_convolution(channels, stride):
    images = RNG.normal(size=(2, 4, 4, channels)).astype("f4")
    kernel = RNG.normal(0, 0.3 / channels**0.5, (3, 3, channels, channels)).astype("f4")

    def slope(convolve):
        def total(w):
            return progan_step.gradient_penalty(
                lambda x: jax.nn.tanh(convolve(x, w, stride, 1)), images
            ).sum()

        return jax.jit(jax.grad(total))(kernel)

    plain = slope(convolution.plain)
    np.testing.assert_allclose(slope(convolution.convolve), plain, atol=1e-4 * np.abs(plain).max())


@pytest.mark.slow
@pytest.mark.tiny
def test_fade_at_zero_is_the_previous_stage():
    @jax.jit
    def pairs(latents, mask):
        generator, critic = progan.ProgressiveGenerator((6, 4)), progan.ProgressiveCritic((6, 4))
        images, weights = generator.init_with_output(KEY, latents, 1, 1.0)
        faded = generator.apply(weights, latents, 1, 0.0)
        score, critics = critic.init_with_output(KEY, images, mask, 1, 0.0)
        return images, [
            (faded, progan.upsample(generator.apply(weights, latents, 0, 1.0))),
            (score, critic.apply(critics, progan.downsample(images), mask, 0, 1.0)),
            (
                progan_step.fade_reals(images, 1, 0.0),
                progan.upsample(progan_step.fade_reals(images, 0, 1.0)),
            ),
        ]

    images, compared = pairs(RNG.normal(size=(3, 8)), np.ones(3))
    for new, old in compared:
        np.testing.assert_allclose(new, old, atol=1e-5)
    assert not np.allclose(images, compared[0][0], atol=0.1)


def test_equalized_weights_are_unit_normal_and_scaled_in_use():
    out, weights = progan.Equalized(32, 3).init_with_output(KEY, RNG.normal(size=(8, 12, 12, 32)))
    assert weights["params"]["kernel"].std() == pytest.approx(1, rel=0.03)
    assert out[:, 1:-1, 1:-1].std() == pytest.approx(2**0.5, rel=0.03)
    np.testing.assert_allclose(np.mean(progan.pixel_norm(out) ** 2, -1), 1, rtol=1e-4)


def test_minibatch_deviation_spans_devices_of_one_image_and_skips_padding():
    features, mask = RNG.normal(size=(4, 1, 2, 2, 5)), np.array([[1.0], [1], [1], [0]])
    spread = jax.vmap(lambda x, r: progan.minibatch_stddev(x, r, "i"), axis_name="i")
    np.testing.assert_allclose(
        spread(features, mask)[..., -1], features[:3].std(0).mean(), rtol=1e-5
    )


def test_growth_alternates_fading_and_settling():
    growth = Growth(stages=3, epochs_per_phase=1, steps_per_epoch=4)
    seen = [growth.at(epoch, 1) for epoch in range(growth.epochs)]
    assert seen == [(0, 1, 1), (1, 0.25, 1), (1, 1, 5), (2, 0.25, 1), (2, 1, 5)]
    assert objective(load_config("progan:cvpg")).channels == (512, 512, 512, 512, 256, 128, 64, 32)


def test_the_distance_tells_stripes_from_noise():
    def stripes():
        return (
            60 * np.sin(np.arange(32) + RNG.uniform(0, 7, (32, 1, 1, 1))).swapaxes(1, 3)
            + noise() / 9
        )

    def noise():
        return RNG.normal(0, 40, (32, 32, 32, 3))

    first, second, other = map(sliced_wasserstein.signature, (stripes(), stripes(), noise()))
    assert sliced_wasserstein.distance(first, other) > 4 * sliced_wasserstein.distance(
        first, second
    )


def test_a_copy_is_found_among_the_training_sheets():
    known = RNG.integers(10, 245, (300, 8, 8, 3), np.uint8)
    known[9] = 127  # a plain sheet, which is nearer to a faint copy than its original is
    faint = (127 + 0.3 * (known[5] - 127.0)).astype(np.uint8)
    new = RNG.integers(10, 245, (8, 8, 3), np.uint8)
    indices, likeness = nearest(np.stack([known[277], faint, new]), known)
    assert indices[:2].tolist() == [277, 5]
    np.testing.assert_allclose(likeness[:2], 1, atol=0.03)
    assert likeness[2] < 0.4


@pytest.mark.slow
@pytest.mark.tiny
def test_a_kill_within_a_fade_resumes_exactly_and_two_devices_agree(tmp_path, trained, gestalt):
    command = ["--config=progan", *flags(TINY), "--config.checkpoint_steps=1"]
    broken, two = tmp_path / "broken", tmp_path / "two"
    kill_after_checkpoint(start(*command, f"--workdir={broken}"), broken, 12)
    resumed = gestalt(*command[:-1], f"--workdir={broken}")
    assert "Resuming at step 1" in resumed  # the fade is steps 10 to 19
    finish(start(*command[:-1], f"--workdir={two}", devices=2))
    whole, *others = map(checkpoints.restore_best, (trained("progan", TINY).path, broken, two))
    for other, tolerance in zip(others, (0, 2e-3), strict=True):
        jax.tree.map(lambda a, b, t=tolerance: np.testing.assert_allclose(a, b, 0, t), whole, other)


@pytest.mark.slow
@pytest.mark.tiny
def test_sampling_follows_its_seed(tmp_path, trained, gestalt, refusal, monkeypatch):
    monkeypatch.setattr("gestalt_jax.desk.drawing._FRAMES_PER_STOP", 2)
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        gestalt(
            "sample", trained("progan", TINY).path, f"--out={tmp_path / name}", f"--seed={seed}"
        )
    a, b, c = ((tmp_path / name / "samples.png").read_bytes() for name in "abc")
    assert a == b != c
    with Image.open(tmp_path / "a" / "interpolation.gif") as animation:
        assert animation.size == (680, 440)
        assert animation.n_frames == 12
    assert "needs a progan run" in refusal("sample", trained("tfidf").path)
    assert "has no predictions" in refusal("score", trained("progan", TINY).path, "a.pdf")


@pytest.mark.slow
def test_the_generator_learns_what_pages_look_like(trained):
    settings = TINY | {"model.max_channels": 16, "images": 7200, "batch_size": 8}
    run = trained("progan", settings | {"learning_rate": 0.004, "checkpoint_steps": 10_000})
    assert run.results["test"]["swd"] < 0.5 * run.results["test"]["swd_untrained"]
    assert (run.path / "plots" / "nearest.png").is_file()

    reader = registry.create(run.config).preprocessor()
    papers = [paper for paper in datasets.open_corpus(run.config).papers("test") if paper.accepted]
    real = np.mean([example["sheet"] for example in reader(papers)], axis=0)
    latents = np.random.default_rng(0).normal(size=(32, 8))
    drawn = draw(run.config, checkpoints.restore_best(run.path), latents).mean(axis=0)
    # It must be much nearer to the real sheets than a blank sheet of their average grey is.
    assert np.abs(drawn - real).mean() < 0.7 * np.abs(real.mean() - real).mean()
