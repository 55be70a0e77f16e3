"""From a config to the examples that its model trains on."""

import collections
import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from ml_collections import ConfigDict

from gestalt_jax import cache, files, source_code
from gestalt_jax.data import example_cache, examples, fingerprints
from gestalt_jax.data.examples import Dataset, Examples, Preprocessor
from gestalt_jax.data.text.splitting import Role
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation.tasks import TASKS, Task, classification
from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.paper import SPLITS
from gestalt_jax.terminal import printable
from gestalt_jax.training import run_folder, settings, targets
from gestalt_jax.training.families import probe
from gestalt_jax.training.splits import LEARNT_FROM, held_out_by, within_cohorts

if TYPE_CHECKING:
    from gestalt_jax.data.corpus import Corpus

SYNTHETIC_NOTE = (
    "This is the SYNTHETIC sample: its figures say nothing about real papers. For real data name "
    "a variant, as in --config={name}:accept --config.data.path=papers.csv"
)


def open_corpus(config: ConfigDict, regroup: bool = True) -> "Corpus":
    from gestalt_jax.data import corpus  # training on prepared data must not import TFDS

    # These options are given only when needed, so that they change no other dataset's digest.
    options = config.data.options.to_dict()
    labels = sorted(task.column for task in targets.tasks(config))
    if "rating" in (*labels, settings.auxiliary_task(config)):
        options["ratings"] = True
    if config.data.cohort:
        options["cohort"] = config.data.cohort
    if config.data.weight:
        options["weight"] = config.data.weight
    if (config.data.builder, config.task) == ("sample", "classes"):
        options["classes"] = True
    if config.data.builder == "table":
        options |= {key: value for key, value in settings.table_layout(config).items() if value}
        if features := settings.features(config):
            options["keep"] = list(features)
        if labels != ["accepted"]:
            options["labels"] = labels
    return corpus.prepare(config.data.builder, config.data.path, options, regroup)


def prepare(
    config: ConfigDict, preprocessor: Preprocessor, begun: Mapping[str, Any] | None = None
) -> Dataset:
    """`begun` is the dataset's summary in a run that is resumed, which must get the same papers.

    So a paper that timed out then stays out, and an earlier release's split is not regrouped.
    """
    papers = open_corpus(config, regroup=not begun or "versions" in begun)
    left_out = {paper for ids in (begun or {}).get("left_out", {}).values() for paper in ids}
    stalled = {paper: paper in left_out for paper in (begun or {}).get("stalled", ())}
    for_tasks = functools.partial(_for_tasks, config, preprocessor, papers, stalled)
    tasks = [task_of(config, papers), *targets.tasks(config)[1:]]
    further = for_tasks(tasks)
    dataset, auxiliary = further.pop(tasks[0].column).with_further(further), None
    if second := settings.auxiliary_task(config):
        (auxiliary,) = for_tasks([TASKS[second]], dataset).values()
        dataset.summary["stalled"] += auxiliary.summary["stalled"]
    example = probe.example(preprocessor, example_cache.preprocessor_code(preprocessor, *tasks))
    return dataclasses.replace(
        dataset, auxiliary=auxiliary, keys=_fingerprints(papers), probe=example
    )


def task_of(config: ConfigDict, papers: "Corpus") -> Task:
    """The first target's, with the names of the training papers' classes if it needs them."""
    if config.task != "classes":
        return targets.tasks(config)[0]

    def build(folder: Path) -> None:
        files.write_json(folder / "names.json", classification.names_of(papers.papers("train")))

    folder = cache.entry(
        "classes", (papers.digest, source_code.digests([classification.__name__])), build
    )
    return classification.Classes(files.read_json(folder / "names.json"))


def _fingerprints(papers: "Corpus") -> dict[str, list[int]]:
    def build(folder: Path) -> None:
        keys = {p.id: fingerprints.of(p) for split in SPLITS for p in papers.papers(split)}
        files.write_json(folder / "keys.json", keys)

    key = (papers.digest, papers.state, source_code.digests([fingerprints.__name__]))
    return files.read_json(cache.entry("fingerprints", key, build) / "keys.json")


def _for_tasks(
    config: ConfigDict,
    preprocessor: Preprocessor,
    papers: "Corpus",
    stalled: Mapping[str, bool],
    tasks: Sequence[Task],
    first: Dataset | None = None,
) -> dict[str, Dataset]:
    """By column. They share one store, and the examples that `first` has are not made again.

    `stalled` has the papers that timed out when the run began, and whether that left them out.
    """
    exclude = config.data.get("exclude")  # only the encoder has the key
    other = _excluded(files.existing(exclude, "data.exclude")) if exclude else None
    stored = sorted(tasks, key=lambda task: task.column)  # so that any order finds the same cache
    folder = example_cache.folder_of(
        papers, preprocessor, stored, first.splits if first else None, stalled
    )
    lost = {paper for paper, is_left_out in stalled.items() if is_left_out}
    splits = {
        split: Examples(folder / split).without(lost, "it timed out before") for split in SPLITS
    }
    if other:
        shared = held_out_by(other, papers)
        for split in LEARNT_FROM:
            splits[split] = splits[split].without(shared, f"held out by {Path(exclude).name}")
    found = {}
    for task in tasks:
        own = {
            split: part.of_task(stored.index(task), task.column) if tasks[1:] else part
            for split, part in splits.items()
        }
        found[task.column] = _summarised(config, papers, folder, task, own)
    return found


def _summarised(
    config: ConfigDict, papers: "Corpus", folder: Path, task: Task, splits: dict[str, Examples]
) -> Dataset:
    """Checks one task's papers, and applies `data.cohort` to them."""
    for split, part in splits.items():
        if split == "train" or not settings.is_folded(config):
            check(split, part, task)
    cohorts = None
    if column := config.data.cohort:
        if not any(any(part.cohorts) for part in splits.values()):
            raise UserError(f"data.cohort is '{column}', but no paper has a value in that column")
        splits, cohorts = within_cohorts(splits, task)
    kept = [paper_id for part in splits.values() for paper_id in part.ids]
    summary = {
        "name": papers.builder.name,
        "column": task.column,
        "digest": cache.digest([papers.digest, files.read_json(folder / "pdfs.json"), kept]),
        "synthetic": papers.builder.is_synthetic,
        "sizes": {split: len(part) for split, part in splits.items()},
        "training_mean": task.mean_label(splits["train"].labels),
        "left_out": _reasons(*splits.values()),
        "stalled": sorted(example_cache.stalled(folder)),
        "versions": papers.versions,
        "notes": papers.notes + papers.builder.census(kept),
    }
    if not _is_english(splits["train"]):
        summary["notes"].append(
            "Warning: the text does not seem to be English. The models cut it into words and "
            "sentences by English rules, and may learn nothing from it."
        )
    if papers.latex:
        summary["latex"] = papers.latex
    if task.classes:
        summary["classes"] = list(task.classes)
    if cohorts:
        summary["cohorts"] = cohorts
    if config.data.weight:
        summary["is_weighted"] = True
    if "roles" in splits["train"][0]:
        last_roles = (example["roles"][-1] for part in splits.values() for example in part)
        summary["has_bodies"] = Role.BODY_TEXT in last_roles
    if "lengths" in splits["train"][0]:
        summary["words"] = _word_statistics(splits["train"])
    return Dataset(papers, splits, summary)


def describe(dataset: Dataset, folds: int = 0, hold_out: str = "") -> str:
    lines, used = [], set[str]()
    for each in dataset.of_each_target:
        sizes = ", ".join(f"{size:,} {split}" for split, size in each.summary["sizes"].items())
        label = f" with '{printable(each.summary['column'])}'" if dataset.further else ""
        lines.append(f"Papers{label}: {sizes}")
        used.update(paper for part in each.splits.values() for paper in part.ids)
    lines += dataset.summary["notes"]
    if names := dataset.summary.get("classes"):
        shares = zip(names, dataset.summary["training_mean"], strict=True)
        listed = ", ".join(f"{printable(name)} {share:.0%}" for name, share in shares)
        lines.append(f"Classes in training: {listed}")
    if folds:
        lines.append(f"These splits are pooled, and cut into {folds} folds.")
    if hold_out:
        lines.append(f"These splits are pooled, and each cohort '{hold_out}' is left out in turn.")
    if cohorts := dataset.summary.get("cohorts"):
        lines.append(f"Labels count within {len(cohorts['names'])} cohorts.")
        if "" in cohorts["names"]:
            lines[-1] += " The papers without a cohort form one of them."
        if "reference" in cohorts:
            lines[-1] += f" Labels and scores are on the scale of '{cohorts['reference']}'."
    for reason, ids in dataset.summary["left_out"].items():
        if not (ids := [paper for paper in ids if paper not in used]):  # by another target
            continue
        named = ", ".join(ids[:5]) + (", … (all are in run.json)" if len(ids) > 5 else "")
        lines.append(f"Left out {len(ids):,} ({reason}): {named}")
    return "\n".join([*lines, *dataset.summary.get("leaks", ())])


def _excluded(path: Path) -> "Corpus":
    """A plain table, or a run's corpus with that run's columns, encoding and cohorts."""
    from gestalt_jax.data import corpus

    if path.is_dir():
        run = run_folder.open_run(path)
        return open_corpus(run.config, regroup="versions" in run.dataset)
    return corpus.prepare("table", str(path), {})


def _is_english(training: Examples) -> bool:
    """True also where there is no text. A third of an English abstract is function words."""
    spread = range(0, len(training), max(1, len(training) // 200))
    texts = (examples.example_text(training[index])[:1000] for index in spread)
    words = [word for text in texts for word in re.findall(r"[^\W\d]+", text.lower())]
    return sum(len(word) > 1 and word in FUNCTION_WORDS for word in words) >= 0.04 * len(words)


def _word_statistics(training: Examples) -> dict[str, float]:
    """Words per paper within the cut-off, as in Table 4 of Structure-Tags."""
    words = np.array([example["lengths"].sum() for example in training])
    figures = (words.mean(), words.std(), np.median(words), words.min(), words.max())
    names = ("mean", "deviation", "median", "least", "most")
    return dict(zip(names, map(float, figures), strict=True))


def _reasons(*splits: Examples) -> dict[str, list[str]]:
    reasons = collections.defaultdict(list)
    for split in splits:
        for skipped in split.skipped:
            reasons[skipped.reason].append(skipped.id)
    return dict(reasons)


def check(split: str, part: Examples, task: Task) -> None:
    if not len(part):
        causes = "; ".join(f"{len(ids)} with {why}" for why, ids in _reasons(part).items())
        raise UserError(
            f"the {split} split has no usable paper ({causes}); "
            f"each needs '{task.column}' and the text or PDF that the model reads"
        )
    if len(np.unique(part.labels)) == 1:
        kind = "one class" if task.has_classes else f"one value of '{task.column}'"
        raise UserError(f"the {split} split has only {kind} among its {len(part)} papers")
