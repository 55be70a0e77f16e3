"""ResNet-18, -34 and -50 (He et al., 2016), with torchvision's layer names and arithmetic."""

import re
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from gestalt_jax.models.convolution import convolve, max_pool
from gestalt_jax.models.layers import Array, Outputs, dense, head, sum_across_devices

ROWS, COLUMNS = 2, 4  # of pages in a grid
PAGES = ROWS * COLUMNS
_KEY_SIZE = 64
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_MOMENTUM, _EPSILON = 0.1, 1e-5
# By depth, the blocks in each of the four stages and the convolutions in a block (their Table 1).
LAYOUTS = {18: ((2, 2, 2, 2), 2), 34: ((3, 4, 6, 3), 2), 50: ((3, 4, 6, 3), 3)}
_EXPANSION = 4  # of the channels, by a bottleneck block's last convolution


class ConvBatchNorm(nn.Module):
    """A convolution and its BatchNorm, whose statistics span all devices and no padding."""

    features: int
    size: int
    stride: int
    axis: str | None
    momentum: float = _MOMENTUM  # a batch's share in the running statistics

    @nn.compact
    def __call__(self, images: Array, mask: Array, train: bool) -> Array:
        he = nn.initializers.variance_scaling(2, "fan_out", "normal")
        kernel = self.param("kernel", he, (self.size, self.size, images.shape[-1], self.features))
        scale = self.param("scale", nn.initializers.ones, (self.features,))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, self.features)
        running_variance = self.variable("batch_stats", "variance", jnp.ones, self.features)

        out = convolve(images, kernel, self.stride)
        if not train:
            gain = scale * jax.lax.rsqrt(running_variance.value + _EPSILON)
            return (out - running_mean.value) * gain + bias

        count = sum_across_devices(mask.sum(), self.axis) * out.shape[1] * out.shape[2]

        def batch_mean(x: Array) -> Array:
            return sum_across_devices((x.sum((1, 2)) * mask[:, None]).sum(0), self.axis) / count

        # `offset` is 0 and carries the mean's gradient, which halves the passes over the images.
        mean = batch_mean(out)
        centre = jax.lax.stop_gradient(mean)
        deviations, offset = out - centre, mean - centre
        variance = batch_mean(jnp.square(deviations)) - jnp.square(offset)
        unbiased = variance * count / jnp.maximum(count - 1, 1)
        running_mean.value += self.momentum * (mean - running_mean.value)
        running_variance.value += self.momentum * (unbiased - running_variance.value)
        gain = scale * jax.lax.rsqrt(variance + _EPSILON)
        return deviations * gain + (bias - offset * gain)


class ResNet(nn.Module):
    """Four stages of residual blocks: basic ones, or at depth 50 bottlenecks."""

    outputs: int
    width: int = 64
    axis: str | None = None
    frozen_stages: int = 0  # of the four; the first convolution is frozen with the first
    by_page: bool = False  # reads each page alone, and pools the pages with attention
    momentum: float = _MOMENTUM
    depth: int = 18

    @nn.compact
    def __call__(self, batch: Mapping[str, Array], train: bool = False) -> Outputs:
        """Takes `sheet`, uint8 [N, H, W, 3], and `mask` [N], which is 0 for padding.

        Returns `feature_map` [N, H / 32, W / 32, channels], its mean `features`, and `logits`.
        """
        x, mask = (batch["sheet"] / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION, batch["mask"]
        if self.by_page:
            x, mask = cut_pages(x), mask.repeat(PAGES)

        def layer(name: str, x: Array, features: int, size: int, stride: int = 1) -> Array:
            module = ConvBatchNorm(features, size, stride, self.axis, self.momentum, name=name)
            return module(x, mask, train)

        x = layer("conv1", x, self.width, 7, 2)
        x = nn.relu(max_pool(x))
        blocks, convolutions = LAYOUTS[self.depth]
        for stage in range(4):
            features = self.width * 2**stage
            for block in range(blocks[stage]):
                name, stride = f"layer{stage + 1}.{block}", 2 if stage and not block else 1
                if convolutions == 2:
                    y = nn.relu(layer(f"{name}.conv1", x, features, 3, stride))
                    y = layer(f"{name}.conv2", y, features, 3)
                else:
                    y = nn.relu(layer(f"{name}.conv1", x, features, 1))
                    y = nn.relu(layer(f"{name}.conv2", y, features, 3, stride))
                    y = layer(f"{name}.conv3", y, _EXPANSION * features, 1)
                if stride > 1 or x.shape[-1] != y.shape[-1]:
                    x = layer(f"{name}.downsample.0", x, y.shape[-1], 1, stride)
                x = nn.relu(x + y)
            if stage < self.frozen_stages:
                x = jax.lax.stop_gradient(x)
        if self.by_page:
            x = PageAttention(name="page_attention")(x)
        return head(x.mean(axis=(1, 2)), self.outputs) | {"feature_map": x}


def activation_maps(feature_map: Any, variables: Any) -> Any:
    """Zhou et al. (2016): [N, h, w, outputs]. A map's mean plus the head's bias is the logit."""
    return feature_map @ variables["params"]["head"]["kernel"]


def class_activation_map(maps: np.ndarray, target: int | None = None) -> np.ndarray:
    """From [h, w, outputs] to [h, w]: how much each region raises the score.

    It is the map of the `target` class, by default "accepted", less the mean of the others'.
    """
    if maps.shape[-1] == 1:
        return maps[..., 0] - maps.mean()
    target = 1 if target is None else target
    return maps[..., target] - np.delete(maps, target, axis=-1).mean(axis=-1)


def norm_name(conv_name: str) -> str:
    """What torchvision calls the BatchNorm that follows a convolution."""
    return conv_name.replace("conv", "bn").replace("downsample.0", "downsample.1")


def depth_of(tensors: Mapping[str, np.ndarray]) -> int | None:
    """The depth of the ResNet whose torchvision or timm state dict this is, if it is one."""
    found = {name for name in tensors if re.fullmatch(r"layer\d+\.\d+\.conv\d+\.weight", name)}
    for depth, (blocks, convolutions) in LAYOUTS.items():
        if found == {
            f"layer{stage}.{block}.conv{number + 1}.weight"
            for stage, count in enumerate(blocks, 1)
            for block in range(count)
            for number in range(convolutions)
        }:
            return depth
    return None


def from_torch(tensors: Mapping[str, np.ndarray], variables: Any) -> dict[str, Any]:
    """`variables` with every layer but the head taken from a torchvision or timm state dict."""
    params, statistics = dict(variables["params"]), {}
    for name in variables["batch_stats"]:
        norm = norm_name(name)
        params[name] = {
            "kernel": tensors[f"{name}.weight"].transpose(2, 3, 1, 0),
            "scale": tensors[f"{norm}.weight"],
            "bias": tensors[f"{norm}.bias"],
        }
        statistics[name] = {
            "mean": tensors[f"{norm}.running_mean"],
            "variance": tensors[f"{norm}.running_var"],
        }
    converted = {"params": params, "batch_stats": statistics}
    return jax.tree.map(_like, converted, variables)


def _like(tensor: np.ndarray, template: Any) -> np.ndarray:
    if tensor.shape != template.shape:
        raise ValueError(f"a tensor has shape {tensor.shape} where {template.shape} is needed")
    return np.asarray(tensor, template.dtype)


def cut_pages(grids: Array) -> Array:
    """[N, H, W, C] to [N × 8, H / 2, W / 4, C], in reading order."""
    count, height, width, channels = grids.shape
    cells = grids.reshape(count, ROWS, height // ROWS, COLUMNS, width // COLUMNS, channels)
    return cells.swapaxes(2, 3).reshape(-1, height // ROWS, width // COLUMNS, channels)


def join_pages(pages: Array) -> Array:
    """The inverse of `cut`."""
    _, height, width, channels = pages.shape
    cells = pages.reshape(-1, ROWS, COLUMNS, height, width, channels)
    return cells.swapaxes(2, 3).reshape(-1, ROWS * height, COLUMNS * width, channels)


class PageAttention(nn.Module):
    """Weighs each page by its content and its page number."""

    @nn.compact
    def __call__(self, feature_maps: Array) -> Array:
        """The pages' maps as one grid's, scaled so that its mean is the attention's weighted sum.

        A class activation map thus shows what each region adds to the score, as for a whole grid.
        """
        pages = feature_maps.mean(axis=(1, 2)).reshape(-1, PAGES, feature_maps.shape[-1])
        numbers = self.param("page_numbers", nn.initializers.normal(1), (PAGES, _KEY_SIZE))
        keys = jnp.tanh(dense(_KEY_SIZE, "projection")(pages) + numbers)
        weights = jax.nn.softmax(keys @ self.param("context", nn.initializers.zeros, (_KEY_SIZE,)))
        return join_pages(feature_maps * PAGES * weights.reshape(-1, 1, 1, 1))
