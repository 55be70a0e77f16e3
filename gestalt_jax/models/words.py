"""The three networks of Structure-Tags. HAN_ST is HAN with tags in its input.

Each takes the `tokens`, `sentence` and `paper` arrays that `data.batching.packing` describes.
"""

from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp

from gestalt_jax.models.layers import Array, Attention, Outputs, dense, head, segment_mean
from gestalt_jax.models.lstm import BiLSTM


class WordNetwork(nn.Module):
    vocabulary_size: int
    embedding_size: int
    hidden_size: int
    dropout: float
    outputs: int

    def embed(self, tokens: Array, train: bool) -> Array:
        xavier = nn.initializers.xavier_uniform()
        table = self.param("embedding", xavier, (self.vocabulary_size, self.embedding_size))
        return nn.Dropout(self.dropout, deterministic=not train)(jnp.take(table, tokens, axis=0))


class AverageEmbeddings(WordNetwork):
    """AWE: the mean of a paper's word vectors."""

    @nn.compact
    def __call__(self, batch: Mapping[str, Array], train: bool = False) -> Outputs:
        papers = batch["paper"].shape[1]
        owner = jnp.append(batch["paper"], papers)[batch["sentence"]]
        return head(segment_mean(self.embed(batch["tokens"], train), owner, papers), self.outputs)


class SentenceBiLSTM(WordNetwork):
    """Shen et al. (2019): a max-pooled BiLSTM over the mean word vector of each sentence."""

    @nn.compact
    def __call__(self, batch: Mapping[str, Array], train: bool = False) -> Outputs:
        paper = batch["paper"]
        sentences = segment_mean(self.embed(batch["tokens"], train), batch["sentence"], paper.size)
        states = BiLSTM(self.hidden_size, name="lstm")(sentences.reshape(*paper.shape, -1), paper)
        is_sentence = (paper < paper.shape[1])[..., None]
        features = jnp.where(is_sentence, states, -1).max(axis=0)  # no LSTM state is below -1
        for name in ("first", "second"):
            features = jax.nn.relu(dense(2 * self.hidden_size, name)(features))
        return head(features, self.outputs)


class HAN(WordNetwork):
    """Yang et al. (2016): a BiLSTM with attention over words, and another over sentences."""

    @nn.compact
    def __call__(self, batch: Mapping[str, Array], train: bool = False) -> Outputs:
        sentence, paper = batch["sentence"], batch["paper"]
        words = self.embed(batch["tokens"], train)
        states = BiLSTM(self.hidden_size, name="word_lstm")(words, sentence)
        sentences, word_weights = Attention(name="word_attention")(states, sentence, paper.size)
        sentences = sentences.reshape(*paper.shape, -1)
        states = BiLSTM(self.hidden_size, name="sentence_lstm")(sentences, paper)
        features, weights = Attention(name="sentence_attention")(states, paper, paper.shape[1])
        attention = {"word_attention": word_weights, "sentence_attention": weights}
        return head(features, self.outputs) | attention


NETWORKS: dict[str, type[WordNetwork]] = {
    "awe": AverageEmbeddings,
    "bilstm": SentenceBiLSTM,
    "han": HAN,
}
