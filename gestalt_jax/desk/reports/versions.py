"""What changed between two versions of a paper."""

import dataclasses
import difflib
import re
from collections.abc import Sequence

from gestalt_jax.desk.checks.findings import Finding
from gestalt_jax.desk.checks.paper import Inspection
from gestalt_jax.desk.scoring import Score, Scorer
from gestalt_jax.paper import Paper
from gestalt_jax.reading import markup
from gestalt_jax.reading.measures import MEASURES, shown
from gestalt_jax.reading.result import Reading


@dataclasses.dataclass(frozen=True)
class Changes:
    title: list[tuple[str, str]]  # pieces that are "same", "removed" or "added"; none if unchanged
    abstract: list[tuple[str, str]]
    structure: list[str]
    body_words: tuple[int, int]
    doubts: tuple[str, ...]  # about the reading of the older version
    fixed: Sequence[Finding] = ()
    new: Sequence[Finding] = ()


def changes(older: Reading, newer: Reading) -> Changes:
    structure = []
    if older.structure and newer.structure:
        for name, label in MEASURES.items():
            if None in (older.structure[name], newer.structure[name]):
                continue  # as between two formats
            before, after = (shown(name, each[name]) for each in (older.structure, newer.structure))
            structure += [f"{label}: from {before} to {after}"] * (before != after)
    return Changes(
        _differences(older.paper.title, newer.paper.title),
        _differences(older.paper.abstract, newer.paper.abstract),
        structure,
        (len(older.paper.body.split()), len(newer.paper.body.split())),
        (*older.unread, *older.doubts),
    )


def change_of_score(scorer: Scorer, older: Paper | Reading, newer: Score) -> str:
    (before,) = scorer.score_found([Reading(older) if isinstance(older, Paper) else older])
    if before.score is None or newer.score is None:
        return f"The older version could not be scored: {before.error}."
    task, validation = scorer.run.task, scorer.validation
    first, second = (task.wording(validation, score) for score in (before.raw, newer.raw))
    return (
        f"From {first.figure} to {second.figure} {second.unit} (percentile {before.percentile:.0f} "
        f"to {newer.percentile:.0f}). That is a change in resemblance, not a verdict on the edit."
    )


def with_findings(found: Changes, older: Inspection, newer: Inspection) -> Changes:
    """Text moves between versions, so findings are matched by what they say and not by place."""
    fixed, new = list(older.findings), list(newer.findings)
    for key in (lambda f: (f.check, f.quote), lambda f: (f.check, re.sub(r"\d+", "", f.message))):
        for finding in list(new):
            same = next((each for each in fixed if key(each) == key(finding)), None)
            if same and (same.quote == finding.quote or _is_alike(same, finding)):
                fixed.remove(same)
                new.remove(finding)
    return dataclasses.replace(found, fixed=fixed, new=new)


def _is_alike(first: Finding, second: Finding) -> bool:
    is_about_all = first.check in ("page_limit", "required_section", "template")
    return is_about_all or difflib.SequenceMatcher(None, first.quote, second.quote).ratio() > 0.9


def _differences(older: str, newer: str) -> list[tuple[str, str]]:
    before, after = markup.plain(older).split(), markup.plain(newer).split()
    pieces = []
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(
        None, before, after, False
    ).get_opcodes():
        pieces.append(("same" if kind == "equal" else "removed", " ".join(before[start:end])))
        pieces += [("added", " ".join(after[new_start:new_end]))] * (kind != "equal")
    return [piece for piece in pieces if piece[1]] if before != after else []
