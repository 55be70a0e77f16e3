import functools
import itertools
import types

import jax
import numpy as np
import optax
import pytest

from gestalt_jax import embed, load_config, prepare, runtime, train
from gestalt_jax.data.builders import synthetic
from gestalt_jax.data.packing import SentenceLayout
from gestalt_jax.models import precision
from gestalt_jax.models.convolution import convolve, plain, plain_transposed
from gestalt_jax.models.fast import convolution, onednn, products
from gestalt_jax.models.words import HAN
from gestalt_jax.training import devices, steps
from gestalt_jax.training.losses import cross_entropy
from tests.helpers import sample_rows, write_jsonl

RNG = np.random.default_rng(0)
IN_BFLOAT16 = functools.partial(convolution.convolve, bfloat16=True)


def gap(ours, exact):
    ours, exact = (np.hstack([np.ravel(x) for x in jax.tree.leaves(t)]) for t in (ours, exact))
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)


def test_a_step_in_bfloat16_is_near_one_in_float32_and_keeps_float32_weights():
    lengths = [RNG.integers(2, 9, 3) for _ in range(2)]
    layout, network = SentenceLayout.fit(lengths, 2), HAN(50, 16, 16, 0.0, 2)
    tokens = [RNG.integers(50, size=each.sum()) for each in lengths]
    batch = layout.pack(tokens, lengths, layout.shape(lengths))
    batch |= {"label": np.array([0.0, 1.0]), "weight": np.ones(2)}
    variables, optimizer = jax.jit(network.init)(jax.random.key(0), batch), optax.sgd(1.0)
    step = steps.TrainStep(network, optimizer, cross_entropy)

    def change(name):
        state = steps.create_state(jax.tree.map(np.array, variables), optimizer)
        shards = {key: value[None] for key, value in batch.items()}
        state, _ = devices.compile_step(step, name)(state, shards, np.zeros(2, np.uint32))
        assert {leaf.dtype.name for leaf in jax.tree.leaves(state["variables"])} == {"float32"}
        return jax.tree.map(np.subtract, state["variables"], variables)

    # bfloat16 has 8 bits, so no difference at all would mean that the setting is ignored.
    assert 1e-4 < gap(change("bfloat16"), change("float32")) < 0.03


@pytest.mark.parametrize(("channels", "stride"), [(4, 1), (4, 2), (128, 1)])
def test_convolutions_and_their_gradients_follow_the_precision(channels, stride):
    images = RNG.normal(size=(2, 6, 6, channels)).astype("f4")
    kernel = RNG.normal(0, 0.1, (3, 3, channels, channels)).astype("f4")

    def results(name):
        def both(x, w):
            with precision.matmul_precision(name):
                out, pull_back = jax.vjp(lambda x, w: convolve(x, w, stride), x, w)
                return out, *pull_back(out)

        return jax.jit(both)(images, kernel)

    for rounded, exact in zip(results("bfloat16"), results("float32"), strict=True):
        assert 1e-4 < gap(rounded, exact) < 0.03


def on_a_grid(rng, *shape):
    """Small integers, which bfloat16 holds exactly."""
    return rng.integers(-2, 3, shape).astype("f4")


LAYERS = [(3, 1, 1), (3, 2, 1), (1, 2, 0), (7, 2, 3), (4, 2, 1), (4, 1, 0), (2, 3, 1), (1, 1, 2)]


def with_gradients(convolve, images, kernel):
    def both(x, w):
        out, pull_back = jax.vjp(convolve, x, w)
        return out, *pull_back(on_a_grid(np.random.default_rng(0), *out.shape))

    return jax.device_get(jax.jit(both)(images, kernel))


@pytest.fixture(params=["onednn", "xla"])
def library(request, monkeypatch):
    if request.param == "xla":
        monkeypatch.setattr(onednn, "is_available", lambda: False)
    jax.clear_caches()
    yield
    jax.clear_caches()


@pytest.mark.optimised
def test_a_fast_convolution_is_exact_but_for_the_rounding_of_its_images(library):
    for seed, (size, stride, padding) in enumerate(2 * LAYERS):
        rng, layer = np.random.default_rng(seed), {"stride": stride, "padding": padding}
        count, channels, features = rng.choice([1, 2, 3, 6, 16, 17], 3)
        images = on_a_grid(rng, count, *rng.integers(4, 12, 2), channels)
        kernel = on_a_grid(rng, size, size, channels, features)
        fast = functools.partial(convolution.convolve, **layer, bfloat16=seed < len(LAYERS))
        *of_images, of_kernel = with_gradients(functools.partial(plain, **layer), images, kernel)
        dtype = jax.numpy.bfloat16 if seed < len(LAYERS) else "f4"
        expected = *(each.astype(dtype).astype("f4") for each in of_images), of_kernel
        np.testing.assert_equal(with_gradients(fast, images, kernel), expected)
    transposed = functools.partial(convolution.convolve_transposed, bfloat16=True)
    for features in (3, 17):  # wide ones are made by parity
        given = on_a_grid(RNG, 2, 5, 4, 6), on_a_grid(RNG, 3, 3, 6, features)
        np.testing.assert_equal(
            with_gradients(transposed, *given), with_gradients(plain_transposed, *given)
        )


def test_a_convolution_of_odd_arrays_is_refused_or_left_to_xla():
    images = on_a_grid(RNG, 2, 5, 5, 3)
    with pytest.raises(ValueError, match="feature dimension"):
        convolve(images, on_a_grid(RNG, 3, 3, 4, 2))
    assert convolve(images, on_a_grid(RNG, 7, 7, 3, 2), 1, 0).shape == (2, 0, 0, 2)
    for given in (
        (images.astype("f2"), on_a_grid(RNG, 3, 3, 3, 2)),
        (images, on_a_grid(RNG, 3, 1, 3, 2)),
    ):
        np.testing.assert_array_equal(convolve(*given), plain(*given, 1, 1))


def test_convolutions_can_be_mapped_and_need_no_jit():
    images, kernels = on_a_grid(RNG, 2, 5, 5, 3), on_a_grid(RNG, 2, 3, 3, 3, 4)
    mapped = jax.vmap(lambda kernel: convolve(images, kernel))(kernels)
    np.testing.assert_array_equal(mapped[1], convolve(images, kernels[1]))
    np.testing.assert_array_equal(mapped[1], plain(images, kernels[1], 1, 1))


@pytest.mark.skipif(not onednn.is_available(), reason="oneDNN is not used here")
def test_a_program_that_calls_onednn_is_never_written_to_disk_and_calls_no_python(monkeypatch):
    """Writing it down is undefined behaviour in XLA."""
    written = []
    monkeypatch.setattr(
        "jax._src.compilation_cache.put_executable_and_time",
        lambda *given: written.append(given[1]),
    )
    images, kernel = on_a_grid(RNG, 1, 5, 5, 3), on_a_grid(RNG, 3, 3, 3, 2)
    new = np.random.default_rng().random()  # so that neither is in the cache already

    def by_xla(x, w):
        return new * plain(x, w, 1, 1)

    def by_onednn(x, w):
        return new * convolve(x, w)

    with jax._src.config.persistent_cache_min_compile_time_secs(0):
        _, program = (jax.jit(f).lower(images, kernel).compile() for f in (by_xla, by_onednn))
    assert written == ["jit_by_xla"]
    assert (
        "__onednn" in program.as_text() and 'custom_call_target="xla_ffi' not in program.as_text()
    )


def test_a_gradient_penalty_goes_through_it():
    images, kernel = on_a_grid(RNG, 2, 5, 5, 3), on_a_grid(RNG, 3, 3, 3, 2)

    def gradients(convolve):
        def penalty(x, w):
            slopes = jax.grad(lambda x, w: jax.numpy.sin(convolve(x, w, 1, 1)).sum(), (0, 1))(x, w)
            return sum((each**2).sum() for each in slopes)

        return jax.jit(jax.grad(penalty, (0, 1)))(images, kernel)

    assert gap(gradients(IN_BFLOAT16), gradients(plain)) < 0.02


@pytest.mark.parametrize("optimised", [False, pytest.param(True, marks=pytest.mark.optimised)])
def test_a_product_of_any_shape_runs_whatever_is_transposed(optimised):
    """XLA has no CPU kernel for some products in bfloat16, and then fails only as they run."""
    shapes = list(itertools.product([1, 2, 33], repeat=3))
    shapes += [(300, 1, 2), (257, 33, 1), (2, 300, 33), (301, 259, 260)]  # these go to oneDNN
    pairs = [(on_a_grid(RNG, k, m), on_a_grid(RNG, n, k)) for m, k, n in shapes]

    def results(matmul):
        def both(a, b):
            out, pull_back = jax.vjp(lambda a, b: matmul(a.T, b.T).T, a, b)
            return out, *pull_back(out % 3)

        return jax.device_get(jax.jit(lambda pairs: [both(*pair) for pair in pairs])(pairs))

    np.testing.assert_equal(results(products.matmul), results(jax.numpy.matmul))


@pytest.mark.parametrize("transposed", [False, True])
def test_stacks_of_any_shape_multiply_exactly_in_bfloat16(transposed):
    shapes = [
        (1, 1, 1, 1, 1),
        (2, 3, 5, 1, 7),
        (1, 4, 1, 33, 2),
        (3, 1, 40, 9, 1),
        (2, 2, 65, 8, 33),
    ]
    pairs = [
        (on_a_grid(RNG, a, b, m, k), on_a_grid(RNG, a, b, *((n, k) if transposed else (k, n))))
        for a, b, m, k, n in shapes
    ]

    def results(setting):
        def both(a, b):
            multiply = functools.partial(precision.stacked_matmul, transposed=transposed)
            out, pull_back = jax.vjp(multiply, a, b)
            return out, *pull_back(out % 3)

        with precision.matmul_precision(setting):
            return jax.device_get(jax.jit(lambda pairs: [both(*pair) for pair in pairs])(pairs))

    np.testing.assert_equal(results("bfloat16"), results("float32"))


@pytest.mark.parametrize(
    ("capability", "expected"),
    [
        ("7.5", "float32"),
        ("8.0", "tensorfloat32"),
        ("12.0", "tensorfloat32"),
        ("gfx90a", "float32"),
    ],
)
def test_auto_suits_the_gpu_and_an_old_one_refuses_bfloat16(
    monkeypatch, refusal, tmp_path, capability, expected
):
    card = types.SimpleNamespace(device_kind="Tesla T4", compute_capability=capability)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "local_devices", lambda: [card])
    assert precision.resolved("auto") == expected
    if capability == "7.5":
        command = ["--config=awe", "--config.precision=bfloat16", f"--workdir={tmp_path}"]
        assert "Tesla T4 has 7.5" in refusal(*command)
    else:
        assert precision.resolved("bfloat16") == "bfloat16"


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="about a CPU's units")
def test_auto_suits_the_cpu_and_is_recorded(tmp_path, tiny_bert, monkeypatch):
    table = write_jsonl(tmp_path / "t.jsonl", [row | {"body": ""} for row in sample_rows()])
    config = load_config(
        "encoder:accept", {"data.path": table, "model.encoder": tiny_bert, "epochs": 1}
    )
    runs, papers = {}, [synthetic.paper(2, index) for index in range(4)]
    for name, flags in (("bfloat16", "avx2 amx_bf16"), ("float32", "avx2")):
        monkeypatch.setattr(runtime, "_field", lambda _, flags=flags: flags)
        runs[name] = train(config, tmp_path / name)
        assert (runs[name].config.precision, runs[name].devices[0]["precision"]) == ("auto", name)
        if name == "bfloat16":
            prepare(config, tmp_path / "prepared")
    assert 0 < gap(*(run.predictions("test").scores for run in runs.values())) < 0.03
    assert train(config, tmp_path / "elsewhere", prepared=tmp_path / "prepared").finished

    rounded, exact, usual = (
        embed(runs["float32"], papers, precision=p).vectors for p in ("bfloat16", "float32", "")
    )
    assert gap(usual, exact) == 0 and 1e-4 < gap(rounded, exact) < 0.05


@pytest.mark.parametrize("name", ["resnet18", "encoder", "joint"])
def test_the_papers_configs_stay_in_float32(name):
    assert load_config(f"{name}:peerread_cl").precision == load_config(name).precision == "float32"
    assert load_config(f"{name}:accept").precision == "auto"


def test_a_gpu_is_asked_for_float32(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with precision.matmul_precision(load_config("han_st").precision):
        assert "HIGHEST" in str(jax.make_jaxpr(lambda x: x @ x)(np.eye(2)))


@pytest.mark.parametrize("name", ["han_st", "resnet18", "encoder", "joint", "progan", "cyclegan"])
def test_every_network_has_the_key(name, refusal):
    assert "float32, tensorfloat32, bfloat16" in refusal(
        f"--config={name}", "--config.precision=half"
    )
