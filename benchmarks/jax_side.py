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
from gestalt_jax.models.precision import matmul_precision
from gestalt_jax.models.words import HAN
from gestalt_jax.training import steps
from gestalt_jax.training.losses import cross_entropy


def device() -> str:
    return jax.devices()[0].device_kind


def product(inputs: Inputs) -> Work:
    side = 2048 if jax.default_backend() == "cpu" else 16384
    matrix = jnp.ones((side, side), inputs.precision)
    square = jax.jit(lambda x: jnp.matmul(x, x, preferred_element_type=jnp.float32))
    return Work(None, lambda: square(matrix).block_until_ready(), 1, 2.0 * side**3)


def han(inputs: Inputs, seeds: int = 1) -> Work:
    network = HAN(10_002, work.EMBEDDING, work.HIDDEN, work.DROPOUT, 2)
    variables, layout = (
        {"params": work.han_weights()},
        SentenceLayout.fit(inputs.lengths, work.BATCH),
    )
    optimizer = optax.adam(0.005)
    steps = [_trainer(network, variables, optimizer, inputs.precision) for _ in range(seeds)]

    def pack(tokens: list[np.ndarray], lengths: list[np.ndarray]) -> dict[str, np.ndarray]:
        return layout.pack(tokens, lengths, layout.shape(lengths)) | _targets(work.BATCH)

    def round() -> None:
        jax.block_until_ready([step(pack(*batch)) for batch in inputs.batches() for step in steps])

    check = functools.partial(
        _check, network, variables, pack(*inputs.batches()[0]), False, inputs.precision
    )
    return Work(check, round, seeds * work.BATCHES, seeds * inputs.han_flops())


def three_hans(inputs: Inputs) -> Work:
    return han(inputs, seeds=3)


def resnet_inference(inputs: Inputs) -> Work:
    network, variables, batch = _resnet(inputs)
    predict = functools.partial(steps.predict_step, network=network, precision=inputs.precision)
    logits = jax.jit(lambda variables, batch: predict(variables, batch)["logits"])

    def round() -> None:
        logits(variables, batch).block_until_ready()

    return Work(lambda: logits(variables, batch), round, len(inputs.sheets), inputs.resnet_flops())


def resnet_training(inputs: Inputs) -> Work:
    network, variables, batch = _resnet(inputs)
    step = _trainer(network, variables, optax.sgd(0.001, 0.9), inputs.precision)
    check = functools.partial(_check, network, variables, batch, True, inputs.precision)
    flops = 3 * inputs.resnet_flops()
    return Work(check, lambda: jax.block_until_ready(step(batch)), len(inputs.sheets), flops)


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
