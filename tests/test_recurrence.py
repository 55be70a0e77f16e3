"""The fast scan equals a plain one for any step, whichever way it runs."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from gestalt_jax.models import lstm
from gestalt_jax.models.fast import native, recurrence

pytestmark = pytest.mark.optimised
STEPS, SIZE, HIDDEN = 9, 4, 5
NEEDED = np.array([1, 1, 0, 1, 1, 0, 0, 1, 1], bool)
# None is an LSTM, and each has a weight of its own. XLA's sums keep the last out of a native loop.
CELLS = {
    "elementwise": lambda gates_of, h, x, gain: gain * jnp.tanh(gates_of(jnp.tanh(gain + h))) + x,
    "without_extra": lambda gates_of, h, x, gain: jax.nn.sigmoid(gates_of(h)) * gain,
    "normalised": lambda gates_of, h, x, gain: gain * jax.nn.standardize(gates_of(jnp.sin(h))) + x,
}


def plain_scan(step, layer, initial, extras, reverse, bfloat16):
    def advance(state, now):
        x, is_needed, extra = now
        state = step(
            lambda rows: jnp.hstack([x, rows * is_needed]) @ layer.kernel + layer.bias, state, extra
        )
        return state, state

    steps = (layer.inputs, layer.is_needed, extras)
    return jax.lax.scan(advance, initial, steps, reverse=reverse)[1]


def drawn(seed, lanes):
    rng, state = np.random.default_rng(seed), (lanes, HIDDEN)
    shapes = [(STEPS, lanes, SIZE), (SIZE + HIDDEN, HIDDEN), HIDDEN, state, (STEPS, *state), HIDDEN]
    return tuple(rng.normal(0, 0.5, shape).astype("f4") for shape in shapes)


def loss(scan, cell, reverse, bfloat16, inputs, kernel, bias, initial, extras, gain):
    layer = recurrence.Layer(inputs, kernel, bias, NEEDED)
    step = functools.partial(CELLS[cell], gain=gain)
    return jnp.cos(scan(step, layer, initial, extras, reverse, bfloat16)).sum()


def both(transform, *settings):
    scans = (recurrence.scan, plain_scan)
    return [jax.jit(transform(functools.partial(loss, scan, *settings))) for scan in scans]


def assert_close(found, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 2e-3, 2e-4), found, expected)


@pytest.mark.parametrize(
    ("cell", "lanes", "reverse"),
    [
        ("elementwise", 3, False),
        ("elementwise", 11, True),
        ("without_extra", 1, True),
        ("normalised", 3, False),
    ],
)
def test_first_and_second_derivatives_are_those_of_the_plain_scan(cell, lanes, reverse):
    def derivatives(loss):
        gradient = jax.grad(loss, range(6))
        return lambda *at: (jax.jvp(loss, *at), jax.jvp(gradient, *at))

    at = drawn(0, lanes), drawn(1, lanes)
    assert_close(*(each(*at) for each in both(derivatives, cell, reverse, False)))


@pytest.mark.parametrize(("lanes", "reverse"), [(3, True), (11, False), (40, True)])
def test_in_bfloat16_they_are_nearly_so(lanes, reverse):
    def derivatives(loss):
        gradient = jax.grad(loss, range(6))
        second = jax.grad(lambda *given: optax.tree.norm(gradient(*given)), range(6))
        return lambda *given: (loss(*given), *gradient(*given), *second(*given))

    results = (each(*drawn(0, lanes)) for each in both(derivatives, "elementwise", reverse, True))
    for fast, plain in zip(*results, strict=True):
        assert 0 < np.linalg.norm(fast - plain) < 0.02 * np.linalg.norm(plain)


@pytest.mark.parametrize("argument", [0, 3, 5])
@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_gradient_of_one_argument_alone(argument, bfloat16):
    gradient = functools.partial(jax.grad, argnums=argument)
    fast, plain = (each(*drawn(0, 2)) for each in both(gradient, "elementwise", False, bfloat16))
    assert np.linalg.norm(fast - plain) < (0.02 if bfloat16 else 1e-5) * np.linalg.norm(plain)


def test_gradients_of_each_example_apart_and_without_jit():
    examples = jax.tree.map(lambda *each: np.stack(each), drawn(0, 2), drawn(1, 2))
    fast, plain = both(lambda loss: jax.vmap(jax.grad(loss, 1)), "elementwise", True, False)
    assert_close(fast(*examples), expected := plain(*examples))
    eager = jax.grad(functools.partial(loss, recurrence.scan, "elementwise", True, False), 1)
    assert_close(eager(*drawn(0, 2)), expected[0])


@pytest.mark.skipif(not native.is_available(), reason="no native loop is made here")
def test_an_lstm_of_few_lanes_is_a_native_loop_unless_its_cell_needs_a_library(monkeypatch):
    def loops(lanes):
        given = (np.ones((6, lanes, 3), "f4"), np.ones((6, lanes, 1), "f4"))
        kernel, bias = np.full((259, 1024), 0.01, "f4"), np.zeros(1024, "f4")
        gradient = jax.grad(lambda kernel: lstm.unroll(*given, kernel, bias, False).sum())
        lowered = jax.jit(gradient).lower(kernel)
        assert np.isfinite(lowered.compile()(kernel)).all()
        return lowered.as_text().count("xla_cpu_small_call")

    assert (loops(4), loops(9)) == (2, 0)
    cell = lstm.cell
    monkeypatch.setattr(lstm, "cell", lambda gates, c: cell(jax.nn.standardize(gates), c))
    assert loops(4) == 0


def test_skipping_padding_changes_no_state_of_a_sequence():
    segments = np.array([[0, 2, 2, 3, 3, 3], [1, 1, 3, 3, 3, 3]]).T
    inputs = np.random.default_rng(0).normal(size=(6, 2, 3)).astype("f4")
    layer = lstm.BiLSTM(HIDDEN)
    variables = jax.jit(layer.init)(jax.random.key(0), inputs, segments)
    whole, skipped = (layer.apply(variables, inputs, segments, count) for count in (None, 3))
    np.testing.assert_array_equal(skipped[segments < 3], whole[segments < 3])
    assert (skipped != whole).any()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_constant_weights_and_double_precision(dtype):
    """XLA folds constants into a native loop, and then ends the process."""
    with jax.enable_x64(dtype == "f8"):
        given = [each.astype(dtype) for each in drawn(0, 3)]

        def of_constants(loss):
            return lambda: jax.grad(loss, range(6))(*given)

        fast, plain = (each() for each in both(of_constants, "elementwise", False, False))
    assert fast[1].dtype == dtype
    assert_close(fast, plain)


@pytest.mark.parametrize("lanes", [3, 11])
def test_a_step_may_clip_its_own_gradient(monkeypatch, lanes):
    clipped = jax.custom_vjp(lambda h: h)
    clipped.defvjp(lambda h: (h, None), lambda _, d_h: (jnp.clip(d_h, -0.1, 0.1),))
    cell = CELLS["elementwise"]
    monkeypatch.setitem(CELLS, "clipped", lambda *given, gain: clipped(cell(*given, gain)))
    gradient = functools.partial(jax.grad, argnums=range(6))
    assert_close(*(each(*drawn(0, lanes)) for each in both(gradient, "clipped", False, False)))
