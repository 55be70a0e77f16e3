"""An encoder's tokenizer, from tokenizer.json or from the files that older repositories have."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from gestalt_jax.errors import UserError

_WORD_PIECES = ("tokenizer.json", "vocab.txt")
# By model type, in order of preference. vocab.json goes with merges.txt.
FILES = {
    "bert": _WORD_PIECES,
    "distilbert": _WORD_PIECES,
    "mpnet": _WORD_PIECES,
    "roberta": ("tokenizer.json", "vocab.json"),
    "xlm-roberta": ("tokenizer.json",),
}


def read(paths: Sequence[Path], model_type: str) -> Any:
    """A tokenizer that neither pads nor truncates."""
    path = paths[0]
    try:
        if path.name == "vocab.txt":
            tokenizer = _word_pieces(path, model_type)
        elif path.name == "vocab.json":
            tokenizer = _byte_pairs(*paths)
        else:
            tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing more specific
        raise UserError(f"{path} is not a tokenizer ({error})") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def unknown_share(tokenizer: Any, text: str) -> float:
    """Pieces spell nearly anything, so a word that needs three or more counts as unknown too."""
    encoded = tokenizer.encode(text, add_special_tokens=False)
    unknown_ids = {tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}
    unknown = np.array([token in unknown_ids for token in encoded.ids])
    if not len(unknown):
        return 0.0
    if isinstance(tokenizer.model, tokenizers.models.Unigram):
        # A multilingual model's "word" is all that lies between spaces: in Chinese, a sentence.
        return float(unknown.mean())
    words = encoded.word_ids
    return float(np.mean((np.bincount(words) >= 3) | (np.bincount(words, unknown) > 0)))


def _word_pieces(path: Path, model_type: str) -> Any:
    # Some cased models are not marked as such, but their vocabulary has the word "The".
    lowercase = "The" not in path.read_text(encoding="utf-8").split()
    # MPNet's vocabulary has [CLS] and [SEP] too, but it was not trained with them.
    first, last = ("<s>", "</s>") if model_type == "mpnet" else ("[CLS]", "[SEP]")
    built = tokenizers.BertWordPieceTokenizer(
        str(path), cls_token=first, sep_token=last, lowercase=lowercase
    )
    return tokenizers.Tokenizer.from_str(built.to_str())


def _byte_pairs(vocabulary: Path, merges: Path) -> Any:
    built = tokenizers.ByteLevelBPETokenizer(str(vocabulary), str(merges))
    tokenizer = tokenizers.Tokenizer.from_str(built.to_str())
    first, last = ((token, built.get_vocab()[token]) for token in ("<s>", "</s>"))
    tokenizer.post_processor = tokenizers.processors.RobertaProcessing(
        last, first, add_prefix_space=False
    )
    return tokenizer
