"""A paper as its chunks, each encoded by BERT and given its role, pooled with attention."""

from collections.abc import Mapping

import flax.linen as nn
import jax.numpy as jnp

from gestalt_jax.models import bert
from gestalt_jax.models.attention import Attention
from gestalt_jax.models.layers import Array, Outputs, dense, head, segment_mean

_ROLES = 3
_MOST_ROWS = 128  # encoded at once, to bound memory; a batch of full texts has ten times as many
# And tokens × layers × H at once. The backward pass keeps some 30 numbers for each, so about 4 GB.
_MOST_STATES = 2**25
# The standard deviation that chunk vectors are scaled to. MiniLM's have about this, and the
# learning rate was chosen for it.
_TARGET_STD = 0.15


class ChunkAttentionNetwork(nn.Module):
    """Takes the arrays that `data.batching.chunk_packing.ChunkLayout` describes.

    A chunk is its mean state after every layer, not only the last: the lower layers keep wording
    and style, which an encoder trained for similarity has learnt to discard at the top.
    """

    shape: bert.Shape
    unfrozen: range
    hidden_size: int
    dropout: float
    outputs: int
    tune_embeddings: bool = False  # the batch then has tokens, and every layer is unfrozen
    encoder_dropout: float = 0.0

    @nn.compact
    def __call__(self, batch: Mapping[str, Array], train: bool = False) -> Outputs:
        """Returns `logits` [papers, outputs], and `chunk_attention` [chunks]."""
        count, rate = len(batch["roles"]), self.encoder_dropout if train else 0.0
        if self.tune_embeddings:
            embed = bert.Embeddings(self.shape, rate, name="pretrained_embeddings")
            states = embed(batch["tokens"], batch["positions"])
            means = [segment_mean(states, batch["chunk"], count)]
        else:
            means = [batch["means"].reshape(count, -1).astype(jnp.float32)]
        if self.unfrozen:
            top = bert.Layers(self.shape, self.unfrozen, rate, name="pretrained_layers")
            inputs = states if self.tune_embeddings else batch["states"]
            means.append(_means(top, inputs, batch["chunk"], count))
        encodings = jnp.hstack(means)
        # Chunk vectors are all much alike, and learning is slow unless they are standardised.
        mean = self.variable("moments", "centre", jnp.zeros, encodings.shape[1]).value
        std = self.variable("moments", "spread", jnp.ones, encodings.shape[1]).value
        vectors = _TARGET_STD * (encodings - mean) / std
        vectors = nn.Dropout(self.dropout, deterministic=not train)(vectors)
        roles = nn.Embed(_ROLES, self.hidden_size, name="roles")(batch["roles"])
        vectors = nn.gelu(dense(self.hidden_size, "projection")(vectors) + roles)
        features, weights = Attention(name="attention")(vectors, batch["owner"], len(batch["mask"]))
        return head(features, self.outputs) | {"chunk_attention": weights, "encodings": encodings}


def _means(layers: bert.Layers, states: Array, chunk: Array, count: int) -> Array:
    """Each chunk's mean state after each of these layers, [count, layers × H].

    To save memory, a large batch runs in groups of rows, which the backward pass recomputes.
    """

    def add(layers: bert.Layers, total: Array, rows: tuple[Array, ...]) -> tuple[Array, None]:
        # Adding the groups' means is right, since a chunk's mean is zero outside its own group.
        return total + jnp.hstack(layers(rows[0].astype(jnp.float32), rows[1], count)[1]), None

    total = jnp.zeros((count, len(layers.numbers) * states.shape[-1]))
    most_rows = min(_MOST_ROWS, max(1, _MOST_STATES // (states.shape[1] * total.shape[1])))
    if len(states) <= most_rows:
        return add(layers, total, (states, chunk))[0]
    groups = -(-len(states) // most_rows)
    spare = (0, -len(states) % groups)
    states = jnp.pad(states, (spare, (0, 0), (0, 0)))
    chunk = jnp.pad(chunk, (spare, (0, 0)), constant_values=count)
    grouped = tuple(rows.reshape(groups, -1, *rows.shape[1:]) for rows in (states, chunk))
    scan = nn.scan(
        nn.remat(add), variable_broadcast="params", split_rngs={"params": False, "dropout": True}
    )
    return scan(layers, total, grouped)[0]
