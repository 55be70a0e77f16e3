import jax
import numpy as np
import optax
import pytest
from scipy.special import expit, softmax

from gestalt_jax.data.packing import SentenceLayout
from gestalt_jax.models.words import NETWORKS

RNG = np.random.default_rng(0)
PAPERS = [[RNG.integers(1, 30, n) for n in lengths] for lengths in ([3, 1, 7], [12], [2, 2, 5, 4])]


def pack(papers, size=4, lanes=3):
    layout = SentenceLayout(size, lanes, usual_steps=16, usual_slots=5)
    lengths = [np.array(list(map(len, paper))) for paper in papers]
    return layout.pack(list(map(np.concatenate, papers)), lengths, layout.shape(lengths))


def random_network(name):
    network = NETWORKS[name](30, 6, 5, 0.0, 2)
    shapes = jax.eval_shape(network.init, jax.random.key(0), pack(PAPERS))
    return network, jax.tree.map(lambda x: RNG.normal(0, 0.5, x.shape).astype("f4"), shapes)


def reference_bilstm(p, inputs):
    def run(direction, sequence):
        h = c = np.zeros(len(p[f"{direction}_state"]))
        for x in sequence:
            z = x @ p[f"{direction}_input"] + h @ p[f"{direction}_state"]
            i, f, g, o = np.split(z + p[f"{direction}_biases"].sum(0), 4)
            c = expit(f) * c + expit(i) * np.tanh(g)
            h = expit(o) * np.tanh(c)
            yield h

    return np.hstack([list(run("forward", inputs)), list(run("backward", inputs[::-1]))[::-1]])


def linear(p, x):
    return x @ p["kernel"] + p.get("bias", 0)


def reference_attention(p, states):
    return softmax(linear(p["context"], np.tanh(linear(p["projection"], states)))[:, 0]) @ states


def reference(name, p, paper):
    sentences = [p["embedding"][sentence] for sentence in paper]
    if name == "awe":
        features = np.concatenate(sentences).mean(0)
    elif name == "bilstm":
        features = reference_bilstm(p["lstm"], [each.mean(0) for each in sentences]).max(0)
        features = linear(p["second"], linear(p["first"], features).clip(0)).clip(0)
    else:
        states = [reference_bilstm(p["word_lstm"], each) for each in sentences]
        vectors = [reference_attention(p["word_attention"], each) for each in states]
        states = reference_bilstm(p["sentence_lstm"], vectors)
        features = reference_attention(p["sentence_attention"], states)
    return linear(p["head"], features)


@pytest.mark.parametrize("name", NETWORKS)
def test_packed_networks_match_a_reference_that_sees_one_paper_at_a_time(name):
    network, variables = random_network(name)
    expected = [reference(name, variables["params"], paper) for paper in PAPERS]
    for order, lanes in (([0, 1, 2], 3), ([2, 0], 1)):
        logits = jax.jit(network.apply)(variables, pack([PAPERS[i] for i in order], 4, lanes))
        np.testing.assert_allclose(
            logits["logits"][: len(order)], [expected[i] for i in order], atol=2e-5
        )


@pytest.mark.parametrize("name", NETWORKS)
def test_an_empty_batch_gives_finite_outputs_and_gradients(name):
    network, variables = random_network(name)
    total = jax.value_and_grad(lambda v: network.apply(v, pack([]))["logits"].sum())
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.jit(total)(variables)))


@pytest.mark.parametrize(
    ("name", "peerread", "s2orc"),
    [("awe", 500_202, 3_000_901), ("bilstm", 1_657_222, 3_402_801), ("han", 3_235_206, 3_644_801)],
)
def test_parameter_counts_are_those_of_table_3(name, peerread, s2orc):
    from gestalt_jax import load_config

    for variant, outputs, expected in (("peerread_cl", 2, peerread), ("s2orc", 1, s2orc)):
        settings = load_config(f"{name}:{variant}")
        sizes = (settings.model.embedding_size, settings.model.hidden_size)
        network = NETWORKS[name](settings.data.vocabulary_size + 2, *sizes, 0.5, outputs)
        shapes = jax.eval_shape(network.init, jax.random.key(0), pack(PAPERS))
        assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == expected


def test_initialisation_is_xavier_with_zero_biases():
    params = jax.jit(NETWORKS["han"](30, 50, 64, 0.5, 2).init)(jax.random.key(0), pack(PAPERS))
    recurrent = params["params"]["word_lstm"]
    projection = params["params"]["word_attention"]["projection"]
    assert recurrent["forward_state"].std() == pytest.approx(np.sqrt(2 / (64 + 256)), rel=0.03)
    assert abs(projection["kernel"]).max() == pytest.approx(np.sqrt(6 / 256), rel=0.01)
    assert not recurrent["forward_biases"].any()
    assert not projection["bias"].any()


def test_forward_and_reverse_derivatives_of_the_han_agree():
    (network, variables), (_, direction) = random_network("han"), random_network("han")

    def logit(variables):
        return network.apply(variables, pack(PAPERS))["logits"][0, 1]

    _, slope = jax.jvp(jax.jit(logit), (variables,), (direction,))
    gradient = jax.jit(jax.grad(logit))(variables)
    assert abs(slope) > 0.01
    np.testing.assert_allclose(slope, optax.tree.vdot(gradient, direction), rtol=1e-3)
