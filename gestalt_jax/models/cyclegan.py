"""The networks of CycleGAN (Zhu et al., 2017). Images are [N, H, W, 3] in [-1, 1]."""

from typing import cast

import flax.linen as nn
import jax
import jax.numpy as jnp

from gestalt_jax.models.convolution import convolve, convolve_transposed
from gestalt_jax.models.layers import Array

_CONTRAST = 5.0  # on a small grid text is light grey, so departures from the template are faint
_POSITION_GAIN = 30.0  # under Adam, the embeddings of the positions learn that much faster


class Conv(nn.Module):
    features: int
    size: int
    stride: int = 1
    padding: int = 0
    use_bias: bool = False  # instance norm would remove it
    transposed: bool = False  # of size 3 and stride 2

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.normal(0.02), shape)
        if self.transposed:
            return convolve_transposed(x, kernel)
        out = convolve(x, kernel, self.stride, self.padding)
        return out + self.param("bias", nn.initializers.zeros, shape[-1:]) if self.use_bias else out


def instance_norm(x: Array) -> Array:
    """Without a learnt scale or bias, as in the original."""
    norm = nn.InstanceNorm(
        1e-5, use_bias=False, use_scale=False, use_fast_variance=False, parent=None
    )
    return cast(Array, norm.apply({}, x))


def _reflect(x: Array, width: int) -> Array:
    return jnp.pad(x, ((0, 0), (width, width), (width, width), (0, 0)), mode="reflect")


def _enlarge(x: Array) -> Array:
    """Each pixel as four, after which a convolution leaves no checkerboard (Odena et al., 2016)."""
    return _reflect(x.repeat(2, axis=1).repeat(2, axis=2), 1)


UPSAMPLINGS = {
    "transposed": lambda x, features: Conv(features, 3, transposed=True)(x),
    "resize": lambda x, features: Conv(features, 3)(_enlarge(x)),
}


def _template(module: nn.Module, images: Array) -> Array:
    """The image that the module was initialised with, which training leaves as it is."""
    return jax.lax.stop_gradient(module.param("template", lambda _: images[0]))


class Residual(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> tuple[Array, None]:
        y = nn.relu(instance_norm(Conv(x.shape[-1], 3)(_reflect(x, 1))))
        return x + instance_norm(Conv(x.shape[-1], 3)(_reflect(y, 1))), None


class ResNetGenerator(nn.Module):
    """Height and width must be multiples of 4.

    With `retouch`, the output says how far to move each pixel towards white or black. The page
    then starts out as itself and cannot be learnt as its negative, which short training needs.

    With `template`, initialise it with the mean accepted grid. It then reads a grid's departure
    from that, in which a blank page shows as missing columns. From blank input, convolutions alone
    can draw only a flat or a periodic pattern.
    """

    width: int
    blocks: int
    retouch: bool
    upsampling: str = "transposed"
    template: bool = False

    @nn.compact
    def __call__(self, images: Array) -> Array:
        template = _template(self, images) if self.template else None
        seen = images if template is None else _CONTRAST * (images - template)
        x = nn.relu(instance_norm(Conv(self.width, 7)(_reflect(seen, 3))))
        for factor in (2, 4):
            x = nn.relu(instance_norm(Conv(factor * self.width, 3, 2, 1)(x)))
        if self.template:
            x += _POSITION_GAIN * self.param("positions", nn.initializers.normal(0.02), x.shape[1:])
        # On full-size grids, recomputing a block costs less than keeping its activations.
        block = nn.remat(Residual, prevent_cse=False) if x[0].size > 1 << 20 else Residual
        stacked = nn.scan(
            block, variable_axes={"params": 0}, split_rngs={"params": True}, length=self.blocks
        )
        x, _ = stacked(name="blocks")(x)
        for factor in (2, 1):
            x = instance_norm(UPSAMPLINGS[self.upsampling](x, factor * self.width))
            if self.template and factor == 1:  # sharp edges, which the blocks are too coarse for
                x += _CONTRAST * Conv(self.width, 1, name="skip")(seen)
            x = nn.relu(x)
        out = jnp.tanh(Conv(3, 7, use_bias=True)(_reflect(x, 3)))
        if not self.retouch:
            return out
        if template is None:
            return images + out - jnp.abs(out) * images
        # In proportion to the template's ink, so that margins stay white. A sum keeps its gradient
        # on a white page, where a move towards white has none.
        ink = 1 - template
        return images + 0.5 * out * ink / jnp.maximum(ink.max(), 1e-3)


class PatchDiscriminator(nn.Module):
    """Each output judges one 70×70 patch.

    With `template` it reads the departure from that, as the generator does. It then has no
    instance norm, with which it rewards a generator for noise all over the grid.
    """

    width: int
    template: bool = False

    @nn.compact
    def __call__(self, images: Array) -> Array:
        seen = _CONTRAST * (images - _template(self, images)) if self.template else images
        x = nn.leaky_relu(Conv(self.width, 4, 2, 1, use_bias=True)(seen), 0.2)
        for factor, stride in ((2, 2), (4, 2), (8, 1)):
            x = Conv(factor * self.width, 4, stride, 1, use_bias=self.template)(x)
            # Without the norm, weights as small as these would let the signal fade.
            x = nn.leaky_relu(2 * x if self.template else instance_norm(x), 0.2)
        return Conv(1, 4, 1, 1, use_bias=True)(x)
