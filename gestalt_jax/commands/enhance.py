"""Shows how a CycleGAN would repaint a paper's pages."""

from pathlib import Path

import numpy as np
from PIL import Image

from gestalt_jax import files
from gestalt_jax.data.paper import Paper
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.pipelines import cyclegan
from gestalt_jax.pipelines.predictors import open_predictor
from gestalt_jax.reports import pictures
from gestalt_jax.runs import open_run


def enhance(run: Path, paper: Path, out: Path, classifier: Path | None = None) -> None:
    translator = open_run(run, "cyclegan")
    predictor = open_predictor(open_run(classifier, "resnet18")) if classifier else None
    subject = Paper(paper.stem, pdf=str(files.existing(paper, "the paper").absolute()))
    suggestion = cyclegan.suggest(translator, subject)
    if isinstance(suggestion, Unreadable):
        raise UserError(f"{paper}: {suggestion.reason}")
    before, after = suggestion.before, suggestion.after
    files.check_output(out / "before.png", [paper])
    files.check_output(out / "after.png", [paper])
    out.mkdir(parents=True, exist_ok=True)
    frames = [Image.fromarray(sheet) for sheet in (before, after)]
    frames[0].save(out / "before.png")
    frames[1].save(out / "after.png")
    pictures.animate(frames, 700, out / "flip.gif")
    added_ink = -suggestion.change.mean(axis=-1)
    faded = 255 - (255 - before) // 3
    changes = pictures.overlay(faded, added_ink, max(float(np.abs(added_ink).max()), 32))
    Image.fromarray(changes).save(out / "changes.png")
    print(f"Wrote before.png, after.png, flip.gif and changes.png in {out}")
    print("In changes.png, blue is ink added and orange is ink removed.")
    if predictor:
        (example,) = predictor.read([subject])
        if isinstance(example, Unreadable):
            raise UserError(f"{paper}: {example.reason}")
        repainted = example | {"sheet": suggestion.applied_to(example["sheet"])}
        print("Score before {:.3f}, after {:.3f}".format(*predictor.scores([example, repainted])))
    if translator.dataset["synthetic"]:
        print("This translator was trained on the SYNTHETIC sample.")
