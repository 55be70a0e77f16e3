import json
import shutil

import flax
import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

from gestalt_jax import Paper, UserError
from gestalt_jax.data.batching import chunk_packing, packing
from gestalt_jax.data.builders import synthetic
from gestalt_jax.data.text import chunks, splitting
from gestalt_jax.pretrained import bert_checkpoint, torch_file
from gestalt_jax.pretrained.frozen_layers import EncodingReader
from tests.helpers import serve, start

TEXTS = ["A title.", "Über-fitting, 3.5% of the time: we show why.", "We prove it. " * 5, "x"]


@pytest.fixture
def copy(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "bert")


@pytest.mark.parametrize("source", ["random", "sentence-transformers/all-MiniLM-L6-v2"])
@pytest.mark.slow
def test_packed_texts_match_transformers_alone(source, tiny_bert):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    if source == "random":
        folder = str(tiny_bert)
    elif weights := huggingface_hub.try_to_load_from_cache(source, "model.safetensors"):
        folder = weights.removesuffix("model.safetensors")
    else:
        pytest.skip(f"{source} is not in the hub's cache")
    encoder, reference = (
        bert_checkpoint.load(folder),
        transformers.BertModel.from_pretrained(folder).eval(),
    )
    texts = transformers.BertTokenizer.from_pretrained(folder)(TEXTS)["input_ids"]
    assert [encoder.tokenizer.encode(each).ids for each in TEXTS] == texts
    encoded = EncodingReader(encoder, 0, 64, 1000).encode(texts * 9)  # more than one call's rows
    for tokens, (states, means) in zip(texts * 9, encoded, strict=True):
        with torch.no_grad():
            layers = reference(torch.tensor([tokens]), output_hidden_states=True).hidden_states
        np.testing.assert_allclose(states, layers[-1][0], 0, 1e-4)
        np.testing.assert_allclose(means, torch.cat(layers).mean(1), 0, 1e-4)


def test_older_checkpoints_hold_the_same_model(tiny_bert, copy):
    tensors = safetensors.numpy.load_file(copy / "model.safetensors")
    renamed = {
        f"bert.{name}".replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value
        for name, value in tensors.items()
    }
    safetensors.numpy.save_file(renamed, copy / "model.safetensors")
    assert bert_checkpoint.load(str(copy)).digest == bert_checkpoint.load(str(tiny_bert)).digest

    tree = {}
    for name, value in tensors.items():
        *module, kind = name.split(".")
        if kind == "weight":
            kind = "scale" if value.ndim == 1 else "embedding" if "_emb" in name else "kernel"
        tree[*module, kind] = value.T if kind == "kernel" else value
    (copy / "model.safetensors").unlink()
    packed = flax.serialization.msgpack_serialize(flax.traverse_util.unflatten_dict(tree))
    (copy / "flax_model.msgpack").write_bytes(packed)
    assert bert_checkpoint.load(str(copy)).digest == bert_checkpoint.load(str(tiny_bert)).digest


@pytest.mark.slow
def test_pytorchs_file_is_read_without_running_what_it_names(tiny_bert, copy):
    torch = pytest.importorskip("torch")
    tensors = safetensors.numpy.load_file(copy / "model.safetensors")
    (copy / "model.safetensors").unlink()
    strided = {name: torch.tensor(value.T.copy()).t() for name, value in tensors.items()}
    torch.save(strided, copy / "pytorch_model.bin")
    assert bert_checkpoint.load(str(copy)).digest == bert_checkpoint.load(str(tiny_bert)).digest

    class Trap:
        def __reduce__(self):
            return open, (str(copy / "opened"), "w")

    torch.save({"weight": Trap()}, copy / "other.bin")
    with pytest.raises(UserError, match="not plain weights"):
        torch_file.tensors(copy / "other.bin")
    assert not (copy / "opened").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "cause"), [("RepoNotFound", "no public model"), ("GatedRepo", "is gated")]
)
def test_a_missing_model_is_not_blamed_on_the_network(tmp_path, code, cause):
    with serve(lambda path: (401, "", {"X-Error-Code": code})) as site:
        command = ["--config=encoder", "--config.model.encoder=no/such", f"--workdir={tmp_path}"]
        printed = start(*command, HF_ENDPOINT=site, HF_HUB_OFFLINE="0").communicate(timeout=120)[0]
    assert cause in printed


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("config.json", {"model_type": "roberta"}, "model_type is 'roberta'"),
        ("config.json", {"intermediate_size": 64}, "not of the sizes"),
        ("config.json", {"num_hidden_layers": 3}, "does not hold a BERT's weights"),
        ("model.safetensors", "version https://git-lfs", "does not hold a BERT's weights"),
        ("model.safetensors", None, "not a folder with model.safetensors"),
        ("vocab.txt", "a\nb\n", "is not a tokenizer"),
    ],
)
def test_a_faulty_encoder_is_refused(copy, refusal, name, change, cause):
    path, run = copy / name, copy.with_name("run")
    if isinstance(change, dict):
        change = json.dumps(json.loads(path.read_text()) | change)
    path.write_text(change) if change else path.unlink()
    assert cause in refusal(
        "--config=encoder", f"--config.model.encoder={copy}", f"--workdir={run}"
    )
    assert not run.exists()


@pytest.mark.parametrize("size", [8, 32, 128])
def test_chunks_keep_every_token_within_its_role(tiny_bert, size):
    tokenizer = bert_checkpoint.load(str(tiny_bert)).tokenizer
    papers = [synthetic.paper(2, index) for index in range(10)]
    for paper in [*papers, Paper("odd", "x" * 90, "\u200b", "a,b," * 300)]:
        cut = list(chunks.chunks(paper, tokenizer, size, 5000))
        assert max(len(chunk.tokens) for chunk in cut) <= size
        for role in splitting.Role:
            whole = " ".join(part for own, part in splitting.paragraphs(paper, 5000) if own == role)
            kept = [token for chunk in cut if chunk.role == role for token in chunk.tokens[1:-1]]
            assert kept == tokenizer.encode(whole).ids[1:-1]


def test_a_chunk_ends_with_a_sentence_where_one_is_near(tiny_bert):
    paper = Paper("", abstract="A b c d e f. G h i j k l. M n.")
    cut = chunks.chunks(paper, bert_checkpoint.load(str(tiny_bert)).tokenizer, 12, 100)
    assert [chunk.text for chunk in cut] == ["A b c d e f.", "G h i j k l. M n."]


def test_placed_chunks_never_overlap_or_cross_a_row():
    rng = np.random.default_rng(0)
    for _ in range(50):
        sizes = rng.integers(3, 65, rng.integers(1, 80))
        starts, rows = chunk_packing.place(sizes, 64)
        places = np.repeat(starts, sizes) + packing.within(sizes)
        assert len(set(places)) == sizes.sum()
        assert places.max() < 64 * rows
        np.testing.assert_array_equal(starts // 64, (starts + sizes - 1) // 64)
