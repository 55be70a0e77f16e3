"""Tells whether today's code still computes the model that a run trained.

A run stores weights, and not the package's code. So it also stores its score for one invented
paper. After an edit, or in a later release, it scores only if it gives that paper the same.
"""

from pathlib import Path

import numpy as np

from gestalt_jax import cache, files, source_code
from gestalt_jax.data.examples import Example, Preprocessor, array_text
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.training.families.base import Predictor
from gestalt_jax.training.run_folder import Run

_FILE = "probe.json"
# Stored runs hold their score for this text and this grid, so neither may ever change.
_TITLE = "Learning Robust Representations with Fewer Labels"
_ABSTRACT = (
    "We propose a simple, data-efficient method for training deep networks. It doesn't need "
    "labels (or any tuning), and we prove that it converges. Experiments on 12 tasks show that "
    "our model outperforms the state of the art by 3.5%. However, the results are preliminary."
)


def _paper() -> Paper:
    def draw(folder: Path) -> None:
        from PIL import Image

        rows, columns = np.indices((440, 680))
        Image.fromarray(np.uint8(255 - rows * columns // 400 % 128)).save(folder / "sheet.png")

    return Paper("probe", _TITLE, _ABSTRACT, pdf=str(cache.entry("probe", 1, draw) / "sheet.png"))


def example(preprocessor: Preprocessor, code: source_code.Digests) -> Example | None:
    """None for a model that measures a real document. Cached, since spaCy loads slowly."""

    def read(folder: Path) -> None:
        (found,) = preprocessor([_paper()])
        arrays = {} if isinstance(found, Unreadable) else found
        np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)

    key = (_ABSTRACT, preprocessor, code, source_code.reading_libraries())
    with np.load(cache.entry("probe", key, read) / "arrays.npz") as arrays:
        return dict(arrays) or None


def record(run: Run, predictor: Predictor, example: Example) -> None:
    score = predictor.scores([example])[0].tolist()
    files.write_json(run.path / _FILE, {"words": _words(example), "score": score})


def check(run: Run, predictor: Predictor) -> None:
    if not (run.path / _FILE).exists():
        return
    # A custom model may import what no run can keep, such as an installed package.
    own = "the code that it imports" if run.config.model.name == "custom" else ""
    if not (edited := source_code.edited(run.provenance) or own):
        return
    (example,) = predictor.read([_paper()])
    # An encoder's frozen layers may run in another precision than they did in training.
    tolerance = 0.02 if "frozen_precision" in run.config else 0.001
    with files.intact(run.path / _FILE):
        stored = files.read_json(run.path / _FILE)
        words, score = stored["words"], np.array(stored["score"], float)
    if (
        isinstance(example, Unreadable)
        or _words(example) != words
        or not np.allclose(predictor.scores([example])[0], score, tolerance, tolerance)
    ):
        raise UserError(
            f"{run.path} was trained before a change to {edited}, and its weights now give other "
            "scores; undo the change, or train the run again"
        )


def _words(example: Example) -> str:
    """As the tokeniser cut them. The score alone would miss the words that a model lacks."""
    return array_text(example["words"]) if "words" in example else ""
