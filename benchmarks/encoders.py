"""Abstracts through a pretrained encoder, from text to vectors. Both sides get the same chunks."""

import functools
from typing import Any

import numpy as np
import tokenizers

from benchmarks.work import Inputs, Work
from gestalt_jax.paper import Paper

# With the share of the abstracts that makes a round of a few seconds on a CPU.
_MODELS = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", 1),
    "modernbert": ("answerdotai/ModernBERT-base", 1 / 4),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", 1 / 4),
}
_CHUNK_TOKENS, _CHARACTERS = 128, 20_000


def ours(inputs: Inputs) -> Work:
    from gestalt_jax.pretrained import chunks, encoders

    encoder, papers = encoders.load(_MODELS[inputs.encoder][0]), _papers(inputs)
    reader = chunks.RoundingEncodingPreprocessor(
        encoder, 0, _CHUNK_TOKENS, _CHARACTERS, inputs.precision
    )

    def check() -> np.ndarray:
        encoded = reader.encode(_chunks(papers, encoder.tokenizer))
        return _directions([states.mean(axis=0) for states, _ in encoded])

    return Work(check, lambda: reader(papers), len(papers))


def transformers(inputs: Inputs) -> Work:
    """In batches of like length, as sentence-transformers does it, with fused attention."""
    import torch
    from transformers import AutoModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    name, device = _MODELS[inputs.encoder][0], "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModel.from_pretrained(name, dtype=inputs.precision).to(device).eval()
    model.config.use_cache = False
    if inputs.compiled:
        model.compile(dynamic=True, options={"freezing": True})
    tokenizer, papers = tokenizers.Tokenizer.from_pretrained(name), _papers(inputs)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    pad = functools.partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)

    @torch.no_grad()
    def encode() -> np.ndarray:
        texts, means = _chunks(papers, tokenizer), []
        order = np.argsort(list(map(len, texts)))
        for members in np.array_split(order, max(1, len(order) // (8 if device == "cpu" else 64))):
            rows = [torch.tensor(texts[index]) for index in members]
            tokens, mask = pad(rows).to(device), pad(list(map(torch.ones_like, rows))).to(device)
            states = model(input_ids=tokens, attention_mask=mask).last_hidden_state.float()
            means.append((states * mask[..., None]).sum(1))
        return _directions(torch.cat(means).cpu().numpy()[np.argsort(order)])

    def flops() -> float:
        weights = sum(p.numel() for key, p in model.named_parameters() if "embed" not in key)
        return 2.0 * weights * sum(map(len, _chunks(papers, tokenizer)))

    return Work(encode, encode, len(papers), flops)


def _papers(inputs: Inputs) -> list[Paper]:
    count = int(len(inputs.abstracts) * (inputs.full_size or _MODELS[inputs.encoder][1]))
    return [Paper(str(index), abstract=text) for index, text in enumerate(inputs.abstracts[:count])]


def _chunks(papers: list[Paper], tokenizer: Any) -> list[list[int]]:
    from gestalt_jax.pretrained.chunks import chunks

    return [c.tokens for p in papers for c in chunks(p, tokenizer, _CHUNK_TOKENS, _CHARACTERS)]


def _directions(vectors: Any) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
