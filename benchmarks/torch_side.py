"""The peer's side, on a GPU if PyTorch sees one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmarks import peers, work
from benchmarks.work import Inputs, Work

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True
torch.set_flush_denormal(True)  # as XLA does; denormal gradients slow a CPU badly


def device() -> str:
    return torch.cuda.get_device_name() if _DEVICE == "cuda" else "cpu"


def autocast(precision: str) -> Any:
    return torch.autocast(_DEVICE, torch.bfloat16, enabled=precision == "bfloat16")


def han(inputs: Inputs, seeds: int = 1) -> Work:
    networks = [peers.HAN(work.han_weights(), work.DROPOUT).to(_DEVICE) for _ in range(seeds)]
    steps = [
        _trainer(n, torch.optim.Adam(n.parameters(), 0.005, fused=True), inputs.precision)
        for n in networks
    ]

    def round() -> None:
        losses = [step(*batch) for batch in inputs.batches() for step in steps]
        losses[-1].item()

    def check() -> np.ndarray:
        return _check(peers.HAN(work.han_weights(), 0).to(_DEVICE), *inputs.batches()[0])

    return Work(check, round, seeds * work.BATCHES, seeds * inputs.han_flops())


def three_hans(inputs: Inputs) -> Work:
    return han(inputs, seeds=3)


def resnet_inference(inputs: Inputs) -> Work:
    network = _resnet().eval()
    network.fold_batch_norm()
    network.to(getattr(torch, inputs.precision))  # once, where autocast would at every call

    def logits() -> Any:
        with torch.inference_mode(), autocast(inputs.precision):
            return network(inputs.sheets).float().cpu().numpy()

    return Work(logits, logits, len(inputs.sheets), inputs.resnet_flops())


def resnet_training(inputs: Inputs) -> Work:
    network = _resnet()
    step = _trainer(
        network, torch.optim.SGD(network.parameters(), 0.001, 0.9, fused=True), inputs.precision
    )
    return Work(
        # In float32, PyTorch's own BatchNorm is too coarse on nearly white pages to check against.
        lambda: _check(_resnet().double(), inputs.sheets),
        lambda: step(inputs.sheets).item(),
        len(inputs.sheets),
        3 * inputs.resnet_flops(),
    )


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
