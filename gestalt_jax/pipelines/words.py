"""The word networks with their vocabulary, packing and GloVe."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np
from ml_collections import ConfigDict

from gestalt_jax import files
from gestalt_jax.config import parts
from gestalt_jax.data import batches, glove, text
from gestalt_jax.data.examples import Example
from gestalt_jax.data.packing import Layout
from gestalt_jax.data.vocabulary import Vocabulary
from gestalt_jax.models.words import NETWORKS
from gestalt_jax.training.parallel import Tree


def is_used(config: ConfigDict) -> bool:
    return parts(config)[0] in NETWORKS


def write_vocabulary(config: ConfigDict, training: Iterable[Example], run: Path) -> None:
    if not (run / "vocabulary.json").exists():
        vocabulary = Vocabulary.build(training, config.data.vocabulary_size, config.data.tags)
        files.write_json(run / "vocabulary.json", dataclasses.asdict(vocabulary))


def glove_file(config: ConfigDict) -> Path | None:
    if config.data.glove.lower() == "none":
        return None
    return glove.locate(config.data.glove, config.model.embedding_size)


class Words:
    def __init__(self, name: str, config: ConfigDict, run: Path) -> None:
        self.name, self.config = name, config
        self.vocabulary = Vocabulary(**files.read_json(run / "vocabulary.json"))

    def module(self, outputs: int, axis: str | None) -> nn.Module:
        model = self.config.model
        sizes = (len(self.vocabulary), model.embedding_size, model.hidden_size)
        return NETWORKS[self.name](*sizes, model.dropout, outputs)

    def collator(self, typical: Sequence[Example], size: int) -> batches.Collate:
        layout = Layout.fit([self.vocabulary.lengths(example) for example in typical], size)
        return functools.partial(batches.collate_words, self.vocabulary, layout)

    def pretrained(self, variables: Tree, typical: Sequence[Example]) -> Tree:
        if (path := glove_file(self.config)) is None:
            return variables
        table = np.array(variables["params"]["embedding"])
        vectors = glove.vectors(path, self.vocabulary.rows, table.shape[1])
        for row, vector in vectors.items():
            table[row] = vector
        print(f"GloVe has {len(vectors):,} of the {len(self.vocabulary.words):,} words.")
        return {**variables, "params": {**variables["params"], "embedding": table}}

    def evidence(
        self, example: Example, batch: dict[str, np.ndarray], outputs: Tree, variables: Tree
    ) -> dict[str, Any]:
        if "word_attention" not in outputs:
            return {}
        is_word = self.vocabulary.is_word(example)
        # A sentence lies down one lane, so a stable sort by sentence is reading order.
        order = np.argsort(batch["sentence"].ravel(), kind="stable")[: len(is_word)]
        word_weights = outputs["word_attention"].ravel()[order][is_word]
        words, ends = text.words(example), np.cumsum(example["lengths"])
        sentences = [
            {
                "role": text.Role(example["roles"][index]).name,
                "weight": float(outputs["sentence_attention"][index, 0]),
                "words": words[start:end],
                "word_weights": word_weights[start:end].tolist(),
            }
            for index, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
        ]
        return {"sentences": sentences}

    def unknown_share(self, example: Example) -> float:
        return float(np.mean([token not in self.vocabulary.rows for token in text.tokens(example)]))
