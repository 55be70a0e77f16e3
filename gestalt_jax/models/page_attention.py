"""A sheet as its single pages, and attention over what one shared network sees in each."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from gestalt_jax.models.layers import Array, dense

ROWS, COLUMNS = 2, 4  # of pages in a sheet
PAGES = ROWS * COLUMNS
_KEY_SIZE = 64


def cut(sheets: Array) -> Array:
    """[N, H, W, C] to [N × 8, H / 2, W / 4, C], in reading order."""
    count, height, width, channels = sheets.shape
    cells = sheets.reshape(count, ROWS, height // ROWS, COLUMNS, width // COLUMNS, channels)
    return cells.swapaxes(2, 3).reshape(-1, height // ROWS, width // COLUMNS, channels)


def join(pages: Array) -> Array:
    """The inverse of `cut`."""
    _, height, width, channels = pages.shape
    cells = pages.reshape(-1, ROWS, COLUMNS, height, width, channels)
    return cells.swapaxes(2, 3).reshape(-1, ROWS * height, COLUMNS * width, channels)


class PageAttention(nn.Module):
    """Weighs each page by its content and its page number."""

    @nn.compact
    def __call__(self, feature_maps: Array) -> Array:
        """The pages' maps as one sheet's, scaled so that its mean is the attention's weighted sum.

        A class activation map thus shows what each region adds to the score, as for a whole sheet.
        """
        pages = feature_maps.mean(axis=(1, 2)).reshape(-1, PAGES, feature_maps.shape[-1])
        numbers = self.param("page_numbers", nn.initializers.normal(1), (PAGES, _KEY_SIZE))
        keys = jnp.tanh(dense(_KEY_SIZE, "projection")(pages) + numbers)
        weights = jax.nn.softmax(keys @ self.param("context", nn.initializers.zeros, (_KEY_SIZE,)))
        return join(feature_maps * PAGES * weights.reshape(-1, 1, 1, 1))
