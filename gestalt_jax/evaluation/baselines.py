"""Whether a finished run has learnt anything, judged by its results.json.

A model beats its baseline only if its whole 95% interval lies above what a constant answer gets.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from gestalt_jax.evaluation import metrics
from gestalt_jax.evaluation.tasks import Task

NO_BETTER = "no better than its baseline"
_GAN_FIGURES = {"swd": "distance from real sheets", "cycle_error": "cycle error"}


class BaselineWarning(UserWarning):
    """A run has not beaten its baseline."""


def bars(task: Task, baseline: Mapping[str, float]) -> dict[str, float]:
    """The metrics that show whether a model has learnt, each with the figure that it must exceed.

    Where the labels' mean has moved since training, the baseline's R² is below 0, and a constant
    nearer the new mean would beat it. So the bar is that of the best constant.
    """
    return {name: max(baseline[name], 0.0) for name in (task.headline, *task.also_judged)}


def beats(task: Task, results: Mapping[str, Any], split: str = "test") -> bool:
    return not _miss(task, results, split)


def shortfalls(task: Task, results: Mapping[str, Any]) -> list[str]:
    """A warning for each test figure that does not beat a constant answer or an untrained GAN."""
    test = results["test"]
    if "baseline" not in results:
        return [
            f"Warning: this GAN has not learnt. Its {words} is {test[name]:.3g}, and an untrained "
            f"one's is {test[f'{name}_untrained']:.3g}. Try a lower learning_rate or another seed."
            for name, words in _GAN_FIGURES.items()
            if name in test and test[name] >= test[f"{name}_untrained"]
        ]
    if miss := _miss(task, results, "test"):
        return [f"Warning: this run is {NO_BETTER}. {miss}"]
    if said := length_warning(task, results, "test"):
        return [f"Warning: {said}."]
    baseline = results["baseline"]["test"]
    if task.is_decision and test["accuracy"] < baseline["accuracy"] - 0.01:
        return [
            f"Warning: it ranks papers better than chance, but its accuracy, {test['accuracy']:.3f}"
            f", is below the majority baseline's {baseline['accuracy']:.3f}."
        ]
    return []


def length_warning(task: Task, results: Mapping[str, Any], split: str) -> str:
    """If the label shows in the papers' length, and the model is not clearly ahead of that."""
    if not (length := results.get("length_alone", {}).get(split)):
        return ""
    name, (low, high) = task.headline, length["interval"]
    # Any guess beats the majority's macro-F1, and a blind one gets about one in so many classes.
    bar = 1 / len(task.classes) if task.classes else bars(task, results["baseline"][split])[name]
    if low <= bar or results[split][name] > high:
        return ""
    return (
        f"length alone does about as well, with a {split} {metrics.NAMES[name]} of "
        f"{length['value']:.3f} ({low:.3f} to {high:.3f})"
    )


def verdict(task: Task, results: Mapping[str, Any]) -> dict[str, Any]:
    """What results.json says beside the figures."""
    said = shortfalls(task, results)
    is_better = beats(task, results) if "baseline" in results else not said
    return {"beats_baseline": is_better, "warnings": said}


def warn(said: Sequence[str]) -> None:
    """Tells the program that called the caller."""
    for each in said:
        warnings.warn(each.removeprefix("Warning: "), BaselineWarning, stacklevel=3)


def _miss(task: Task, results: Mapping[str, Any], split: str) -> str:
    """The first figure that does not clear its bar, as a sentence, or ""."""
    plain, weighted = results["intervals"][split], results.get("weighted", {}).get(split, {})
    for name, bar in bars(task, results["baseline"][split]).items():
        figures = {split: {"value": results[split][name], "interval": plain[name]}}
        if name in weighted:  # a sample that is not representative may flatter the plain figure
            figures[f"weighted {split}"] = weighted[name]
        for kind, figure in figures.items():
            low, high = figure["interval"]
            if not min(low, figure["value"]) > bar:
                return (
                    f"Its {kind} {metrics.NAMES[name]} is {figure['value']:z.3f} ({low:z.3f} to "
                    f"{high:z.3f}), and a constant answer gets {bar:z.3f}."
                )
    return ""
