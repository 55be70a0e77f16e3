"""The author's report: one HTML page that needs no other file and runs no script."""

import base64
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from gestalt_jax import families, files
from gestalt_jax.data import sources
from gestalt_jax.data.paper import Paper
from gestalt_jax.data.pdf import extraction
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.evaluation import metrics
from gestalt_jax.experiment.runs import Run, open_run
from gestalt_jax.reports import pictures
from gestalt_jax.scoring import Score, Scorer

_BINS = 24


def report(
    paper: str | Path, runs: Sequence[Run | str | Path], out: str | Path
) -> list[tuple[str, str]]:
    """Writes the page. Returns the name of each run that could not read the paper, and why."""
    paper, out = Path(paper).expanduser(), Path(out).expanduser()
    files.check_output(out, [paper])
    subject = _only_paper(paper)
    (extracted,) = extraction.with_text([subject])
    subject = extracted if isinstance(extracted, Paper) else subject
    verdicts: list[dict[str, Any]] = []
    suggestions: list[dict[str, Any]] = []
    failures = []
    for run in map(open_run, runs):
        is_translator = run.config.model.name == "cyclegan"
        found = _suggest(run, subject) if is_translator else _judge(run, subject)
        if isinstance(found, Unreadable):
            failures.append((run.name, found.reason))
        else:
            (suggestions if is_translator else verdicts).append(found)
    if not verdicts and not suggestions:
        raise UserError(f"{paper} cannot be scored: {failures[0][1]}")
    title = subject.title or subject.id
    files.write_text(out, page(title, paper.name, verdicts, suggestions, failures))
    return failures


def _only_paper(path: Path) -> Paper:
    found = [paper for _, paper in itertools.islice(sources.papers(path), 2)]
    if len(found) > 1:
        raise UserError(f"{path} holds several papers; a report takes one, and 'score' takes many")
    if isinstance(found[0], Unreadable):
        raise UserError(found[0].reason)
    return found[0]


def _judge(run: Run, paper: Paper) -> dict[str, Any] | Unreadable:
    scorer = Scorer(run)
    (example,) = scorer.predictor.read([paper])
    if isinstance(example, Unreadable):
        return example
    score = scorer.interpret(paper.id, float(scorer.predictor.scores([example])[0]), example)
    return verdict(run, score, scorer.predictor.evidence(paper, example))


def _suggest(run: Run, paper: Paper) -> dict[str, Any] | Unreadable:
    from gestalt_jax.generative import cyclegan  # it imports JAX

    found = cyclegan.suggest(run, paper)
    return found if isinstance(found, Unreadable) else suggestion(run, found.before, found.after)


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


def verdict(run: Run, score: Score, evidence: dict[str, Any]) -> dict[str, Any]:
    """Everything that the page says about one run."""
    assert score.score is not None
    task, validation = run.task, run.predictions("validation")
    heights, edges = np.histogram(validation.scores, _BINS)
    headline = task.headline
    baseline, intervals = run.results["baseline"]["test"], run.results["intervals"]["test"]
    return {
        **_identity(run),
        "title": families.create(run.config, run.path).title,
        "score": score,
        "prediction": task.wording(validation, score.score),
        "validation_size": len(validation.ids),
        "histogram": np.sqrt(heights / heights.max()).tolist(),
        "marker": float(np.interp(score.score, edges[[0, -1]], [0, 1])),
        "test_size": run.results["test"]["n"],
        "baseline_name": task.baseline_name,
        "quality": [
            (metrics.NAMES[name], run.results["test"][name], *intervals[name], baseline[name])
            for name in task.metrics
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
        "name": run.name,
        "dataset": run.dataset_title,
        "synthetic": run.dataset["synthetic"],
    }


def _sheet(evidence: dict[str, Any]) -> str | None:
    if "activation_map" not in evidence:
        return None
    sheet = np.asarray(pictures.proportioned(evidence["sheet"], 1360))
    return _embedded(pictures.overlay(sheet, evidence["activation_map"]))


def _passages(sentences: Sequence[dict[str, Any]]) -> list[tuple[str, list[dict[str, Any]]]]:
    """Sentences grouped by role, each shaded from 0 to 1 by its attention above the average."""
    shades = _above_even([sentence["weight"] for sentence in sentences])
    shaded = [
        {
            "role": sentence["role"],
            "shade": shade,
            # A word's shade is scaled by its sentence's.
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
