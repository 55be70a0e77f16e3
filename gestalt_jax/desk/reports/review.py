"""Gathers what the author's report says about one paper, and writes the page."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import outputs
from gestalt_jax.desk.checks import batch, venues
from gestalt_jax.desk.checks.paper import Inspection
from gestalt_jax.desk.reports import author, page_strip, ranges, versions
from gestalt_jax.desk.reports.contents import Review
from gestalt_jax.desk.scoring import ABSTRACT, Scorer
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import completion, markup, sources
from gestalt_jax.reading.result import Reading
from gestalt_jax.training.run_folder import Run, open_run

DEFAULT_RUNS = ("builtin:iclr",)


def report(
    paper: str | Path | Paper,
    runs: Sequence[Run | str | Path] = DEFAULT_RUNS,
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

    verdicts, suggestions, failures = [], [], []
    for run in opened:
        is_translator = run.config.model.name == "cyclegan"
        found = _suggest(run, reading.paper) if is_translator else _judge(run, reading, older)
        if isinstance(found, Unreadable):
            failures.append((run.name, found.reason))
        elif is_translator:
            suggestions.append(found)
        else:
            verdicts.append(found)
    name = "pasted text" if isinstance(paper, Paper) else Path(paper).absolute().name
    if not verdicts and not suggestions:
        raise UserError(f"{name} cannot be scored: {failures[0][1] if failures else 'no run'}")

    checked = _checked(as_read, asked)
    structure = ranges.within_venue(reading.structure, checked.venue) if reading.structure else None
    changes = versions.changes(older, reading) if older else None
    if older and changes:
        changes = versions.with_findings(changes, _checked(older, asked), checked)
    to_fix = [f"{each.message} ({each.where})" for each in checked.findings]
    strip = page_strip.marked_pages(reading.paper, checked)
    review = Review(reading, verdicts, failures, structure, to_fix, changes, checked, strip)
    heading = reading.paper.title or reading.paper.id
    output.write_text(author.page(heading, name, verdicts, suggestions, failures, review))
    return review


def _read(given: str | Path | Paper) -> Reading:
    first, *others = next(sources.unopened([given]))
    if others:
        raise UserError(f"{given} holds several papers; a report takes one, and 'score' takes many")
    if isinstance(first[1], Unreadable):
        raise UserError(first[1].reason)
    (found,) = completion.completed([first[1]], every_pdf=True)
    # A scan has no text, but a model of pages can still score it.
    if isinstance(found, Unreadable):
        if not first[1].paper.pdf:
            raise UserError(found.reason)
        return Reading(first[1].paper, doubts=(f"No text was read: {found.reason}.",), fault=found)
    return found


def _checked(reading: Reading, asked: venues.Request) -> Inspection:
    return next(batch.each_alone([reading], asked)).inspection


def _corrected(reading: Reading, title: str, abstract: str) -> Reading:
    parts: dict[str, Any] = {
        part: markup.plain(text)
        for part, text in (("title", title), ("abstract", abstract))
        if text.strip()
    }
    doubts = tuple(each for each in reading.doubts if not any(part in each for part in parts))
    return dataclasses.replace(
        reading, paper=dataclasses.replace(reading.paper, **parts), doubts=doubts
    )


def _judge(run: Run, reading: Reading, older: Reading | None) -> dict[str, Any] | Unreadable:
    scorer, paper = Scorer(run), reading.paper
    # Two versions are compared by one model.
    bases = {scorer.basis(each) for each in (reading, older) if each}
    scorer = scorer.on(basis := ABSTRACT if len(bases) > 1 else bases.pop())
    (example,) = scorer.predictor.read_found([reading])
    if isinstance(example, Unreadable):
        return example
    if why := scorer.predictor.refusal(example):
        return Unreadable(paper.id, why)
    score = scorer.interpret(paper.id, scorer.predictor.scores([example]).tolist()[0], example)
    evidence = scorer.predictor.evidence(paper, example)
    verdict = author.verdict(scorer.run, dataclasses.replace(score, basis=basis), evidence)
    if older:
        former = _as_abstract(older.paper) if basis == ABSTRACT else older
        verdict["change"] = versions.change_of_score(scorer, former, score)
    return verdict


def _as_abstract(paper: Paper) -> Paper:
    return Paper(paper.id, paper.title, paper.abstract, "" if paper.abstract else paper.body[:4000])


def _suggest(run: Run, paper: Paper) -> dict[str, Any] | Unreadable:
    from gestalt_jax.training.families import cyclegan  # it imports JAX

    found = cyclegan.suggest(run, paper)
    return (
        found
        if isinstance(found, Unreadable)
        else author.suggestion(run, found.before, found.after)
    )
