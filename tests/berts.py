"""A BERT checkpoint as the hub stores one."""

import json
import re
import string

import numpy as np
import safetensors.numpy

from gestalt_jax.data.builders import synthetic

WIDTH, WIDE, LAYERS, POSITIONS = 32, 48, 2, 128


def write(folder):
    papers = [synthetic.paper(0, index) for index in range(200)]
    words = re.findall(r"\w+", " ".join(f"{p.title} {p.abstract} {p.body}" for p in papers).lower())
    letters = string.ascii_lowercase + string.digits
    pieces = {*words, *letters, *string.punctuation, *(f"##{letter}" for letter in letters)}
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(pieces)]
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    settings = {
        "model_type": "bert",
        "vocab_size": len(vocabulary),
        "hidden_size": WIDTH,
        "intermediate_size": WIDE,
        "num_attention_heads": 4,
        "num_hidden_layers": LAYERS,
        "max_position_embeddings": POSITIONS,
    }
    (folder / "config.json").write_text(json.dumps(settings))

    shapes = {
        "embeddings.word_embeddings": (len(vocabulary), WIDTH),
        "embeddings.position_embeddings": (POSITIONS, WIDTH),
        "embeddings.token_type_embeddings": (2, WIDTH),
        "embeddings.LayerNorm": (WIDTH,),
    }
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            shapes[f"{layer}.attention.{name}"] = (WIDTH, WIDTH)
        shapes[f"{layer}.intermediate.dense"] = (WIDE, WIDTH)
        shapes[f"{layer}.output.dense"] = (WIDTH, WIDE)
        for name in ("attention.output", "output"):
            shapes[f"{layer}.{name}.LayerNorm"] = (WIDTH,)
    rng, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        spread = 1 if "word" in name else 0.15
        tensors[f"{name}.weight"] = np.float32(rng.normal(len(shape) == 1, spread, shape))
        if not name.endswith("_embeddings"):
            tensors[f"{name}.bias"] = np.float32(rng.normal(0, 0.1, shape[0]))
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
