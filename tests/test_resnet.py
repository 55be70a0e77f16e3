import re

import jax
import numpy as np
import pytest
import safetensors.numpy

from gestalt_jax import Paper, Run, Scorer, UserError, load_config
from gestalt_jax.models import convolution, resnet
from gestalt_jax.training import checkpoints
from gestalt_jax.training.config import overridden
from gestalt_jax.training.families import registry
from tests import pdfs
from tests.helpers import finish, flags, start

RNG = np.random.default_rng(0)
QUICK = {"data.size": 96, "model.width": 8, "data.options.pdfs": "banner", "epochs": 8}


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("size", "stride", "padding", "channels", "features"),
    [
        (3, 1, 1, 128, 130),
        (3, 1, 0, 128, 128),
        (3, 2, 1, 4, 8),
        (1, 2, 0, 4, 8),
        (7, 2, 3, 3, 8),
        (3, 2, 1, 4, 20),
        (7, 1, 0, 8, 3),
        (3, 1, 1, 16, 8),
        (4, 1, 1, 8, 16),
        (4, 1, 1, 2, 4),
        (4, 2, 1, 4, 2),
    ],
)
def test_fast_convolution_and_its_gradients_equal_the_plain(
    size, stride, padding, channels, features
):
    images = RNG.normal(size=(4, 9, 12, channels)).astype("f4")
    kernel = RNG.normal(0, 0.05, (size, size, channels, features)).astype("f4")

    def results(convolve):
        def both(x, w):
            out, pull_back = jax.vjp(lambda x, w: convolve(x, w, stride, padding), x, w)
            return out, *pull_back(jax.numpy.sin(out))

        return jax.jit(both)(images, kernel)

    for ours, plain in zip(results(convolution.convolve), results(convolution.plain), strict=True):
        np.testing.assert_allclose(ours, plain, atol=2e-4)


@pytest.mark.optimised
@pytest.mark.parametrize("shape", [(2, 8, 6, 3), (1, 7, 5, 2), (1, 1, 2, 1)])
def test_fast_pooling_and_its_gradient_equal_the_plain_even_on_ties(shape):
    images = RNG.integers(-3, 0, shape).astype("f4")

    def results(pool):
        def both(x):
            out, pull_back = jax.vjp(pool, x)
            return out, *pull_back(np.arange(1, out.size + 1, dtype="f4").reshape(out.shape))

        return jax.jit(both)(images)

    np.testing.assert_equal(
        *(jax.device_get(results(f)) for f in (convolution.max_pool, convolution.plain_max_pool))
    )


@pytest.mark.slow
def test_imagenet_logits_and_statistics_match_pytorch():
    torch = pytest.importorskip("torch")
    from huggingface_hub import try_to_load_from_cache

    from benchmarks.peers import ResNet

    peer = ResNet(1000)
    path = try_to_load_from_cache("timm/resnet18.a1_in1k", "model.safetensors")
    if path:  # the real weights, where they have been downloaded; otherwise PyTorch's random ones
        peer.load_state_dict(
            {k: torch.tensor(v) for k, v in safetensors.numpy.load_file(path).items()}
        )
    tensors = {name: value.numpy().copy() for name, value in peer.state_dict().items()}
    images = RNG.integers(256, size=(3, 28, 28, 3), dtype="u1").repeat(8, 1).repeat(8, 2)
    batch, network = {"sheet": images, "mask": np.array([1, 1, 0], "f4")}, resnet.ResNet(1000)
    variables = jax.eval_shape(network.init, jax.random.key(0), batch)
    variables["params"]["head"] = {"kernel": tensors["fc.weight"].T, "bias": tensors["fc.bias"]}
    variables = resnet.from_torch(tensors, variables)

    outputs, sheets = jax.jit(network.apply)(variables, batch), torch.tensor(images)
    np.testing.assert_allclose(outputs["logits"], peer.eval()(sheets).detach(), rtol=0, atol=1e-4)
    maps = resnet.activation_maps(outputs["feature_map"], variables)
    np.testing.assert_allclose(maps.mean((1, 2)) + tensors["fc.bias"], outputs["logits"], atol=1e-4)

    outputs, moved = jax.jit(lambda v: network.apply(v, batch, True, mutable="batch_stats"))(
        variables
    )
    np.testing.assert_allclose(outputs["logits"][:2], peer.train()(sheets[:2]).detach(), atol=1e-3)
    last, norm = moved["batch_stats"]["layer4.1.conv2"], peer.layer4[1].bn2
    np.testing.assert_allclose(last["variance"], norm.running_var, rtol=1e-4)
    np.testing.assert_allclose(last["mean"], norm.running_mean, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("depth", [34, 50])
@pytest.mark.tiny
def test_deeper_networks_match_transformers(depth):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    factor, kind = (4, "bottleneck") if depth == 50 else (1, "basic")
    sizes = [4 * factor * 2**stage for stage in range(4)]
    settings = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=sizes, depths=[3, 4, 6, 3], layer_type=kind
    )
    torch.manual_seed(0)
    peer, tensors = transformers.ResNetModel(settings).eval(), {}
    for name, value in peer.state_dict().items():
        if "normalization" in name and value.ndim:
            value += 0.2 * torch.rand_like(value)
        if found := re.match(r"encoder.stages.(\d).layers.(\d).(?:layer.(\d)|shortcut)", name):
            layer = f"conv{int(found[3]) + 1}" if found[3] else "downsample.0"
            layer = f"layer{int(found[1]) + 1}.{found[2]}.{layer}"
        layer = layer if found else "conv1"
        layer = resnet.norm_name(layer) if "normalization" in name else layer
        tensors[f"{layer}.{name.rpartition('.')[2]}"] = value.numpy()
    assert resnet.depth_of(tensors) == depth

    batch = {"sheet": RNG.integers(256, size=(2, 64, 96, 3), dtype="u1"), "mask": np.ones(2)}
    network = resnet.ResNet(0, 4, depth=depth)
    variables = resnet.from_torch(tensors, jax.eval_shape(network.init, jax.random.key(0), batch))
    pixels = (batch["sheet"] / 255 - resnet.IMAGENET_MEAN) / resnet.IMAGENET_DEVIATION
    expected = peer(torch.tensor(pixels).float().permute(0, 3, 1, 2)).last_hidden_state.detach()
    found = jax.jit(network.apply)(variables, batch)["feature_map"]
    np.testing.assert_allclose(
        found, expected.permute(0, 2, 3, 1), atol=1e-4 * float(expected.max())
    )


def test_a_run_keeps_the_depth_of_its_weights(tmp_path):
    blocks = [f"layer{n}.{b}" for n, count in enumerate((3, 4, 6, 3), 1) for b in range(count)]
    tensors = {f"{block}.conv{n}.weight": np.zeros(1) for block in blocks for n in (1, 2, 3)}
    safetensors.numpy.save_file(tensors, weights := tmp_path / "deep.safetensors")
    config = load_config("resnet18:accept", {"model.weights": weights})
    registry.create(config, tmp_path).store(Run(tmp_path), None)
    with pytest.raises(UserError, match=r"is a ResNet-50, and model\.depth is 34"):
        registry.create(overridden(config, {"model.depth": 34})).check()
    weights.unlink()
    assert registry.create(config, tmp_path).module(2, None).depth == 50


def test_wrong_weights_get_a_message(tmp_path):
    safetensors.numpy.save_file({"other": np.zeros(1)}, tmp_path / "other.safetensors")
    (tmp_path / "text.safetensors").write_text("hello")
    for name, message in (
        ("other", "does not hold"),
        ("text", "not a safetensors"),
        ("no", "not exist"),
    ):
        settings = load_config(
            "resnet18:accept", {"model.weights": tmp_path / f"{name}.safetensors"}
        )
        with pytest.raises(UserError, match=message):
            registry.create(settings).check()


def test_a_sheet_is_cut_into_its_pages_in_reading_order():
    sheets = np.arange(16).reshape(2, 2, 4, 1).repeat(3, axis=1).repeat(2, axis=2)
    cut = resnet.cut_pages(sheets)
    assert cut.reshape(16, -1).tolist() == [[page] * 6 for page in range(16)]
    np.testing.assert_array_equal(resnet.join_pages(cut), sheets)


@pytest.mark.slow
@pytest.mark.tiny
def test_fresh_statistics_frozen_stages_and_attention_over_pages():
    settings = {"model.width": 2, "model.fresh_statistics": True, "model.frozen_stages": 2}
    family = registry.create(load_config("resnet18", settings | {"model.by_page": True}))
    sheets = RNG.integers(256, size=(4, 64, 128, 3), dtype=np.uint8)
    module, batch = family.module(2, None), {"sheet": sheets, "mask": np.ones(4)}
    untrained = jax.jit(module.init)(jax.random.key(0), batch)
    variables = family.pretrained(untrained, [{"sheet": sheet} for sheet in sheets])

    pixels = (resnet.cut_pages(sheets) / 255 - resnet.IMAGENET_MEAN) / resnet.IMAGENET_DEVIATION
    first = convolution.convolve(pixels.astype("f4"), variables["params"]["conv1"]["kernel"], 2)
    statistics = variables["batch_stats"]["conv1"]
    np.testing.assert_allclose(statistics["variance"], first.var((0, 1, 2)), rtol=1e-3)

    def logit(params):
        outputs = module.apply(variables | {"params": params}, batch)
        return outputs["logits"][0, 1], outputs

    gradients, outputs = jax.jit(jax.grad(logit, has_aux=True))(variables["params"])
    moved = {name for name, each in gradients.items() if any(map(np.any, jax.tree.leaves(each)))}
    assert {"layer3.0.conv1", "page_attention"} < moved
    assert not {"conv1", "layer2.1.conv2"} & moved
    maps = resnet.activation_maps(outputs["feature_map"], variables)
    np.testing.assert_allclose(maps.mean((1, 2)), outputs["logits"], atol=1e-4)


def test_the_papers_recipe():
    from gestalt_jax.training.optimizers import Optimization, make_optimizer

    paper = load_config("resnet18:cvpg")
    assert (paper.model.weights, paper.data.renderer) == ("timm/resnet18.tv_in1k", "poppler")
    assert (paper.epochs, paper.decay_epochs, paper.balance) == (50, 10, "weight")
    assert paper.data.mask == "banner"
    optimizer = make_optimizer(
        Optimization(paper.optimizer, paper.learning_rate, decay_epochs=2), 1
    )
    state, steps = optimizer.init(0.0), []
    for _ in range(3):
        update, state = optimizer.update(1.0, state)
        steps.append(-update)
    np.testing.assert_allclose(steps, [0.001, 0.0019, 0.000271], rtol=1e-5)


@pytest.mark.slow
def test_the_map_lands_on_the_planted_teaser(tmp_path, trained):
    run = trained("resnet18")
    assert run.results["test"]["auc"] > 0.95
    assert {
        "activation_maps.png",
        "average_activation_maps.png",
        "sheets_accepted.png",
        "trade_off.png",
    } < {path.name for path in run.path.glob("plots/*")}
    predictor = Scorer(run.path).predictor
    for index in (0, 2, 4):
        paper = Paper("p", pdf=pdfs.sample(tmp_path / "p.pdf", index))
        pull = predictor.evidence(paper, *predictor.read([paper]))["activation_map"]
        row, column = np.unravel_index(pull.argmax(), pull.shape)
        assert row in (0, 1, 2)  # the teaser is centred on cell (1, 1) of 7×7
        assert column in (0, 1, 2)


@pytest.mark.slow
def test_a_banner_gives_the_label_away_until_it_is_masked(trained):
    unmasked, masked = (
        trained("resnet18", QUICK | {"data.mask": m}).results for m in ("none", "banner")
    )
    assert unmasked["test"]["accuracy"] >= 0.95
    assert masked["test"]["accuracy"] == 0.5
    assert masked["test"]["auc"] == pytest.approx(0.5, abs=0.03)


@pytest.mark.slow
@pytest.mark.tiny
def test_batch_norm_is_shared_across_devices_and_ignores_padding(tmp_path, trained):
    settings = QUICK | {"data.options.papers": 14, "batch_size": 11, "epochs": 1}
    settings |= {"data.size": 64, "model.width": 4, "learning_rate": 0.001}
    finish(start("--config=resnet18", *flags(settings), f"--workdir={tmp_path}", devices=4))
    weights = map(checkpoints.restore_best, (tmp_path, trained("resnet18", settings).path))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), *weights)
