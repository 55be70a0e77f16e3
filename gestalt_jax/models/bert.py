"""BERT (Devlin et al., 2019) and its variants, over rows that may hold several texts end to end.

`segments` [rows, width] says which text a token belongs to. Texts do not see each other.
A module's `dropout` always acts, so the caller gives 0 outside training.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from gestalt_jax.models.layers import ACTIVATIONS, Array, Tree, segment_mean
from gestalt_jax.models.lora import dense
from gestalt_jax.models.precision import stacked_matmul

# Our names for the parts of a layer, and those of Hugging Face's checkpoints.
_BERT_PARTS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "mix": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "output_norm": "output.LayerNorm",
}
_DISTILBERT_PARTS = {
    "query": "attention.q_lin",
    "key": "attention.k_lin",
    "value": "attention.v_lin",
    "mix": "attention.out_lin",
    "attention_norm": "sa_layer_norm",
    "widen": "ffn.lin1",
    "narrow": "ffn.lin2",
    "output_norm": "output_layer_norm",
}
_MPNET_PARTS = _BERT_PARTS | {
    "query": "attention.attn.q",
    "key": "attention.attn.k",
    "value": "attention.attn.v",
    "mix": "attention.attn.o",
    "attention_norm": "attention.LayerNorm",
}
_DISTILBERT_KEYS = {
    "hidden_size": "dim",
    "intermediate_size": "hidden_dim",
    "num_attention_heads": "n_heads",
    "num_hidden_layers": "n_layers",
    "hidden_act": "activation",
}


@dataclasses.dataclass(frozen=True)
class Variant:
    prefix: str  # of the tensors' names, in the checkpoint of a model with a head
    parts: Mapping[str, str]
    layers: str = "encoder.layer"
    # The keys of config.json that it names otherwise than BERT does.
    config_keys: Mapping[str, str] = dataclasses.field(default_factory=dict)
    token_types: bool = True
    positions_after_padding: bool = False  # the first position is the padding token's id + 1
    relative_bias: bool = False
    attention_output_dropout: bool = True


_ROBERTA = Variant("roberta.", _BERT_PARTS, positions_after_padding=True)
# By the `model_type` in config.json.
VARIANTS = {
    "bert": Variant("bert.", _BERT_PARTS),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": Variant(
        "distilbert.",
        _DISTILBERT_PARTS,
        layers="transformer.layer",
        config_keys=_DISTILBERT_KEYS,
        token_types=False,
        attention_output_dropout=False,
    ),
    "mpnet": Variant(
        "mpnet.", _MPNET_PARTS, token_types=False, positions_after_padding=True, relative_bias=True
    ),
}
RELATIVE_BUCKETS = 32


@dataclasses.dataclass(frozen=True)
class Shape:
    """The fields of a checkpoint's config.json, with BERT-base's as defaults."""

    vocab_size: int = 30522
    max_position_embeddings: int = 512
    hidden_size: int = 768
    intermediate_size: int = 3072
    num_attention_heads: int = 12
    num_hidden_layers: int = 12
    layer_norm_eps: float = 1e-12
    hidden_act: str = "gelu"
    # The `repr` is part of a cache key, which tells variants apart by the hash of their weights.
    model_type: str = dataclasses.field(default="bert", repr=False)
    first_position: int = dataclasses.field(default=0, repr=False)

    state_dtype = np.float16  # of the states that are cached

    @property
    def variant(self) -> Variant:
        return VARIANTS[self.model_type]

    @property
    def max_tokens(self) -> int:
        return self.max_position_embeddings - self.first_position


class Embeddings(nn.Module):
    shape: Shape
    dropout: float = 0.0

    @nn.compact
    def __call__(self, tokens: Array, positions: Array) -> Array:
        """Positions count from 0 in every variant, since `from_torch` drops the unused rows."""
        shape, width = self.shape, self.shape.hidden_size
        summed = nn.Embed(shape.vocab_size, width, name="words")(tokens)
        summed += nn.Embed(shape.max_tokens, width, name="positions")(positions)
        if shape.variant.token_types:
            summed += self.param("first_type", nn.initializers.zeros, (width,))
        normalised = nn.LayerNorm(shape.layer_norm_eps, name="norm")(summed)
        return nn.Dropout(self.dropout, deterministic=False)(normalised)

    def mean(self, states: Array, segments: Array, count: int) -> Array:
        return segment_mean(states, segments, count)


class Layer(nn.Module):
    shape: Shape
    dropout: float = 0.0

    @nn.compact
    def __call__(self, states: Array, segments: Array, bias: Array | None = None) -> Array:
        """One Transformer layer, [rows, width, H] to the same. `bias` is [heads, width, width]."""
        shape, width = self.shape, self.shape.hidden_size
        drop = nn.Dropout(self.dropout, deterministic=False)
        query, key, value = (
            dense(width, name)(states)
            .reshape(*segments.shape, shape.num_attention_heads, -1)
            .swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        same_text = segments[:, None, :, None] == segments[:, None, None, :]
        scores = stacked_matmul(query * query.shape[-1] ** -0.5, key, transposed=True)
        if bias is not None:
            scores += bias
        attended = stacked_matmul(drop(jax.nn.softmax(jnp.where(same_text, scores, -1e30))), value)
        projected = dense(width, "mix")(attended.swapaxes(1, 2).reshape(states.shape))
        if shape.variant.attention_output_dropout:
            projected = drop(projected)
        states = nn.LayerNorm(shape.layer_norm_eps, name="attention_norm")(states + projected)
        intermediate = ACTIVATIONS[shape.hidden_act](
            dense(shape.intermediate_size, "widen")(states)
        )
        output = drop(dense(width, "narrow")(intermediate))
        return nn.LayerNorm(shape.layer_norm_eps, name="output_norm")(states + output)


class Layers(nn.Module):
    """A stretch of the network, so that the lower one can be frozen and the upper one trained."""

    shape: Shape
    numbers: range
    dropout: float = 0.0

    @nn.compact
    def __call__(self, states: Array, segments: Array, count: int) -> tuple[Array, list[Array]]:
        """The last states, and after each layer the mean state of each of the `count` texts."""
        bias, means = None, []
        if self.shape.variant.relative_bias:
            sizes = (self.shape.num_attention_heads, RELATIVE_BUCKETS)
            table = self.param("relative_bias", nn.initializers.zeros, sizes)
            # A text's tokens are adjacent, so their distances in the row are those in the text.
            bias = table[:, relative_buckets(segments.shape[1])]
        for number in self.numbers:
            states = Layer(self.shape, self.dropout, name=f"layer{number}")(states, segments, bias)
            means.append(segment_mean(states, segments, count))
        return states, means

    def own_params(self, of_all_layers: Tree) -> Tree:
        own = {"relative_bias", *(f"layer{number}" for number in self.numbers)}
        return {name: params for name, params in of_all_layers.items() if name in own}

    @property
    def held_at_once(self) -> int:
        """The layers whose intermediate results the backward pass keeps."""
        return len(self.numbers)


def relative_buckets(width: int) -> np.ndarray:
    """MPNet's bucket for each query and key, [width, width], as in T5 (Raffel et al., 2020).

    Each direction has 16: one for each distance below 8, then two for each doubling up to 128.
    """
    ahead = np.arange(width) - np.arange(width)[:, None]
    starts = [*range(1, 8), *(8 * 2 ** (step / 2) for step in range(8))]
    return np.digitize(np.abs(ahead), starts) + (ahead > 0) * (RELATIVE_BUCKETS // 2)


def from_torch(tensors: Mapping[str, np.ndarray], shape: Shape) -> dict[str, Any]:
    """The parameters in a checkpoint of the bare encoder, or of a model built on one."""
    variant = shape.variant
    named = {
        name.removeprefix(variant.prefix)
        .replace(".gamma", ".weight")
        .replace(".beta", ".bias"): tensor
        for name, tensor in tensors.items()
    }

    def part(ours: str, theirs: str) -> dict[str, np.ndarray]:
        kind = "scale" if ours.endswith("norm") else "kernel"
        return {kind: named[f"{theirs}.weight"].T, "bias": named[f"{theirs}.bias"]}

    positions = named["embeddings.position_embeddings.weight"][shape.first_position :]
    embeddings: dict[str, Any] = {
        "words": {"embedding": named["embeddings.word_embeddings.weight"]},
        "positions": {"embedding": positions},
        "norm": part("norm", "embeddings.LayerNorm"),
    }
    layers: dict[str, Any] = {
        f"layer{number}": {
            ours: part(ours, f"{variant.layers}.{number}.{theirs}")
            for ours, theirs in variant.parts.items()
        }
        for number in range(shape.num_hidden_layers)
    }
    if variant.token_types:
        embeddings["first_type"] = named["embeddings.token_type_embeddings.weight"][0]
    if variant.relative_bias:
        layers["relative_bias"] = named["encoder.relative_attention_bias.weight"].T
    params = {"embeddings": embeddings, "layers": layers}
    return jax.tree.map(lambda tensor: np.ascontiguousarray(tensor, np.float32), params)
