"""ModernBERT (Warner et al., 2024) and Llama (Touvron et al., 2023), with the interface of bert.py.

They are one design: a norm before each block, rotary positions, a gated feed-forward layer and no
biases. ModernBERT looks both ways, mostly within a window. Llama looks back, and shares each key
among several queries.
"""

import dataclasses
from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from gestalt_jax.models.layers import ACTIVATIONS, Array, Tree, segment_mean
from gestalt_jax.models.lora import dense
from gestalt_jax.models.precision import stacked_matmul

_QUERIES_AT_ONCE = 1024  # all the scores of 8,192 tokens would take 3 GB


@dataclasses.dataclass(frozen=True)
class Shape:
    model_type: str  # "modernbert" or "llama"
    vocab_size: int
    max_tokens: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    norm_eps: float
    hidden_act: str
    reaches: tuple[int, ...]  # for each layer, the distance in tokens up to which it attends
    rope_thetas: tuple[float, ...]  # and the base of its rotations' wavelengths

    # A few of its states are in the tens of thousands, where float16 ends.
    state_dtype = np.float32

    @property
    def num_hidden_layers(self) -> int:
        return len(self.reaches)

    @property
    def is_decoder(self) -> bool:
        return self.model_type == "llama"

    def norm(self, name: str) -> nn.Module:
        if self.is_decoder:
            return nn.RMSNorm(self.norm_eps, name=name)
        return nn.LayerNorm(self.norm_eps, use_bias=False, use_fast_variance=False, name=name)


class Embeddings(nn.Module):
    shape: Shape
    dropout: float = 0.0

    @nn.compact
    def __call__(self, tokens: Array, positions: Array) -> Array:
        """Positions are not embedded, since they act in the attention."""
        states = nn.Embed(self.shape.vocab_size, self.shape.hidden_size, name="words")(tokens)
        if not self.shape.is_decoder:
            states = self.shape.norm("norm")(states)
        return nn.Dropout(self.dropout, deterministic=False)(states)

    def mean(self, states: Array, segments: Array, count: int) -> Array:
        return _normalised_mean(states, segments, count)


class Layer(nn.Module):
    shape: Shape
    dropout: float
    count: int

    @nn.compact
    def __call__(self, states: Array, segments: Array, own: Tree) -> tuple[Array, Array]:
        """[rows, width, H] to the same, and each text's mean. `own` is what differs by layer."""
        shape, drop = self.shape, nn.Dropout(self.dropout, deterministic=False)

        def heads(name: str, number: int) -> Array:
            projected = dense(number * shape.head_dim, name, use_bias=False)(inputs)
            return projected.reshape(*segments.shape, number, shape.head_dim).swapaxes(1, 2)

        inputs = jnp.where(own["skips_norm"], states, shape.norm("attention_norm")(states))
        angles = jnp.arange(segments.shape[1])[:, None] * own["frequencies"]
        # XLA makes these once, where it would take the sines and cosines again for every head.
        turns = jnp.exp(1j * angles)[positions_in_text(segments)][:, None]
        query = rotate(heads("query", shape.num_attention_heads), turns)
        key = rotate(heads("key", shape.num_key_value_heads), turns)
        value = heads("value", shape.num_key_value_heads)
        ahead = 0 if shape.is_decoder else own["reach"]
        attended = attend(query, key, value, segments, own["reach"], ahead)
        states += drop(dense(shape.hidden_size, "mix", use_bias=False)(attended))

        inputs = shape.norm("feed_forward_norm")(states)
        gate, wide = (
            dense(shape.intermediate_size, name, use_bias=False)(inputs)
            for name in ("gate", "widen")
        )
        gated = ACTIVATIONS[shape.hidden_act](gate) * wide
        states += drop(dense(shape.hidden_size, "narrow", use_bias=False)(gated))
        return states, _normalised_mean(states, segments, self.count)


class Layers(nn.Module):
    """A stretch of the network. Its layers' parameters are stacked, so that it compiles one."""

    shape: Shape
    numbers: range
    dropout: float = 0.0

    @nn.compact
    def __call__(self, states: Array, segments: Array, count: int) -> tuple[Array, list[Array]]:
        """The last states, and after each layer the mean state of each of the `count` texts."""
        if not self.numbers:
            return states, []
        shape, numbers = self.shape, np.array(self.numbers)
        thetas = np.array(shape.rope_thetas)[numbers, None]
        exponents = np.float32(np.arange(0, shape.head_dim, 2) / shape.head_dim)
        own = {
            "reach": np.array(shape.reaches)[numbers],
            "frequencies": 1 / np.float32(thetas**exponents),  # rounded where PyTorch rounds
            "skips_norm": (numbers == 0) & (not shape.is_decoder),  # the embeddings have one
        }
        stack = nn.scan(
            nn.remat(Layer, prevent_cse=False),
            variable_axes={"params": 0, "adapters": 0},
            split_rngs={"params": True, "dropout": True},
            in_axes=(nn.broadcast, 0),
        )
        states, means = stack(shape, self.dropout, count, name="stack")(states, segments, own)
        return states, list(means)

    def own_params(self, of_all_layers: Tree) -> Tree:
        return jax.tree.map(
            lambda stacked: stacked[self.numbers.start : self.numbers.stop], of_all_layers
        )

    @property
    def held_at_once(self) -> int:
        """In layers' worth of memory. The backward pass keeps inputs, and recomputes the rest."""
        return 2


def positions_in_text(segments: Array) -> Array:
    places = jnp.arange(segments.shape[1])
    starts = jnp.where(segments != jnp.roll(segments, 1, axis=1), places, 0)
    return places - jax.lax.cummax(starts, axis=1)


def rotate(vectors: Array, turns: Array) -> Array:
    """Rotary position embedding (Su et al., 2021): each pair (i, i + D / 2) times e^(i angle)."""
    (first, second), cos, sin = jnp.split(vectors, 2, axis=-1), turns.real, turns.imag
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def attend(
    query: Array, key: Array, value: Array, segments: Array, behind: Array, ahead: Array | int
) -> Array:
    """Each token sees its own text, from `behind` tokens back to `ahead` tokens on.

    `query` is [rows, heads, width, D]. `key` and `value` may have fewer heads, which groups share.
    The result is [rows, width, heads × D].
    """
    (rows, heads, width, size), groups = query.shape, key.shape[1]
    places = jnp.arange(width)

    def at(own: Array, query: Array) -> Array:
        is_near = (own[:, None] - behind <= places) & (places <= own[:, None] + ahead)
        is_seen = is_near & (segments[:, own, None] == segments[:, None])
        grouped = query.reshape(rows, groups, -1, size) * size**-0.5
        scores = stacked_matmul(grouped, key, transposed=True)
        scores = jnp.where(is_seen[:, None], scores.reshape(rows, heads, -1, width), -1e30)
        attended = stacked_matmul(jax.nn.softmax(scores).reshape(rows, groups, -1, width), value)
        return attended.reshape(query.shape).swapaxes(1, 2).reshape(rows, len(own), -1)

    if width <= _QUERIES_AT_ONCE:
        return at(places, query)
    blocks = jnp.resize(places, (-(-width // _QUERIES_AT_ONCE), _QUERIES_AT_ONCE))
    attended = jax.lax.map(jax.checkpoint(lambda own: at(own, query[:, :, own])), blocks)
    return attended.swapaxes(0, 1).reshape(rows, blocks.size, -1)[:, :width]


def _normalised_mean(states: Array, segments: Array, count: int) -> Array:
    """A few tokens, such as the first, have states so large that they would be all of the mean."""
    scale = jax.lax.rsqrt(jnp.square(states).mean(axis=-1, keepdims=True) + 1e-6)
    return segment_mean(states * scale, segments, count)


def from_torch(tensors: Mapping[str, np.ndarray], shape: Shape) -> Tree:
    """The parameters in a checkpoint of the bare network, or of a model built on one."""
    named = {name.removeprefix("model.").removesuffix(".weight"): t for name, t in tensors.items()}

    def stacked(name: str) -> np.ndarray:
        layers = range(shape.num_hidden_layers)
        return np.stack([named[f"layers.{n}.{name}"].T for n in layers], dtype=np.float32)

    if shape.is_decoder:
        embeddings, last_norm = {"words": {"embedding": named["embed_tokens"]}}, named["norm"]
        norms = [stacked("input_layernorm"), stacked("post_attention_layernorm")]
        kernels = [stacked(f"self_attn.{name}_proj") for name in "qkvo"]
        kernels += [stacked(f"mlp.{name}_proj") for name in ("gate", "up", "down")]
    else:
        embeddings, last_norm = (
            {
                "words": {"embedding": named["embeddings.tok_embeddings"]},
                "norm": {"scale": named["embeddings.norm"]},
            },
            named["final_norm"],
        )
        named["layers.0.attn_norm"] = np.ones_like(last_norm)  # which the first layer skips
        norms = [stacked("attn_norm"), stacked("mlp_norm")]
        kernels = [*np.split(stacked("attn.Wqkv"), 3, axis=-1), stacked("attn.Wo")]
        kernels += [*np.split(stacked("mlp.Wi"), 2, axis=-1), stacked("mlp.Wo")]
    names = ("query", "key", "value", "mix", "gate", "widen", "narrow")
    stack = {name: {"kernel": kernel} for name, kernel in zip(names, kernels, strict=True)}
    stack |= {"attention_norm": {"scale": norms[0]}, "feed_forward_norm": {"scale": norms[1]}}
    params = {"embeddings": embeddings, "layers": {"stack": stack}, "norm": {"scale": last_norm}}
    return jax.tree.map(lambda tensor: np.ascontiguousarray(tensor, np.float32), params)
