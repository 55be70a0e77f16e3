"""The three networks of Structure-Tags.

HAN_ST is HAN with the tags of `data/text/structure_tags.py` in its input. Each network takes a
batch that `data/packing.py` has packed:

    tokens    int32 [steps, lanes]    embedding rows; sentences lie end to end in each lane
    sentence  int32 [steps, lanes]    each token's sentence, as an index into `paper`, flattened
    paper     int32 [slots, papers]   each sentence's paper

and returns `features` [papers, ...] and `logits` [papers, outputs]. E is the embedding size, and H
the hidden size of one LSTM direction.
"""

from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp

from gestalt_jax.models.attention import Attention
from gestalt_jax.models.layers import Array, Outputs, dense, head, segment_mean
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
        paper_of_token = jnp.append(batch["paper"], papers)[batch["sentence"]]
        return head(
            segment_mean(self.embed(batch["tokens"], train), paper_of_token, papers), self.outputs
        )


class SentenceBiLSTM(WordNetwork):
    """Shen et al. (2019): a max-pooled BiLSTM over the mean word vector of each sentence."""

    @nn.compact
    def __call__(self, batch: Mapping[str, Array], train: bool = False) -> Outputs:
        paper, papers = batch["paper"], batch["paper"].shape[1]
        sentences = segment_mean(self.embed(batch["tokens"], train), batch["sentence"], paper.size)
        sentences = sentences.reshape(*paper.shape, -1)
        states = BiLSTM(self.hidden_size, name="lstm")(sentences, paper, papers)
        is_sentence = (paper < papers)[..., None]
        features = jnp.where(is_sentence, states, -1).max(axis=0)  # no LSTM state is below -1
        for name in ("first", "second"):
            features = jax.nn.relu(dense(2 * self.hidden_size, name)(features))
        return head(features, self.outputs)


class HAN(WordNetwork):
    """Yang et al. (2016): a BiLSTM with attention over words, and another over sentences."""

    @nn.compact
    def __call__(self, batch: Mapping[str, Array], train: bool = False) -> Outputs:
        sentence, paper, papers = batch["sentence"], batch["paper"], batch["paper"].shape[1]

        # Words [steps, lanes, E] to states [steps, lanes, 2H] to sentences [slots, papers, 2H].
        words = self.embed(batch["tokens"], train)
        states = BiLSTM(self.hidden_size, name="word_lstm")(words, sentence)
        sentences, word_weights = Attention(name="word_attention")(states, sentence, paper.size)
        sentences = sentences.reshape(*paper.shape, -1)

        # Sentences to states [slots, papers, 2H] to one vector for each paper [papers, 2H].
        states = BiLSTM(self.hidden_size, name="sentence_lstm")(sentences, paper, papers)
        features, weights = Attention(name="sentence_attention")(states, paper, papers)

        attention = {"word_attention": word_weights, "sentence_attention": weights}
        return head(features, self.outputs) | attention


NETWORKS: dict[str, type[WordNetwork]] = {
    "awe": AverageEmbeddings,
    "bilstm": SentenceBiLSTM,
    "han": HAN,
}
