import flax.linen as nn
import jax
import numpy as np
import pytest

from gestalt_jax import Paper, Scorer
from gestalt_jax.models import joint
from gestalt_jax.training import datasets, optimizers
from gestalt_jax.training.families import registry

TINY = {"data.size": 48, "data.options.papers": 24, "model.width": 4, "model.hidden_size": 8}
TINY |= {"epochs": 2, "batch_size": 8, "model.text": "awe"}


def latest(run):
    import orbax.checkpoint as ocp

    state = ocp.StandardCheckpointer().restore(next(run.path.glob("checkpoints/latest/*/state")))
    return state["variables"]


@pytest.mark.slow
@pytest.mark.tiny
def test_the_image_network_is_frozen_at_first_and_then_learns(trained):
    runs = [trained("joint", TINY | {"epochs": n, "frozen_epochs": 2}) for n in (1, 2, 3)]
    first, second, third = map(latest, runs)

    def moved(before, after, kind, part):
        gaps = jax.tree.map(lambda a, b: np.abs(a - b).max(), before[kind][part], after[kind][part])
        return max(jax.tree.leaves(gaps)) > 0

    assert moved(first, second, "params", "text")
    assert moved(first, second, "batch_stats", "pretrained_image")
    assert not moved(first, second, "params", "pretrained_image")
    assert moved(second, third, "params", "pretrained_image")
    assert third["params"]["fusion"]["kernel"].shape == (32 + 8 * 4, 512)


@pytest.mark.slow
@pytest.mark.tiny
def test_explaining_many_papers_needs_few_compilations(trained):
    run = trained("joint", TINY | {"epochs": 1, "frozen_epochs": 2})
    papers = list(datasets.open_corpus(run.config).papers("train"))
    examples = registry.create(run.config).preprocessor()(papers)
    model = registry.open_predictor(run)
    maps = [each["activation_map"] for each in map(model.explainer(examples), examples)]
    assert model._predict._cache_size() <= 3 < len(examples) / 4
    np.testing.assert_allclose(maps[0], model.explain(examples[0])["activation_map"], atol=1e-5)


def test_pretrained_modules_learn_at_their_own_rate():
    params = {"text": {"pretrained_layers": {"w": 0.0}, "w": 0.0}, "pretrained_image": 0.0}
    optimizer = optimizers.make_optimizer(
        optimizers.Optimization("sgd", 1.0, pretrained_learning_rate=0.25), 1
    )
    steps, _ = optimizer.update(jax.tree.map(lambda _: 1.0, params), optimizer.init(params))
    assert steps == {
        "text": {"pretrained_layers": {"w": -0.25}, "w": -1},
        "pretrained_image": -0.25,
    }


def test_normalising_keeps_one_half_from_drowning_the_other():
    class Half(nn.Module):
        key: str

        def __call__(self, batch, train):
            return {"features": batch[self.key]}

    module = joint.JointNetwork(Half("text"), Half("image"), 2, normalise=True, dropout=0.3)
    batch = dict(zip(("text", "image"), np.random.default_rng(0).random((2, 1, 4)), strict=True))
    variables = module.init(jax.random.key(0), batch)
    plain, loud = (module.apply(variables, batch | {"image": batch["image"] * k}) for k in (1, 99))
    np.testing.assert_allclose(plain["logits"], loud["logits"], atol=1e-4)


def test_the_map_is_the_gradient_of_the_head():
    rng = np.random.default_rng(0)
    fusion, head, vector = rng.normal(size=(9, 512)), rng.normal(size=(512, 2)), rng.normal(size=9)
    variables = {"params": {"fusion": {"kernel": fusion}, "head": {"kernel": head}}}
    slopes = jax.jacobian(lambda x: jax.nn.relu(x @ fusion) @ head)(vector).T
    found = joint.image_head(np.maximum(vector @ fusion, 0), variables, 4)
    np.testing.assert_allclose(found, slopes[-4:], atol=1e-3)


@pytest.mark.slow
@pytest.mark.tiny
def test_it_scores_and_shows_both_halves(tmp_path, trained, tiny_bert, gestalt):
    text = {"model.text": "encoder", "model.encoder": str(tiny_bert), "frozen_epochs": 2}
    run = trained("joint", TINY | text)
    papers = list(datasets.open_corpus(run.config).papers("test"))
    *rows, bare = Scorer(run.path).score(*papers, Paper("bare", "A title", "No pages."))
    assert [row.score for row in rows] == pytest.approx(run.predictions("test").scores, abs=1e-3)
    assert bare.error == "no PDF"

    model = registry.open_predictor(run)
    first, second = registry.create(run.config).preprocessor()(papers[:2])
    other_pages, other_text = first | {"sheet": second["sheet"]}, second | {"sheet": first["sheet"]}
    assert len(set(model.scores([first, other_pages, other_text]))) == 3

    gestalt("report", run.path / "example.pdf", f"--run={run.path}", f"--out={tmp_path / 'r.html'}")
    assert "Where joint looked" in (tmp_path / "r.html").read_text()
    assert "What joint attended to" in (tmp_path / "r.html").read_text()


@pytest.mark.slow
def test_it_learns_from_the_pages_what_its_text_network_cannot_see(trained):
    settings = TINY | {"data.options.papers": 240, "epochs": 6, "frozen_epochs": 2}
    joint_run = trained("joint", settings | {"pretrained_learning_rate": 0.001})
    assert joint_run.results["test"]["auc"] > 0.95  # the title alone gives 0.7
