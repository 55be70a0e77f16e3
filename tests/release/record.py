"""Records what a release does, for test_release.py to hold later versions to.

Run it with the release's own code, from a checkout of that commit:

    PYTHONPATH=. python /path/to/tests/release/record.py /path/to/tests/release/COMMIT.zip

The archive holds tiny runs of synthetic papers, a cache and a folder of prepared data, and
expected.json. For a new release, add runs with its new settings to `RUNS`.
"""

import dataclasses
import importlib
import inspect
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

FEW = {"data.options.papers": 48}
WORDS = FEW | {"model.embedding_size": 4, "model.hidden_size": 4, "data.max_characters": 300}
PAGES = {"data.options.papers": 12, "data.size": 48, "model.width": 2, "batch_size": 4}
BERT = {"model.encoder": "bert", "model.hidden_size": 4, "data.chunk_tokens": 64}
TABLE = {"data.path": "papers.jsonl", "data.cohort": "year", "data.columns.title": "Heading"}
TABLE_WORDS = TABLE | {"model.embedding_size": 4, "model.hidden_size": 4, "data.glove": "none"}
TABLE_WORDS |= {"data.max_characters": 300, "epochs": 1}
BY_PAGE = {"model.by_page": True, "model.fresh_statistics": True, "model.frozen_stages": 1}
RUNS = {
    "tfidf": ("tfidf", FEW),
    "style": ("tfidf", FEW | {"task": "citations", "model.style": True}),
    "awe": ("awe", WORDS | {"epochs": 1, "task": "citations"}),
    "bilstm": ("bilstm", WORDS | {"epochs": 1}),
    "han_st": ("han_st", WORDS | {"epochs": 2, "average_decay": 0.9}),
    "resnet18": ("resnet18", PAGES | {"epochs": 1}),
    "encoder": ("encoder", FEW | BERT | {"epochs": 1, "model.unfrozen_layers": 1}),
    "joint": ("joint", WORDS | PAGES | {"epochs": 1, "model.text": "awe"}),
    "progan": (
        "progan",
        {"data.options.papers": 12, "data.size": 8, "images": 24}
        | {"model.max_channels": 4, "model.latent_size": 8},
    ),
    "cyclegan": ("cyclegan", PAGES | {"epochs": 1, "model.blocks": 1}),
    # The archive of 1be9370 ends here.
    "ngram": ("ngram:accept", TABLE | {"also": "rating", "data.clean": True}),
    "rating": ("tfidf:rating", TABLE),
    "folds": ("tfidf:accept", TABLE | {"folds": 3}),
    "table": ("han_st:accept", TABLE_WORDS | {"data.tags": 2, "yearly_weight": 0.5}),
    "structure": ("structure", {"data.options.papers": 24}),
    "by_page": ("resnet18", PAGES | BY_PAGE | {"epochs": 1, "data.height": 32}),
    "custom": ("word_cnn.py", WORDS | {"epochs": 1, "model.filters": 4}),
}
UNFINISHED, PREPARED = "han_st", "table"
VARIANTS = ("", "accept", "citations", "rating", "s2orc", "cvpg", "openreview")
VARIANTS += ("peerread_ai", "peerread_cl", "peerread_lg", "peerread_iclr")


def probes(folder, run=""):
    """Pages come as a ready sheet, which does not depend on the machine's fonts."""
    from gestalt_jax.data import synthetic

    pdfs = [f"{index}.pdf" if run == "structure" else "sheet.png" for index in range(3)]
    return [
        dataclasses.replace(synthetic.paper(9, index), pdf=str(folder / pdf))
        for index, pdf in enumerate(pdfs)
    ]


def write_inputs(folder):
    import numpy as np
    from PIL import Image

    from gestalt_jax.data import synthetic, synthetic_pdf
    from tests import berts, helpers

    (folder / "bert").mkdir()
    berts.write(folder / "bert")
    blocks = np.random.default_rng(0).integers(256, size=(11, 17, 3), dtype=np.uint8)
    Image.fromarray(blocks.repeat(40, 0).repeat(40, 1)).save(folder / "sheet.png")
    for paper in probes(folder, "structure"):
        synthetic_pdf.write(paper, "layout", Path(paper.pdf))
    helpers.write_examples("extending.md", folder)
    rows = helpers.sample_rows()
    for index, row in enumerate(rows):
        year = 2020 + index // 30
        rating = synthetic.rating(synthetic.paper(1, index)) + year % 2
        row.update(Heading=row.pop("title"), year=year, rating=rating, body=row["body"][:200])
    helpers.write_jsonl(folder / "papers.jsonl", rows)


def parameters(thing):
    try:
        return list(inspect.signature(thing).parameters)
    except (TypeError, ValueError):
        return None


def interface():
    """Every public name that a module defines, with its parameters and its methods' parameters."""
    import ast

    found = {}
    for path in sorted(Path("gestalt_jax").rglob("*.py")):
        name = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
        module, defined = importlib.import_module(name), []
        for node in ast.parse(path.read_text()).body:
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            defined += [getattr(node, "name", "_")]
            names = (n for t in targets if t for n in ast.walk(t) if isinstance(n, ast.Name))
            defined += [n.id for n in names if isinstance(n.ctx, ast.Store)]
            if isinstance(node, ast.ImportFrom):  # "import x as x" marks a name as public
                defined += [each.name for each in node.names if each.name == each.asname]
        found[name] = {}
        for each in (each for each in defined if not each.startswith("_")):
            thing = getattr(module, each)
            ours = getattr(thing, "__module__", "") == name
            found[name][each] = parameters(thing) if ours else None
            for member, value in vars(thing).items() if ours and inspect.isclass(thing) else ():
                if inspect.isroutine(value) and (member == "__call__" or member[0] != "_"):
                    found[name][f"{each}.{member}"] = parameters(getattr(thing, member))
                elif member[0] != "_":
                    found[name][f"{each}.{member}"] = None
    return found


def configs():
    from gestalt_jax import config
    from gestalt_jax.errors import UserError

    found = {}
    for spec in (f"{path.stem}:{v}" for path in Path("configs").glob("*.py") for v in VARIANTS):
        try:
            found[spec] = config.flatten(config.as_dict(config.load(spec)))
        except UserError:
            continue
    return found


def train_runs(folder):
    import gestalt_jax
    from gestalt_jax import config
    from gestalt_jax.commands.blend import blend
    from gestalt_jax.commands.train import train
    from gestalt_jax.training import checkpoints

    for name, (spec, overrides) in RUNS.items():
        train(config.load(spec, overrides), folder / name)
    blend([folder / "tfidf", folder / "han_st"], folder / "blend")
    gestalt_jax.prepare(config.load(*RUNS[PREPARED]), "prepared")

    def save_and_stop(*arguments, save=checkpoints.save_latest):
        save(*arguments)
        if arguments[1] == 3:  # within the second epoch
            raise KeyboardInterrupt

    checkpoints.save_latest = save_and_stop
    spec, overrides = RUNS[UNFINISHED]
    try:
        train(config.load(spec, overrides | {"checkpoint_steps": 1}), folder / "unfinished")
    except KeyboardInterrupt:
        return
    raise AssertionError("the run that should have stopped has finished")


def record(archive):
    import numpy as np
    from gestalt_jax.pipelines import cyclegan, inputs, progan
    from gestalt_jax.scoring import Scorer

    from gestalt_jax import config, runs
    from gestalt_jax.data import cache
    from gestalt_jax.training import checkpoints

    expected = {"interface": interface(), "configs": configs()}
    os.chdir(os.environ["GESTALT_CACHE"] + "/..")  # so that no run records a path of this machine
    here = Path()
    write_inputs(here)
    train_runs(Path("runs"))

    expected["readers"] = {
        name: repr(inputs.reader(config.load(*settings))) for name, settings in RUNS.items()
    }
    expected["identities"] = {
        spec: cache.digest(runs.identity(config.load(spec))) for spec in expected["configs"]
    }
    expected["scores"] = {
        name: [
            dataclasses.asdict(dataclasses.replace(row, cells={}))
            for row in Scorer(f"runs/{name}").score(*probes(here, name))
        ]
        for name in [*RUNS, "blend"]
        if not name.endswith("gan")
    }
    generator, latents = runs.open_run("runs/progan"), np.linspace(-1, 1, 16).reshape(2, 8)
    weights = checkpoints.restore_best(generator.path)
    np.savez_compressed(
        "pictures.npz",
        drawn=progan.draw(generator.config, weights, latents),
        change=cyclegan.suggest(runs.open_run("runs/cyclegan"), probes(here)[0]).change,
    )
    Path("expected.json").write_text(json.dumps(expected, indent=1))

    unneeded = [Path("bert"), Path("cache/sample-pdfs"), *here.glob("runs/**/plots")]
    unneeded += [*here.glob("runs/*/tensorboard"), Path("cache/trusted")]
    unneeded += [p for p in here.glob("runs/*/checkpoints/latest") if "unfinished" not in p.parts]
    # Entries made from files are keyed by the files' times, so no other machine could use them.
    unneeded += [Path("cache/papers/table")]
    unneeded += [p.parent.parent for p in here.glob("cache/examples/*/train/structure")]
    unneeded += [p.parent.parent for p in here.glob("cache/examples/*/train/sheet")]
    unneeded += [p.parent.parent for p in here.glob("cache/examples/*/train/states")]
    for summary in here.glob("cache/papers/sample/*/corpus.json"):
        unneeded += [summary.parent] if json.loads(summary.read_text())["pdfs"] else []
    for path in unneeded:
        shutil.rmtree(path)
    examples = [path for path in here.glob("*.py") if path.name != "word_cnn.py"]
    for path in [*here.glob("runs/*/example.pdf"), *here.rglob("*.lock"), *examples]:
        path.unlink()
    shutil.make_archive(str(archive.with_suffix("")), "zip")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GESTALT_CACHE"] = f"{scratch}/cache"
        os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
        Path(scratch, "cache").mkdir()
        record(Path(sys.argv[1]).resolve())
