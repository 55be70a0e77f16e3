"""Records what a release does, for test_release.py to hold later versions to.

Run it with the release's own code, from a checkout of that commit:

    PYTHONPATH=. python /path/to/tests/release/record.py /path/to/tests/release/COMMIT.zip

The archive holds tiny runs of the synthetic sample, a cache of prepared data, and expected.json.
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
}
UNFINISHED = "han_st"
VARIANTS = ("", "accept", "citations", "s2orc", "cvpg")
VARIANTS += ("peerread_ai", "peerread_cl", "peerread_lg", "peerread_iclr")


def probes(folder):
    """Pages come as a ready sheet, which does not depend on the machine's fonts."""
    from gestalt_jax.data import synthetic

    sheet = str(folder / "sheet.png")
    return [dataclasses.replace(synthetic.paper(9, index), pdf=sheet) for index in range(3)]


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
            defined += [n.id for t in targets if t for n in ast.walk(t) if isinstance(n, ast.Name)]
        found[name] = {}
        for each in (each for each in defined if not each.startswith("_")):
            thing = getattr(module, each)
            ours = getattr(thing, "__module__", "") == name
            found[name][each] = parameters(thing) if ours else None
            for member, value in vars(thing).items() if ours and inspect.isclass(thing) else ():
                if inspect.isroutine(value) and (member == "__call__" or member[0] != "_"):
                    found[name][f"{each}.{member}"] = parameters(getattr(thing, member))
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
    from gestalt_jax import config
    from gestalt_jax.commands.blend import blend
    from gestalt_jax.commands.train import train
    from gestalt_jax.training import checkpoints

    for name, (spec, overrides) in RUNS.items():
        train(config.load(spec, overrides), folder / name)
    blend([folder / "tfidf", folder / "han_st"], folder / "blend")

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
    from PIL import Image

    from gestalt_jax import config, runs
    from gestalt_jax.scoring import Scorer
    from gestalt_jax.training import checkpoints
    from tests import berts

    expected = {"interface": interface(), "configs": configs()}
    os.chdir(os.environ["GESTALT_CACHE"] + "/..")  # so that no run records a path of this machine
    here = Path()
    Path("bert").mkdir()
    berts.write(Path("bert"))
    blocks = np.random.default_rng(0).integers(256, size=(11, 17, 3), dtype=np.uint8)
    Image.fromarray(blocks.repeat(40, 0).repeat(40, 1)).save("sheet.png")
    train_runs(Path("runs"))

    expected["readers"] = {
        name: repr(inputs.reader(config.load(*settings))) for name, settings in RUNS.items()
    }
    expected["scores"] = {
        name: [dataclasses.asdict(row) for row in Scorer(f"runs/{name}").score(*probes(here))]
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

    unneeded = [Path("bert"), Path("cache/sample-pdfs"), *here.glob("runs/*/plots")]
    unneeded += [*here.glob("runs/*/tensorboard")]
    unneeded += [p for p in here.glob("runs/*/checkpoints/latest") if "unfinished" not in p.parts]
    # Entries with PDFs are keyed by the files' times, so no other machine could use them.
    unneeded += [p.parent.parent for p in here.glob("cache/examples/*/train/sheet")]
    unneeded += [p.parent.parent for p in here.glob("cache/examples/*/train/states")]
    for summary in here.glob("cache/papers/*/*/corpus.json"):
        unneeded += [summary.parent] if json.loads(summary.read_text())["pdfs"] else []
    for path in unneeded:
        shutil.rmtree(path)
    for path in [*here.glob("runs/*/example.pdf"), *here.rglob("*.lock")]:
        path.unlink()
    shutil.make_archive(str(archive.with_suffix("")), "zip")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GESTALT_CACHE"] = f"{scratch}/cache"
        os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
        Path(scratch, "cache").mkdir()
        record(Path(sys.argv[1]).resolve())
