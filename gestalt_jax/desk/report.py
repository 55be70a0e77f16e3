"""Gathers what the author's report says about one paper, and about its older version."""

import dataclasses
import difflib
import functools
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import files, outputs
from gestalt_jax.desk import attention, checking, marks, padding, ranges, report_page, templating
from gestalt_jax.desk.checks import Finding, venues
from gestalt_jax.desk.inspection import Inspection
from gestalt_jax.desk.marks import MarkedPage
from gestalt_jax.desk.score_jobs import usable_examples
from gestalt_jax.desk.scores import ABSTRACT, Score
from gestalt_jax.desk.scoring import Scorer
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import LEAST_WORDS, Paper
from gestalt_jax.reading import isolation, markup, sources
from gestalt_jax.reading.document import Doubt
from gestalt_jax.reading.result import Reading
from gestalt_jax.reading.structure import MEASURES, shown
from gestalt_jax.training.run_folder import Run, open_run

DEFAULT_RUN = "builtin:iclr"


@dataclasses.dataclass(frozen=True)
class Changes:
    title: list[tuple[str, str]]  # pieces that are "same", "removed" or "added"; none if unchanged
    abstract: list[tuple[str, str]]
    structure: list[str]
    body_words: tuple[int, int]
    doubts: list[str]  # about the reading of the older version
    fixed: list[Finding]
    new: list[Finding]


@dataclasses.dataclass(frozen=True)
class Review:
    reading: Reading
    verdicts: list[dict[str, Any]]  # one for each run that scored the paper
    failures: list[tuple[str, str]]  # each run that could not, and why
    structure: ranges.Comparison | None
    changes: Changes | None
    checked: Inspection
    strip: list[MarkedPage]
    attention: list[tuple[str, list[attention.Section]]]  # after the name of each network

    def summary(self) -> list[str]:
        """Four lines for a terminal: what was read, the prediction, structure and findings."""
        paper, pages = self.reading.paper, self.reading.pages
        read = f"“{textwrap.shorten(paper.title, 70)}”" if paper.title else "no title"
        words = len(paper.abstract.split())
        read += f", an abstract of {words} words" if paper.abstract else ", no abstract"
        read += f", {pages} pages." if pages else "."
        structure = "there is no main text to measure."
        if self.reading.structure:
            structure = "there are no papers of its venue to compare it with."
        faults = f"{self.checked.tally() or 'nothing found'}."
        if self.changes:
            faults += f" {len(self.changes.fixed):,} fixed and {len(self.changes.new):,} new."
        if unchecked := self.checked.unchecked():
            faults += f" Not checked: {'; '.join(unchecked)}."
        return [
            " ".join(["Read:", read, *self.reading.caveats]),
            " ".join(["Prediction:", *self._predicted()]),
            f"Structure: {self.structure.summary() if self.structure else structure}",
            f"To fix: {faults}",
        ]

    def _predicted(self) -> list[str]:
        said = []
        for verdict in self.verdicts:
            figures = ", ".join(
                f"{each.figure} {each.unit}" + f" ({each.interval})" * bool(each.interval)
                for each in verdict["predictions"]
            )
            name = verdict["name"] + ", trained on SYNTHETIC papers" * verdict["synthetic"]
            score = verdict["score"]
            name += f", from the {score.basis}" if score.basis else ""
            said.append(f"{figures}, percentile {score.percentile:.0f} ({name}).")
            said += filter(None, [score.model_warning, score.warning, verdict.get("change")])
        return said + [f"{name} could not read the paper: {why}." for name, why in self.failures]


def report(
    paper: str | Path | Paper,
    runs: Sequence[Run | str | Path] = (DEFAULT_RUN,),
    out: str | Path = "report.html",
    *,
    against: str | Path | Paper | None = None,
    title: str = "",
    abstract: str = "",
    venue: str | Path = "",
    max_pages: int | None = None,
) -> Review:
    """Writes the page. A `title` or an `abstract` takes the place of the one that is read."""
    opened = list(map(open_run, runs))
    output = outputs.claim(out, "report", (".html", ".htm", ""), also_read=(paper, against, venue))
    asked, as_read = venues.request(venue, max_pages), _read(paper)
    reading = _corrected(as_read, title, abstract)
    older = None if against is None else _read(against)

    shipped_attention = _begin_attention(opened, reading)
    verdicts, translations, failures = [], [], []
    for run in opened:
        is_translator = run.config.model.name == "cyclegan"
        found = _translate(run, reading.paper) if is_translator else _judge(run, reading, older)
        if isinstance(found, Unreadable):
            failures.append((run.name, found.reason))
        elif is_translator:
            translations.append(found)
        else:
            verdicts.append(found)
    name = "pasted text" if isinstance(paper, Paper) else files.located(paper).absolute().name
    if not verdicts and not translations:
        raise UserError(f"{name} cannot be scored: {failures[0][1] if failures else 'no run'}")

    checked = _checked(as_read, asked)
    structure = ranges.within_venue(reading.structure, checked.venue) if reading.structure else None
    changes = None
    if older:
        changes = _changes(older, reading, *_fixed_and_new(_checked(older, asked), checked))
    strip = marks.marked_pages(checked)
    paid = [(verdict["name"], verdict["sentences"]) for verdict in verdicts]
    try:
        paid.append((attention.SHIPPED_HAN, shipped_attention()))
    except isolation.Stopped as stopped:
        failures.append((attention.SHIPPED_HAN, f"the paper {stopped}"))
    attended = [(name, attention.by_section(own, reading)) for name, own in paid if own]
    review = Review(reading, verdicts, failures, structure, changes, checked, strip, attended)
    output.write_text(
        templating.filled("report.html", review=review, filename=name, translations=translations)
    )
    return review


def _begin_attention(runs: Sequence[Run], reading: Reading) -> Callable[[], attention.Sentences]:
    """The default model has no attention, so for a whole paper the shipped HAN adds its own."""
    names = {run.name for run in runs}
    if (
        DEFAULT_RUN not in names
        or attention.SHIPPED_HAN in names
        or not reading.has_words(LEAST_WORDS)
    ):
        return list
    return isolation.begin(functools.partial(attention.of_shipped_han, reading))


def _read(given: str | Path | Paper) -> Reading:
    first, *others = next(sources.unopened([given]))
    if others:
        raise UserError(f"{given} holds several papers; a report takes one, and 'score' takes many")
    if isinstance(first, Unreadable):
        raise UserError(first.reason)
    (found,) = sources.completed([first], every_pdf=True)
    # A scan has no text, but a model of pages can still score it.
    if isinstance(found, Unreadable):
        if not first.paper.pdf:
            raise UserError(found.reason)
        return Reading(
            first.paper, doubts=(Doubt(f"No text was read: {found.reason}."),), fault=found
        )
    return found


def _checked(reading: Reading, asked: venues.Request) -> Inspection:
    return next(checking.each_alone([reading], asked)).inspection


def _corrected(reading: Reading, title: str, abstract: str) -> Reading:
    parts: dict[str, Any] = {
        part: markup.plain(text)
        for part, text in (("title", title), ("abstract", abstract))
        if text.strip()
    }
    doubts = tuple(each for each in reading.doubts if each.about not in parts)
    return dataclasses.replace(
        reading, paper=dataclasses.replace(reading.paper, **parts), doubts=doubts
    )


def _judge(run: Run, reading: Reading, older: Reading | None) -> dict[str, Any] | Unreadable:
    scorer, said = Scorer(run), len(reading.doubts)
    versions = padding.as_scored(run, list(filter(None, [reading, older])))
    if isinstance(versions[0], Unreadable):
        return versions[0]
    reading = versions[0]
    # Two versions are compared by one model.
    bases = {scorer.basis(each) for each in versions if isinstance(each, Reading)}
    scorer = scorer.on(basis := ABSTRACT if len(bases) > 1 else bases.pop())
    predictor = scorer.predictor
    (example,) = usable_examples(predictor, [reading])
    if isinstance(example, Unreadable):
        return example
    own = Score(reading.id, predictor.scores([example]).tolist()[0], basis=basis)
    warnings = [*(each.text for each in reading.doubts[said:]), *predictor.warnings(example)]
    score = scorer.interpret(own, warning=" ".join(warnings))
    verdict = report_page.verdict(scorer.run, score, predictor.evidence(reading.paper, example))
    if older:
        former = Reading(_as_abstract(older.paper)) if basis == ABSTRACT else older
        verdict["change"] = _change_of_score(scorer, former, score)
    return verdict


def _as_abstract(paper: Paper) -> Paper:
    return Paper(paper.id, paper.title, paper.abstract, "" if paper.abstract else paper.body[:4000])


def _translate(run: Run, paper: Paper) -> dict[str, Any] | Unreadable:
    from gestalt_jax.training.families import cyclegan  # it imports JAX

    found = cyclegan.translate(run, paper)
    if isinstance(found, Unreadable):
        return found
    return report_page.translation(run, found.before, found.after)


def _changes(older: Reading, newer: Reading, fixed: list[Finding], new: list[Finding]) -> Changes:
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
        older.caveats,
        fixed,
        new,
    )


def _change_of_score(scorer: Scorer, older: Reading, newer: Score) -> str:
    (before,) = scorer.score_blocks([[older]])
    if before.score is None or newer.score is None:
        return f"The older version could not be scored: {before.error}."
    task, validation = scorer.run.task, scorer.validation
    first, second = (task.wording(validation, score) for score in (before.raw, newer.raw))
    return (
        f"From {first.figure} to {second.figure} {second.unit} (percentile {before.percentile:.0f} "
        f"to {newer.percentile:.0f}). That is a change in resemblance, not a verdict on the edit."
    )


def _fixed_and_new(older: Inspection, newer: Inspection) -> tuple[list[Finding], list[Finding]]:
    fixed, new = list(older.findings), []
    for finding in newer.findings:
        if same := next(filter(finding.is_like, fixed), None):
            fixed.remove(same)
        else:
            new.append(finding)
    return fixed, new


def _differences(older: str, newer: str) -> list[tuple[str, str]]:
    before, after = markup.plain(older).split(), markup.plain(newer).split()
    pieces = []
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(
        None, before, after, False
    ).get_opcodes():
        pieces.append(("same" if kind == "equal" else "removed", " ".join(before[start:end])))
        pieces += [("added", " ".join(after[new_start:new_end]))] * (kind != "equal")
    return [piece for piece in pieces if piece[1]] if before != after else []
