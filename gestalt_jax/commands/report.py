"""Writes an author's report on one paper."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from gestalt_jax import files
from gestalt_jax.data import pdf_text, sources
from gestalt_jax.data.paper import Paper
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.pipelines import cyclegan
from gestalt_jax.reports import author
from gestalt_jax.runs import open_run
from gestalt_jax.scoring import Scorer


def report(paper: Path, runs: Sequence[Path], out: Path) -> None:
    files.check_output(out, [paper])
    subject = _only_paper(paper)
    (extracted,) = pdf_text.with_text([subject])
    subject = extracted if isinstance(extracted, Paper) else subject
    verdicts, suggestions, failures = [], [], []
    for run in map(open_run, runs):
        if run.config.model.name == "cyclegan":
            change = cyclegan.suggest(run, subject)
            if isinstance(change, Unreadable):
                failures.append((run.config.name, change.reason))
            else:
                suggestions.append(author.suggestion(run, change.before, change.after))
            continue
        scorer = Scorer(run.path)
        (example,) = scorer.predictor.read([subject])
        if isinstance(example, Unreadable):
            failures.append((run.config.name, example.reason))
            continue
        score = scorer.interpret(subject.id, float(scorer.predictor.scores([example])[0]), example)
        verdicts.append(author.verdict(run, score, scorer.predictor.evidence(subject, example)))
    if not verdicts and not suggestions:
        raise UserError(f"{paper} cannot be scored: {failures[0][1]}")
    files.write_text(
        out, author.page(subject.title or subject.id, paper.name, verdicts, suggestions, failures)
    )
    for name, reason in failures:
        print(f"{name} could not read the paper: {reason}")
    print(f"The report is in {out}")


def _only_paper(path: Path) -> Paper:
    found = [paper for _, paper in itertools.islice(sources.papers(path), 2)]
    if len(found) > 1:
        raise UserError(f"{path} holds several papers; a report takes one, and 'score' takes many")
    if isinstance(found[0], Unreadable):
        raise UserError(found[0].reason)
    return found[0]
