"""Looks for ways in which a config's dataset gives its labels away."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from scipy import stats

from gestalt_jax import workers
from gestalt_jax.data import corpus, features
from gestalt_jax.data.page_grids import GridPreprocessor
from gestalt_jax.data.text import cleaning, splitting
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.evaluation import cohorts, leakage
from gestalt_jax.evaluation.tasks import Task
from gestalt_jax.paper import SPLITS, Paper, stable_fraction
from gestalt_jax.reading import sources
from gestalt_jax.reading.pdf import pages
from gestalt_jax.terminal import bar, printable
from gestalt_jax.training import datasets, feature_audit, settings, targets
from gestalt_jax.training.config import resolve

MAX_LABELLED = 3000  # enough to see any leak that matters
_CHARACTERS = 20_000
_CLEAN = "leave data.clean on, as it is by default"
_AS_SUBMITTED = (
    "authors revise a paper once it is accepted, so keep to venues that show the versions as "
    "submitted, or do not read the figures as a prediction from a submission"
)
_BY_HAND = "if this records the outcome and not the work, remove it from the data"
_NO_FEATURE = "if it is not known when a paper is submitted, take it out of data.features"


@dataclasses.dataclass(frozen=True)
class Check:
    name: str
    suspect: bool
    summary: str
    examples: Sequence[str] = ()
    remedy: str = ""


@dataclasses.dataclass(frozen=True)
class Audit:
    checks: list[Check]
    checked: int  # the training and validation papers whose labels were looked at
    labelled: int  # all labelled papers, among which duplicates were sought
    unreadable: int  # PDFs that gave no text


def audit(config: ConfigDict | str) -> Audit:
    config = resolve(config)
    source = datasets.open_corpus(config)
    tasks = [datasets.task_of(config, source), *targets.tasks(config)[1:]]
    papers, openings, unreadable = _read(source, tasks)
    checks = [
        Check(f"the feature '{printable(name)}'", True, why, remedy=_NO_FEATURE)
        for name in settings.features(config)
        if (why := feature_audit.by_name(name))
    ]
    for task in tasks:
        suffix = f", for {printable(task.column)}" if tasks[1:] else ""
        own = _of_one_target(config, task, [p for p in papers if task.label(p) is not None])
        checks += [dataclasses.replace(check, name=check.name + suffix) for check in own]
    return Audit([*checks, _duplicates(openings)], len(papers), len(openings), unreadable)


def _of_one_target(config: ConfigDict, task: Task, papers: list[Paper]) -> list[Check]:
    # A model of pages has no settings for text, and its papers' text is audited as it stands.
    reads_text = "max_characters" in config.data
    cleaned = reads_text and config.data.clean
    limit = config.data.max_characters if reads_text else _CHARACTERS
    if cleaned:
        papers = list(map(cleaning.clean_paper, papers))
    values = np.array([task.label(paper) for paper in papers], float)
    if config.data.cohort and not task.has_classes:
        values = cohorts.standardised(values, cohorts.codes([paper.cohort for paper in papers]))
    groups, names = task.groups(values) if papers else np.zeros(0, int), task.group_names
    if np.bincount(groups, minlength=len(names)).min() < 5:
        raise UserError("an audit needs 5 training or validation papers of each class")
    contrasts = {"": (groups, names)}
    if len(names) > 2:
        contrasts = {
            f", {name} against the rest": ((groups == k).astype(int), (f"non-{name}", name))
            for k, name in enumerate(map(printable, names))
        }

    def for_each(find: Callable[..., Iterable[Check]], *options: Any) -> Iterator[Check]:
        for suffix, (labels, pair) in contrasts.items():
            for check in find(papers, labels, pair, *options):
                yield dataclasses.replace(check, name=check.name + suffix)

    columns = settings.features(config)
    cells = dict(zip(columns, zip(*features.of(papers, columns), strict=True), strict=True))
    checks = [
        *for_each(_wording, limit, cleaned),
        *for_each(_features, cells),
        *for_each(_versions),
    ]
    return checks + list(for_each(_pages, config) if "mask" in config.data else [])


def _read(
    source: corpus.Corpus, tasks: Sequence[Task]
) -> tuple[list[Paper], list[tuple[str, Paper]], int]:
    """The papers whose labels are checked, every paper's opening, and the PDFs without text."""
    share = MAX_LABELLED / (source.size("train") + source.size("validation"))
    checked, openings, unreadable = [], [], 0
    for split in SPLITS:
        labelled = (p for p in source.papers(split) if any(t.label(p) is not None for t in tasks))
        for block in workers.blocks(bar(labelled, f"Reading {split}")):
            for bare, paper in zip(block, sources.with_text(block), strict=True):
                if isinstance(paper, Unreadable):
                    paper, unreadable = bare, unreadable + 1
                openings.append((split, Paper(paper.id, paper.title, splitting.opening(paper))))
                if split != "test" and stable_fraction(f"audit {paper.id}") < share:
                    checked.append(paper)
    return checked, openings, unreadable


def _wording(
    papers: list[Paper], labels: np.ndarray, names: Sequence[str], limit: int, cleaned: bool
) -> Iterator[Check]:
    texts = [splitting.opening(paper, limit) for paper in papers]
    telltales = leakage.telltale_phrases(texts, labels)
    if not telltales:
        yield Check("phrases", False, "none is far more common in one class")
    for found in telltales:
        hits = found.papers[labels[found.papers] == found.label]
        quoted = ", ".join(f'"{phrase}"' for phrase in found.phrases[:8])
        own, others = np.sum(labels == found.label), np.sum(labels != found.label)
        misses = len(found.papers) - len(hits)
        summary = (
            f"{quoted}; the first is in {len(hits)} of {own} {names[found.label]} papers "
            f"({len(hits) / own:.0%}) and in {misses} of {others} others ({misses / others:.0%})"
        )
        shown = [f"{papers[i].id}: {_context(texts[i], found.phrases[0])}" for i in hits[:3]]
        left = [bool(_context(cleaning.clean(texts[i]), found.phrases[0])) for i in hits]
        yield Check("phrases", True, summary, shown, _CLEAN if np.mean(left) < 0.5 else _BY_HAND)
    if not cleaned:
        yield _notices(papers, texts, labels, names)
    lengths = [len(paper.title) + len(paper.abstract) + len(paper.body) for paper in papers]
    facts = [f"{length:,} characters" for length in lengths]
    yield _shortcut("length alone", np.array(lengths)[:, None], papers, labels, names, facts)


def _features(
    papers: list[Paper],
    labels: np.ndarray,
    names: Sequence[str],
    cells: Mapping[str, Sequence[str]],
) -> Iterator[Check]:
    for name, own in cells.items():
        suspect, summary = feature_audit.by_values(name, own, labels, names)
        yield Check(f"the values of '{printable(name)}'", suspect, summary, remedy=_NO_FEATURE)


def _notices(
    papers: list[Paper], texts: list[str], labels: np.ndarray, names: Sequence[str]
) -> Check:
    """Links and announcements take many forms, each of which may be too rare to stand out."""
    having = np.array([cleaning.clean(text) != text for text in texts])
    suspect, summary, commoner = _gap(having, labels, names)
    shown = [papers[index].id for index in np.flatnonzero(having & (labels == commoner))[:3]]
    return Check("links, releases and notices", suspect, summary, shown, _CLEAN)


def _versions(papers: list[Paper], labels: np.ndarray, names: Sequence[str]) -> Iterator[Check]:
    """Only of the papers whose source says which version their file is."""
    known = np.flatnonzero([bool(paper.version) for paper in papers])
    if not len(known):
        return
    ids, labels = np.array([papers[index].id for index in known]), labels[known]
    latest = np.array([papers[index].version != "submitted" for index in known])
    summary = f"{latest.sum():,} of {len(known):,} papers are not known to be as submitted"
    shown = ids[latest][:3].tolist()
    yield Check("latest versions", bool(latest.any()), summary, shown, _AS_SUBMITTED)
    if latest.any() and len(np.unique(labels)) == 2:
        # Any sure gap counts: an accepted paper's latest version is its camera-ready copy.
        suspect, summary, commoner = _gap(latest, labels, names, ratio=1.0)
        shown = ids[latest & (labels == commoner)][:3].tolist()
        yield Check("version by class", suspect, f"the latest {summary}", shown, _AS_SUBMITTED)


def _gap(
    having: np.ndarray, labels: np.ndarray, names: Sequence[str], ratio: float = 1.5
) -> tuple[bool, str, int]:
    """Whether one class surely has it over `ratio` times as often, the shares, and that class."""
    shares = [having[labels == label].mean() for label in (0, 1)]
    counts = stats.contingency.crosstab(labels, having, levels=([0, 1], [False, True])).count
    suspect = stats.fisher_exact(counts).pvalue < 0.001 and max(shares) > ratio * min(shares)
    summary = f"in {shares[1]:.0%} of {names[1]} papers and {shares[0]:.0%} of {names[0]} ones"
    if not suspect and max(shares) > 1.5 * min(shares):
        summary += ", a gap that these papers are too few to confirm"
    return bool(suspect), summary, int(np.argmax(shares))


def _context(passage: str, phrase: str) -> str:
    match = re.search(r"\b" + r"\b.{1,9}?\b".join(phrase.split()) + r"\b", passage, re.IGNORECASE)
    return f"…{passage[max(0, match.start() - 30) : match.end() + 50]}…" if match else ""


def _pages(
    papers: list[Paper], labels: np.ndarray, names: Sequence[str], config: ConfigDict
) -> Iterator[Check]:
    """Margins as the model sees them, that is, after the config's masks."""
    data = config.data
    preprocessor = GridPreprocessor(
        pages.WIDTH // 2, pages.HEIGHT, data.renderer, data.mask, data.min_pages
    )
    cell = pages.HEIGHT // pages.ROWS
    # Stop one row of pixels before each mask's edge, where resizing blurs in the page's text.
    rows = np.r_[1 : int(pages.HEAD * cell) - 1, math.ceil(pages.FOOT * cell) + 1 : cell - 1]
    margins, counts, kept = [], [], []
    for block in workers.blocks(bar(range(len(papers)), "Rendering")):
        for index, example in zip(block, preprocessor([papers[i] for i in block]), strict=True):
            if not isinstance(example, Unreadable):
                ink = 1 - example["sheet"].mean(axis=-1, dtype=np.float32) / 255
                margins.append(ink[np.r_[rows, rows + cell]].ravel())
                counts.append(example["pages"])
                kept.append(index)
    if np.bincount(labels[kept], minlength=2).min() < 5:
        raise UserError("an audit of pages needs 5 readable PDFs of each class")
    subset = ([papers[index] for index in kept], labels[kept], names)
    facts = [f"{margin.mean():.1%} of its margins are ink" for margin in margins]
    yield _shortcut(f"page margins alone (mask={data.mask})", np.array(margins), *subset, facts)
    yield _shortcut(
        "page count alone", np.array(counts), *subset, [f"{n} pages" for (n,) in counts]
    )


def _shortcut(
    name: str,
    features: np.ndarray,
    papers: list[Paper],
    labels: np.ndarray,
    names: Sequence[str],
    facts: list[str],
) -> Check:
    found = leakage.shortcut(features, labels)
    summary = "AUC {:.2f} (95% interval {:.2f} to {:.2f}; chance is 0.5)".format(
        found.auc, *found.interval
    )
    ranked = np.argsort(found.scores)
    plainest = [*ranked[labels[ranked] == 0][:2], *ranked[labels[ranked] == 1][-2:]]
    shown = [f"{papers[i].id} ({names[labels[i]]}): {facts[i]}" for i in plainest]
    return Check(name, found.suspect, summary, shown)


def _duplicates(openings: list[tuple[str, Paper]]) -> Check:
    splits, papers = zip(*openings, strict=True)
    pairs = leakage.near_duplicates([p.title for p in papers], [p.abstract for p in papers], splits)
    shown = [
        f"{papers[a].id} ({splits[a]}) and {papers[b].id} ({splits[b]}), "
        f"similarity {cosine:.2f}: {' '.join(papers[a].title.split())[:70]}"
        for a, b, cosine in pairs
    ]
    return Check(
        "near-duplicates across splits",
        bool(pairs),
        f"{len(pairs)} pairs",
        shown,
        "keep one paper of each pair, or put both in one split",
    )
