"""Records what a release does, for test_release.py to hold later versions to.

Run it in a checkout of the release:

    python -m tests.release.record tests/release/COMMIT.zip [RUN...]

It trains the named runs of `RUNS`, or all, and always those of `ESSENTIAL`. Add a run for each
setting that the release brings. The archive then holds all that the tests need to know:

    runs/, prepared/   tiny runs of synthetic papers, one of them unfinished, and prepared data
    commands.json      the config and overrides that made each
    probes.json        three papers
    expected.json      their scores by each run, and the keys of every shipped config
    drawn.npz          what the two GANs draw
"""

import contextlib
import dataclasses
import json
import os
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from flax.traverse_util import flatten_dict
from orbax.checkpoint import CheckpointManager
from PIL import Image

import gestalt_jax
from tests import berts, helpers

FEW = {"data.options.papers": 48}
SMALL = {"model.embedding_size": 4, "model.hidden_size": 4, "data.max_characters": 300, "epochs": 1}
PAGES = {"data.options.papers": 12, "data.size": 48, "model.width": 2, "batch_size": 4, "epochs": 1}
BY_PAGE = {"model.by_page": True, "model.fresh_statistics": True, "model.frozen_stages": 1}
BERT = {"model.encoder": "bert", "model.hidden_size": 4, "data.chunk_tokens": 64, "epochs": 1}
TABLE = {"data.path": "papers.jsonl", "data.cohort": "year", "data.columns.title": "Heading"}
# At this rate a few steps move the scores by far more than the tests' tolerance.
TABLE_WORDS = TABLE | SMALL | {"data.glove": "none", "learning_rate": 0.1}
CLASSES = {"data.columns.label": "decision"}
TWO_LABELS = {"also": "rating", "sampled_sentences": 3, "epochs": 2, "batch_size": 20}
RUNS = {
    "tfidf": ("tfidf", FEW),
    "style": ("tfidf", FEW | {"task": "citations", "model.style": True}),
    "folds": ("tfidf:rating", TABLE | {"folds": 3}),
    "ngram": ("ngram:accept", TABLE | {"also": "rating", "data.clean": True}),
    "ngram_classes": ("ngram:classes", TABLE | CLASSES),
    "hold_out": ("ngram:accept", TABLE | {"hold_out": "20??"}),
    "weights": ("tfidf:accept", TABLE | {"data.weight": "share"}),
    "whole": ("whole:accept", TABLE | {"also": "rating", "model.resamples": 2}),
    "structure": ("structure", {"data.options.papers": 24}),
    "awe": ("awe", FEW | SMALL | {"task": "citations"}),
    "bilstm": ("bilstm", FEW | SMALL),
    "two_labels": ("awe:accept", TABLE_WORDS | TWO_LABELS),
    "network_classes": ("awe:classes", TABLE_WORDS | CLASSES),
    "section_tags": ("han_st", FEW | SMALL | {"data.section_tags": True}),
    "encoder": ("encoder", FEW | BERT | {"model.unfrozen_layers": 1}),
    "finetune": ("finetune", FEW | BERT),
    "resnet18": ("resnet18", PAGES),
    "by_page": ("resnet18", PAGES | BY_PAGE | {"data.height": 32}),
    "joint": ("joint", SMALL | PAGES | {"model.text": "awe"}),
    "progan": (
        "progan",
        {"data.options.papers": 12, "data.size": 8, "images": 24}
        | {"model.max_channels": 4, "model.latent_size": 8},
    ),
    "cyclegan": ("cyclegan", PAGES | {"model.blocks": 1}),
    "custom": ("pooled_words.py", FEW | SMALL),
}
UNFINISHED, PREPARED, BLENDED = "two_labels", "network_classes", ("weights", "two_labels")
ESSENTIAL = (UNFINISHED, PREPARED, *BLENDED, "progan", "cyclegan")
STOPPED_AT = 3  # a step within the second epoch
VARIANTS = ("", "accept", "citations", "rating", "classes", "s2orc", "cvpg", "openreview")
VARIANTS += ("peerread_ai", "peerread_cl", "peerread_lg", "peerread_iclr")
# Trained once from a file, and once as a notebook's cell.
CUSTOM_MODEL = """\
import flax.linen as nn
import jax.numpy as jnp

import gestalt_jax
from gestalt_jax.models.attention import Attention


class PooledWords(nn.Module):
    vocabulary_size: int
    outputs: int

    @nn.compact
    def __call__(self, batch, train):
        words = nn.Embed(self.vocabulary_size, 4)(batch["tokens"])
        papers = len(words)
        owners = jnp.where(batch["token_mask"], jnp.arange(papers)[:, None], papers)
        features, _ = Attention()(words, owners, papers)
        return nn.Dense(self.outputs)(features)


def get_config():
    config = gestalt_jax.load_config("han")
    with config.unlocked():
        config.model.name = "custom"
        config.model.module = PooledWords
    return config
"""


def probes(run=""):
    """Pages come as a ready picture, which does not depend on the machine's fonts."""
    return [
        gestalt_jax.Paper(**fields, pdf=f"{index}.pdf" if run == "structure" else "sheet.png")
        for index, fields in enumerate(json.loads(Path("probes.json").read_text()))
    ]


def draw():
    """A few pixels of what the two GANs draw."""
    gestalt_jax.sample("runs/progan", "samples", count=2)
    gestalt_jax.enhance("runs/cyclegan", "sheet.png", "enhanced")
    pictures = {"samples": "samples/samples.png", "repainted": "enhanced/after.png"}
    return {name: np.asarray(Image.open(path))[::10, ::10] for name, path in pictures.items()}


def config_keys(spec):
    return sorted(flatten_dict(gestalt_jax.load_config(spec).to_dict(), sep="."))


def write_inputs():
    Path("bert").mkdir()
    berts.write(Path("bert"))
    Path("pooled_words.py").write_text(CUSTOM_MODEL)
    blocks = np.random.default_rng(0).integers(256, size=(11, 17, 3), dtype=np.uint8)
    Image.fromarray(blocks.repeat(40, 0).repeat(40, 1)).save("sheet.png")

    *rows, first, second, third = helpers.sample_rows(63)
    texts = ("id", "title", "abstract", "body")
    write_json("probes.json", [{key: row[key] for key in texts} for row in (first, second, third)])
    for index, row in enumerate(rows):
        row["Heading"], row["body"] = row.pop("title"), row["body"][:200]
        row["year"], row["share"] = 2020 + index // 20, 1 if row["accepted"] else 2.5
        row["rating"] = 4 + 2 * row["accepted"] + index % 7 / 4
        row["decision"] = ("poster", "oral")[index // 10 % 2] if row["accepted"] else "reject"
    helpers.write_jsonl(Path("papers.jsonl"), rows)


def write_json(name, value):
    Path(name).write_text(json.dumps(value, indent=1))


def train_unfinished():
    def close_and_stop(manager, close=CheckpointManager.close):
        close(manager)
        if Path(f"runs/unfinished/checkpoints/latest/{STOPPED_AT}").exists():
            raise KeyboardInterrupt

    spec, overrides = RUNS[UNFINISHED]
    config = gestalt_jax.load_config(spec, overrides | {"checkpoint_steps": 1})
    with (
        mock.patch.object(CheckpointManager, "close", close_and_stop),
        contextlib.suppress(KeyboardInterrupt),
    ):
        gestalt_jax.train(config, "runs/unfinished")
    assert not Path("runs/unfinished/results.json").exists(), "the run should have stopped"


def train_in_notebook():
    exec(compile(CUSTOM_MODEL, "<cell>", "exec"), notebook := {"__name__": "__main__"})
    config = notebook["get_config"]()
    config.update_from_flattened_dict(FEW | SMALL)
    gestalt_jax.train(config, "runs/notebook")


def remove_machine_paths():
    """Orbax notes where it wrote, and a pickle names source files for tracebacks."""
    for note in Path().rglob("commit_success.txt"):
        note.write_text("")
    (pickle,) = Path("runs/notebook/code").glob("*.pickle")
    for path in map(str.encode, (sysconfig.get_path("purelib"), str(helpers.ROOT))):
        pickle.write_bytes(pickle.read_bytes().replace(path, b"_" * len(path)))  # equally long


def remove_what_no_test_reads():
    here = Path()
    folders = [Path("bert"), Path("samples"), Path("enhanced")]
    folders += [*here.glob("runs/**/plots"), *here.glob("runs/**/tensorboard")]
    folders += [p for p in here.glob("runs/**/checkpoints/latest") if "unfinished" not in p.parts]
    for folder in folders:
        shutil.rmtree(folder)
    for path in [*here.glob("runs/*/example.pdf"), *here.rglob("*.lock")]:
        path.unlink()


def record(names):
    """Fills the current folder."""
    write_inputs()
    runs = {name: RUNS[name] for name in (*ESSENTIAL, *names)}
    write_json("commands.json", {"runs": runs, "unfinished": UNFINISHED, "prepared": PREPARED})
    for name, command in runs.items():
        gestalt_jax.train(gestalt_jax.load_config(*command), f"runs/{name}")
    gestalt_jax.blend([f"runs/{name}" for name in BLENDED], "runs/blend")
    gestalt_jax.prepare(gestalt_jax.load_config(*RUNS[PREPARED]), "prepared")
    train_in_notebook()
    train_unfinished()

    if "structure" in runs:
        drawn_for_training = sorted(Path(os.environ["GESTALT_CACHE"]).rglob("*.pdf"))
        for index in range(3):
            shutil.copyfile(drawn_for_training[index], f"{index}.pdf")
    expected = {"scores": {}, "configs": {}}
    for name in sorted({*runs, "blend", "notebook"} - {"progan", "cyclegan"}):
        rows = gestalt_jax.Scorer(f"runs/{name}").score(*probes(name))
        expected["scores"][name] = [dataclasses.asdict(row) for row in rows]
    for path in sorted(helpers.ROOT.glob("configs/*.py")):
        for spec in (f"{path.stem}:{variant}" for variant in VARIANTS):
            with contextlib.suppress(gestalt_jax.UserError):
                expected["configs"][spec] = config_keys(spec)
    write_json("expected.json", expected)
    np.savez_compressed("drawn.npz", **draw())
    remove_what_no_test_reads()
    remove_machine_paths()


def main(archive, *names):
    archive = Path(archive).resolve()
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as folder:
        os.environ["GESTALT_CACHE"] = cache
        with contextlib.chdir(folder):  # so that no run records a path of this machine
            record(names or RUNS)
        shutil.make_archive(str(archive.with_suffix("")), "zip", folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
