"""The author's report: one HTML page that needs no other file and runs no script."""

import base64
import io
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from PIL import Image

from gestalt_jax.evaluation import calibration, metrics
from gestalt_jax.reports import pictures
from gestalt_jax.runs import Run

if TYPE_CHECKING:
    from gestalt_jax.scoring import Score

_TITLES = {
    "tfidf": "Words and word pairs",
    "awe": "Average of its words",
    "bilstm": "Sequence of sentences",
    "han": "How it reads",
    "encoder": "How it reads, to a pretrained encoder",
    "joint": "How it reads and looks",
    "blend": "Several models together",
    "resnet18": "How it looks",
}
_BINS = 24


def page(
    title: str,
    filename: str,
    verdicts: Sequence[dict[str, Any]],
    suggestions: Sequence[dict[str, Any]],
    failures: Sequence[tuple[str, str]],
) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gestalt_jax.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        title=title,
        filename=filename,
        verdicts=verdicts,
        suggestions=suggestions,
        failures=failures,
    )


def verdict(run: Run, score: "Score", evidence: dict[str, Any]) -> dict[str, Any]:
    """Everything that the page says about one run."""
    assert score.score is not None
    task, validation = run.config.task, run.predictions("validation")
    heights, edges = np.histogram(validation.scores, _BINS)
    headline = metrics.HEADLINE[task]
    baseline, intervals = run.results["baseline"]["test"], run.results["intervals"]["test"]
    return {
        **_identity(run),
        "title": _TITLES[run.config.model.name],
        "score": score,
        "citations": calibration.citation_range(validation, score.score)
        if task != "accept"
        else None,
        "base_rate": float(validation.labels.mean()),
        "validation_size": len(validation.ids),
        "histogram": np.sqrt(heights / heights.max()).tolist(),
        "marker": float(np.interp(score.score, edges[[0, -1]], [0, 1])),
        "test_size": run.results["test"]["n"],
        "baseline_name": metrics.BASELINE_NAMES[task],
        "quality": [
            (metrics.NAMES[name], run.results["test"][name], *intervals[name], baseline[name])
            for name in metrics.METRICS[task]
        ],
        "no_better_than_chance": intervals[headline][0] <= max(baseline[headline], 0),
        "sheet": _sheet(evidence),
        "passages": _passages(evidence.get("sentences", [])),
        "raising": evidence.get("raising", []),
        "lowering": evidence.get("lowering", []),
    }


def suggestion(run: Run, before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    return {**_identity(run), "before": _embedded(before), "after": _embedded(after)}


def _identity(run: Run) -> dict[str, Any]:
    return {
        "name": run.config.name,
        "dataset": run.dataset_title,
        "synthetic": run.dataset["synthetic"],
    }


def _sheet(evidence: dict[str, Any]) -> str | None:
    if "activation_map" not in evidence:
        return None
    sheet = np.asarray(pictures.proportioned(evidence["sheet"], 1360))
    return _embedded(pictures.overlay(sheet, evidence["activation_map"]))


def _passages(sentences: Sequence[dict[str, Any]]) -> list[tuple[str, list[dict[str, Any]]]]:
    """Sentences by role. A shade is attention beyond an even share, on a scale up to 1."""
    shades = _above_even([sentence["weight"] for sentence in sentences])
    shaded = [
        {
            "role": sentence["role"],
            "shade": shade,
            # A word matters as far as its sentence does.
            "words": zip(
                sentence["words"],
                _above_even(sentence["word_weights"]) * (0.25 + 0.75 * shade),
                strict=True,
            ),
        }
        for sentence, shade in zip(sentences, shades, strict=True)
    ]
    return [(role, list(group)) for role, group in itertools.groupby(shaded, lambda s: s["role"])]


def _above_even(weights: Sequence[float]) -> np.ndarray:
    if not weights:
        return np.zeros(0)
    even = float(np.mean(weights))
    # The floor keeps a nearly even attention from looking decisive.
    return np.clip((np.array(weights) - even) / max(max(weights) - even, 0.5 * even, 1e-12), 0, 1)


def _embedded(pixels: np.ndarray) -> str:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()
