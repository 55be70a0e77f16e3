"""The peer's side, on a GPU if PyTorch sees one."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import gan_peers, peers, work
from benchmarks.work import Inputs, Work

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True
torch.backends.cuda.matmul.allow_tf32 = True  # as cuDNN and JAX do by default
torch.set_flush_denormal(True)  # as XLA does; denormal gradients slow a CPU badly


def device() -> str:
    return torch.cuda.get_device_name() if _DEVICE == "cuda" else "cpu"


def autocast(precision: str) -> Any:
    return torch.autocast(_DEVICE, torch.bfloat16, enabled=precision == "bfloat16")


def product(inputs: Inputs) -> Work:
    side = 2048 if _DEVICE == "cpu" else 16384
    matrix = torch.randn(side, side, dtype=getattr(torch, inputs.precision), device=_DEVICE)
    return Work(None, lambda: (matrix @ matrix)[0, 0].item(), 1, lambda: 2.0 * side**3)


def han(inputs: Inputs) -> Work:
    return _words(peers.HAN, work.han_weights(), inputs, inputs.han_flops)


def bilstm(inputs: Inputs) -> Work:
    return _words(peers.SentenceBiLSTM, work.bilstm_weights(), inputs, inputs.bilstm_flops)


def _words(kind: Any, params: Any, inputs: Inputs, flops: Callable[[], float]) -> Work:
    network = kind(params, work.DROPOUT).to(_DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), 0.005, fused=True)
    step = _trainer(network, optimizer, inputs.precision)

    def round() -> None:
        [step(*batch) for batch in inputs.batches()].pop().item()

    def check() -> np.ndarray:
        return _check(kind(params, 0).to(_DEVICE), *inputs.batches()[0])

    return Work(check, round, work.BATCHES, flops)


def resnet_inference(inputs: Inputs) -> Work:
    network, sheets = _resnet().eval(), torch.tensor(inputs.sheets)
    network.fold_batch_norm()
    network.to(getattr(torch, inputs.precision))  # once, where autocast would at every call
    if inputs.compiled:
        network.compile(options={"freezing": True})

    def logits() -> Any:
        with torch.no_grad(), autocast(inputs.precision):
            return network(sheets).float().cpu().numpy()

    return Work(logits, logits, len(sheets), inputs.resnet_flops)


def resnet_training(inputs: Inputs) -> Work:
    network, sheets = _resnet(), torch.tensor(inputs.sheets)
    if inputs.compiled:
        network.compile()
    step = _trainer(
        network, torch.optim.SGD(network.parameters(), 0.001, 0.9, fused=True), inputs.precision
    )
    return Work(
        # In float32, PyTorch's own BatchNorm is too coarse on nearly white pages to check against.
        lambda: _check(_resnet().double(), sheets),
        lambda: step(sheets).item(),
        len(sheets),
        lambda: 3 * inputs.resnet_flops(),
    )


def progan(inputs: Inputs) -> Work:
    return _gan(gan_peers.progan(*inputs.progan(), _DEVICE, lambda: autocast(inputs.precision)))


def cyclegan(inputs: Inputs) -> Work:
    context = functools.partial(autocast, inputs.precision)
    return _gan(gan_peers.cyclegan(inputs.cyclegan(), _DEVICE, context, inputs.compiled))


def _gan(step: Callable[[], list[float]]) -> Work:
    first = np.array([step(), step()])

    def flops() -> float:
        with FlopCounterMode(display=False) as counter:
            step()
        return float(counter.get_total_flops())

    return Work(lambda: first, step, 1, flops)


def _loss(logits: Any) -> Any:
    return torch.nn.functional.cross_entropy(
        logits, torch.tensor(work.labels(len(logits)), device=_DEVICE)
    )


def _trainer(network: Any, optimizer: Any, precision: str) -> Callable[..., Any]:
    def step(*batch: Any) -> Any:
        optimizer.zero_grad()
        with autocast(precision):
            loss = _loss(network(*batch))
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def _check(network: Any, *batch: Any) -> np.ndarray:
    logits = network(*batch)
    _loss(logits).backward()
    norm = sum(parameter.grad.square().sum().item() for parameter in network.parameters()) ** 0.5
    return np.append(logits.detach().cpu(), norm)


def _resnet() -> Any:
    network = peers.ResNet(2)
    shapes = {name: tuple(value.shape) for name, value in network.state_dict().items()}
    network.load_state_dict({k: torch.tensor(v) for k, v in work.resnet_weights(shapes).items()})
    return network.to(_DEVICE, memory_format=torch.channels_last)
