"""The two GANs' training steps in PyTorch, with channels last and fused optimizers.

Each function returns a step, which returns its two losses.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks import work

Step = Callable[[], list[float]]
_OTHER = {"good": "bad", "bad": "good"}


def _weights(name: str, shape: tuple[int, ...], deviation: float = 1.0) -> Tensor:
    return torch.tensor(work.gan_weight(name, shape, deviation))


def _images(pixels: np.ndarray, device: str) -> Tensor:
    return (torch.tensor(pixels, device=device) / 127.5 - 1).permute(0, 3, 1, 2)


def _update(optimizer: Any, loss: Tensor) -> float:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()
    return loss.item()


class _Equalized(nn.Module):
    def __init__(self, name: str, inputs: int, outputs: int, size: int, gain: float = 2**0.5):
        super().__init__()
        kernel = _weights(f"{name}/kernel", (size, size) * bool(size) + (inputs, outputs))
        self.weight = nn.Parameter(kernel.permute(3, 2, 0, 1) if size else kernel.T.contiguous())
        self.bias = nn.Parameter(_weights(f"{name}/bias", (outputs,)))
        self.scale, self.size = gain / self.weight[0].numel() ** 0.5, size

    def forward(self, x: Tensor) -> Tensor:
        if not self.size:
            return functional.linear(x, self.weight * self.scale, self.bias)
        return functional.conv2d(x, self.weight * self.scale, self.bias, padding=self.size // 2)


def _pixel_norm(x: Tensor) -> Tensor:
    return x * (x.square().mean(1, keepdim=True) + 1e-8).rsqrt()


def _leaky(x: Tensor) -> Tensor:
    return functional.leaky_relu(x, 0.2)


def _up(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2)


def _down(x: Tensor) -> Tensor:
    return functional.avg_pool2d(x, 2)


def _layers(network: str, shapes: Mapping[str, tuple], device: str) -> Any:
    layers = {name: _Equalized(f"{network}/{name}", *shape) for name, shape in shapes.items()}
    return nn.ModuleDict(layers).to(device, memory_format=torch.channels_last)


def progan(channels: Sequence[int], batch: Mapping[str, Any], device: str, autocast: Any) -> Step:
    last, fade, base = len(channels) - 1, batch["fade"], channels[0]
    up: dict[str, tuple] = {"seed": (work.LATENT, 16 * base, 0, 2**0.5 / 4)}
    down: dict[str, tuple] = {"first0": (base + 1, base, 3), "second0": (16 * base, base, 0)}
    for level, width in enumerate(channels):
        up[f"second{level}"] = (width, width, 3)
        if level:
            up[f"first{level}"] = (channels[level - 1], width, 3)
            down[f"first{level}"] = (width, width, 3)
            down[f"second{level}"] = (width, channels[level - 1], 3)
        if level >= last - 1:
            up[f"to_rgb{level}"], down[f"from_rgb{level}"] = (width, 3, 1, 1), (3, width, 1)
    generator = _layers("generator", up, device)
    critic = _layers("critic", down | {"score": (base, 1, 0, 1)}, device)
    average = [each.detach().clone() for each in generator.parameters()]
    optimizers = [
        torch.optim.Adam(each.parameters(), 0.001, (0.0, 0.99), fused=True)
        for each in (critic, generator)
    ]

    def generate(latents: Tensor) -> Tensor:
        x = generator["seed"](_pixel_norm(latents)).view(-1, 4, 4, base).permute(0, 3, 1, 2)
        x = _pixel_norm(_leaky(generator["second0"](_pixel_norm(_leaky(x)))))
        for level in range(1, last + 1):
            before, x = x, _pixel_norm(_leaky(generator[f"first{level}"](_up(x))))
            x = _pixel_norm(_leaky(generator[f"second{level}"](x)))
        coarse = _up(generator[f"to_rgb{last - 1}"](before))
        return fade * generator[f"to_rgb{last}"](x) + (1 - fade) * coarse

    def score(images: Tensor) -> Tensor:
        x = _leaky(critic[f"from_rgb{last}"](images))
        for level in range(last, 0, -1):
            x = _down(_leaky(critic[f"second{level}"](_leaky(critic[f"first{level}"](x)))))
            if level == last:
                x = fade * x + (1 - fade) * _leaky(critic[f"from_rgb{last - 1}"](_down(images)))
        deviation = (x.float().var(0, correction=0) + 1e-8).sqrt().mean()
        x = _leaky(critic["first0"](torch.cat([x, deviation.expand(len(x), 1, 4, 4)], 1)))
        return critic["score"](_leaky(critic["second0"](x.permute(0, 2, 3, 1).flatten(1)))).float()

    def step() -> list[float]:
        latents, mix = (torch.tensor(batch[name], device=device) for name in ("latents", "mix"))
        reals = _images(batch["sheet"], device)
        reals = fade * reals + (1 - fade) * _up(_down(reals))
        with autocast():
            with torch.no_grad():
                fakes = generate(latents[:, 0])
            between = (reals + mix.view(-1, 1, 1, 1) * (fakes - reals)).requires_grad_()
            between = between.view_as(between)  # PyTorch's counter of operations refuses a leaf
            (slopes,) = torch.autograd.grad(score(between).sum(), between, create_graph=True)
            penalty, on_reals = (slopes.flatten(1).norm(dim=1) - 1).square().mean(), score(reals)
            loss = (score(fakes) - on_reals + 0.001 * on_reals**2).mean() + 10 * penalty
        losses = [_update(optimizers[0], loss)]
        with autocast():
            loss = -score(generate(latents[:, 1])).mean()
        losses.append(_update(optimizers[1], loss))
        with torch.no_grad():
            torch._foreach_lerp_(average, list(generator.parameters()), 0.001)
        return losses

    return step


def _conv(kernel: Tensor, stride: int = 1, padding: int = 0, bias: Tensor | None = None) -> Any:
    size, _, inputs, outputs = kernel.shape
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, bias=bias is not None)
    layer.load_state_dict({"weight": kernel.permute(3, 2, 0, 1), "bias": bias}, strict=False)
    return layer


class _Norm(nn.Module):
    """An instance norm that keeps the channels last, as PyTorch's own does not."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.group_norm(x, x.shape[1])


class _Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _generator(name: str) -> nn.Sequential:
    def kernel(path: str, *shape: int) -> Tensor:
        return _weights(f"generators/{name}/{path}/kernel", shape, 0.02)

    width, wide, pad = work.CYCLEGAN_WIDTH, 4 * work.CYCLEGAN_WIDTH, nn.ReflectionPad2d
    layers = [pad(3), _conv(kernel("Conv_0", 7, 7, 3, width)), _Norm(), nn.ReLU(True)]
    for n in (1, 2):
        layers += [_conv(kernel(f"Conv_{n}", 3, 3, n * width, 2 * n * width), 2, 1)]
        layers += [_Norm(), nn.ReLU(True)]
    stacks = (kernel(f"blocks/Conv_{n}", work.CYCLEGAN_BLOCKS, 3, 3, wide, wide) for n in (0, 1))
    for first, second in zip(*stacks, strict=True):
        block = pad(1), _conv(first), _Norm(), nn.ReLU(True), pad(1), _conv(second), _Norm()
        layers.append(_Residual(*block))
    for n, outputs in ((3, 2 * width), (4, width)):
        layer = nn.ConvTranspose2d(2 * outputs, outputs, 3, 2, 1, 1, bias=False)
        flipped = kernel(f"Conv_{n}", 3, 3, 2 * outputs, outputs).flip(0, 1)
        layer.load_state_dict({"weight": flipped.permute(2, 3, 0, 1)})
        layers += [layer, _Norm(), nn.ReLU(True)]
    bias = _weights(f"generators/{name}/Conv_5/bias", (3,))
    last = _conv(kernel("Conv_5", 7, 7, width, 3), bias=bias)
    return nn.Sequential(*layers, pad(3), last, nn.Tanh())


def _discriminator(name: str) -> nn.Sequential:
    widths, layers = [3, *(work.CYCLEGAN_WIDTH << n for n in range(4)), 1], []
    for n, stride in enumerate((2, 2, 2, 1, 1)):
        path, is_inner = f"discriminators/{name}/Conv_{n}", 0 < n < 4
        bias = None if is_inner else _weights(f"{path}/bias", (widths[n + 1],))
        kernel = _weights(f"{path}/kernel", (4, 4, *widths[n : n + 2]), 0.02)
        layers += [_conv(kernel, stride, 1, bias), *[_Norm()] * is_inner, nn.LeakyReLU(0.2, True)]
    return nn.Sequential(*layers[:-1])


def _apply(network: nn.Module, images: Tensor) -> Tensor:
    """torch.compile would pass over a bare `Sequential`."""
    return network(images)


def cyclegan(batch: Mapping[str, Any], device: str, autocast: Any, compiled: bool) -> Step:
    """It keeps no pool of earlier images, which changes nothing until that is full."""
    networks = [
        nn.ModuleDict({n: make(n) for n in _OTHER}) for make in (_generator, _discriminator)
    ]
    generators, discriminators = (n.to(device, memory_format=torch.channels_last) for n in networks)
    apply = torch.compile(_apply, dynamic=False) if compiled else _apply
    optimizers = [
        torch.optim.Adam(n.parameters(), 2e-4, (0.5, 0.999), fused=True) for n in networks
    ]

    def judged(name: str, images: Tensor, target: float) -> Tensor:
        return (apply(discriminators[name], images).float() - target).square().mean()

    def step() -> list[float]:
        reals, fakes, terms = {name: _images(batch[name], device) for name in _OTHER}, {}, []
        discriminators.requires_grad_(False)
        with autocast():
            for name, other in _OTHER.items():
                fakes[name], same = apply(
                    generators[name], torch.cat([reals[other], reals[name]])
                ).chunk(2)
                cycle = (apply(generators[other], fakes[name]) - reals[other]).abs().mean()
                terms += [judged(name, fakes[name], 1), 5 * (same - reals[name]).abs().mean()]
                terms += [10 * cycle]
        losses = [_update(optimizers[0], torch.stack(terms).sum())]
        discriminators.requires_grad_(True)
        with autocast():
            terms = [judged(n, reals[n], 1) + judged(n, fakes[n].detach(), 0) for n in _OTHER]
        return [*losses, _update(optimizers[1], torch.stack(terms).mean())]

    return step
