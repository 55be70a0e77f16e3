"""Our side: the package's own networks and steps, on one device."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from benchmarks import work
from benchmarks.work import Inputs, Work
from gestalt_jax.data.packing import SentenceLayout
from gestalt_jax.models import resnet
from gestalt_jax.models.cyclegan import PatchDiscriminator, ResNetGenerator
from gestalt_jax.models.precision import matmul_precision
from gestalt_jax.models.words import HAN, SentenceBiLSTM
from gestalt_jax.training import steps
from gestalt_jax.training.cyclegan_step import CycleGanObjective
from gestalt_jax.training.losses import cross_entropy
from gestalt_jax.training.progan_step import WganObjective


def device() -> str:
    return jax.devices()[0].device_kind


def product(inputs: Inputs) -> Work:
    side = 2048 if jax.default_backend() == "cpu" else 16384
    matrix = jnp.asarray(np.random.default_rng(0).normal(size=(side, side)), inputs.precision)
    square = jax.jit(lambda x: jnp.matmul(x, x, preferred_element_type=jnp.float32))
    return Work(None, lambda: square(matrix).block_until_ready(), 1, lambda: 2.0 * side**3)


def han(inputs: Inputs) -> Work:
    return _words(HAN, work.han_weights(), inputs)


def bilstm(inputs: Inputs) -> Work:
    return _words(SentenceBiLSTM, work.bilstm_weights(), inputs)


def _words(kind: Any, params: Any, inputs: Inputs) -> Work:
    network = kind(10_002, work.EMBEDDING, work.HIDDEN, work.DROPOUT, 2)
    variables, layout = {"params": params}, SentenceLayout.fit(inputs.lengths, work.BATCH)
    step = _trainer(network, variables, optax.adam(0.005), inputs.precision)

    def pack(tokens: list[np.ndarray], lengths: list[np.ndarray]) -> dict[str, np.ndarray]:
        return layout.pack(tokens, lengths, layout.shape(lengths)) | _targets(work.BATCH)

    def round() -> None:
        jax.block_until_ready([step(pack(*batch)) for batch in inputs.batches()])

    check = functools.partial(
        _check, network, variables, pack(*inputs.batches()[0]), False, inputs.precision
    )
    return Work(check, round, work.BATCHES)


def progan(inputs: Inputs) -> Work:
    channels, batch = inputs.progan()
    gan = WganObjective(channels, work.LATENT, 0.001)
    step = functools.partial(gan.train_step, stage=len(channels) - 1)
    state = functools.partial(gan.create_state, jax.random.key(0))
    return _gan(step, state, ("critic", "generator"), 1.0, batch, inputs.precision)


def cyclegan(inputs: Inputs) -> Work:
    generator = ResNetGenerator(work.CYCLEGAN_WIDTH, work.CYCLEGAN_BLOCKS, retouch=False)
    networks, batch = (generator, PatchDiscriminator(work.CYCLEGAN_WIDTH)), inputs.cyclegan()
    gan = CycleGanObjective(*networks, optax.adam(0.0002, b1=0.5), 10.0, 5.0, 50)
    state = functools.partial(gan.create_state, jax.random.key(0), batch["good"].shape[1:])
    names = ("generators", "discriminators")
    return _gan(gan.train_step, state, names, 0.02, batch, inputs.precision)


def _gan(
    step: Any, create: Any, names: tuple[str, str], deviation: float, batch: Any, precision: str
) -> Work:
    """The check is of both losses in two steps, of which the second depends on the gradients."""

    def drawn(path: Any, leaf: Any) -> jax.Array:
        name = jax.tree_util.keystr(path, simple=True, separator="/").replace("params/", "")
        if path[0].key in names:
            return jnp.array(work.gan_weight(name, leaf.shape, deviation))
        return jnp.zeros(leaf.shape, leaf.dtype)

    state = jax.tree.map_with_path(drawn, jax.eval_shape(create))
    update = jax.jit(functools.partial(step, axis=None), donate_argnums=0)

    def round() -> list[float]:
        nonlocal state
        with matmul_precision(precision):
            state, metrics = jax.block_until_ready(update(state, batch, np.zeros(2, np.uint32)))
        return [np.divide(*jax.device_get(metrics[name])) for name in names]

    first = np.array([round(), round()])
    return Work(lambda: first, round, 1)


def resnet_inference(inputs: Inputs) -> Work:
    network, variables, batch = _resnet(inputs)
    predict = functools.partial(steps.predict_step, network=network, precision=inputs.precision)
    logits = jax.jit(lambda variables, batch: predict(variables, batch)["logits"])

    def round() -> None:
        logits(variables, batch).block_until_ready()

    return Work(lambda: logits(variables, batch), round, len(inputs.sheets))


def resnet_training(inputs: Inputs) -> Work:
    network, variables, batch = _resnet(inputs)
    step = _trainer(network, variables, optax.sgd(0.001, 0.9), inputs.precision)
    check = functools.partial(_check, network, variables, batch, True, inputs.precision)
    return Work(check, lambda: jax.block_until_ready(step(batch)), len(inputs.sheets))


def _targets(count: int) -> dict[str, np.ndarray]:
    return {"label": work.labels(count).astype(np.float32), "weight": np.ones(count, np.float32)}


@functools.cache
def _compiled(network: Any, optimizer: Any) -> Any:
    step = functools.partial(steps.TrainStep(network, optimizer, cross_entropy), axis=None)
    return jax.jit(step, donate_argnums=0)


def _trainer(network: Any, variables: Any, optimizer: Any, precision: str) -> Callable[[Any], Any]:
    state = steps.create_state(jax.tree.map(jnp.array, variables), optimizer)

    def step(batch: Any) -> Any:
        nonlocal state
        with matmul_precision(precision):
            state, metrics = _compiled(network, optimizer)(state, batch, np.zeros(2, np.uint32))
        return jax.block_until_ready(metrics) if jax.default_backend() == "cpu" else metrics

    return step


def _check(network: Any, variables: Any, batch: Any, train: bool, precision: str) -> np.ndarray:
    """The logits, and the norm of the loss's gradient."""

    def loss(params: Any, variables: Any, batch: Any) -> tuple[jax.Array, jax.Array]:
        outputs, _ = network.apply({**variables, "params": params}, batch, train, mutable=True)
        return cross_entropy(outputs["logits"], batch["label"]).mean(), outputs["logits"]

    with matmul_precision(precision):
        grads, logits = jax.jit(jax.grad(loss, has_aux=True))(variables["params"], variables, batch)
    return np.append(logits, np.sqrt(sum(np.sum(np.square(g)) for g in jax.tree.leaves(grads))))


def _resnet(inputs: Inputs) -> tuple[Any, Any, dict[str, np.ndarray]]:
    count = len(inputs.sheets)
    batch = {"sheet": inputs.sheets, "mask": np.ones(count, np.float32), **_targets(count)}
    network = resnet.ResNet(2)
    variables = jax.eval_shape(network.init, jax.random.key(0), batch)
    shapes: dict[str, Any] = {"fc.weight": (2, 512), "fc.bias": (2,)}
    for name in variables["batch_stats"]:
        shape: Any = variables["params"][name]["kernel"].shape[::-1]
        shapes[f"{name}.weight"] = shape
        for part in ("weight", "bias", "running_mean", "running_var"):
            shapes[f"{resnet.norm_name(name)}.{part}"] = shape[:1]
    tensors = work.resnet_weights(shapes)
    variables["params"]["head"] = {"kernel": tensors["fc.weight"].T, "bias": tensors["fc.bias"]}
    return network, jax.device_put(resnet.from_torch(tensors, variables)), batch
