"""Checks many papers: each on whichever core is free, and then all against each other."""

import collections
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gestalt_jax.desk.checks import likeness, paper, venues
from gestalt_jax.desk.checks.findings import CHECKS, NotRun
from gestalt_jax.desk.checks.paper import Inspection
from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import Paper
from gestalt_jax.reading import formats, isolation
from gestalt_jax.reading.document import Document
from gestalt_jax.reading.result import Reading


class Checked(NamedTuple):
    inspection: Inspection
    fingerprint: likeness.Fingerprint


def each_alone(
    given: Sequence[Reading | Unreadable], asked: venues.Request, needs_files: bool = False
) -> Iterator[Checked]:
    """Opens the files that are not open yet. Only the findings come back from the workers."""
    closed = [
        each.paper
        for each in given
        if isinstance(each, Reading) and each.paper.source and not each.document and not each.fault
    ]
    opened = iter(isolation.map_papers(functools.partial(_of_file, asked), closed))
    for each in given:
        if isinstance(each, Unreadable):
            yield _without_text(Paper(each.id), paper.unreadable(each.id, each.id, each.reason))
        elif each.document:
            yield _of_document(asked, each.paper, each.document)
        elif not each.paper.source:
            yield _without_text(each.paper, _without_file(each.paper.id, needs_files))
        elif isinstance(found := each.fault or next(opened), Checked):
            yield found
        else:
            name, reason = Path(each.paper.source).name, found.reason
            yield _without_text(each.paper, paper.unreadable(each.paper.id, name, reason))


def together(checked: Sequence[Checked]) -> list[Inspection]:
    inspections = [each.inspection for each in checked]
    if len(checked) > 1:
        found = collections.defaultdict(list)
        for index, finding in likeness.duplicates([each.fingerprint for each in checked]):
            found[index].append(finding)
        inspections = [each.plus(found[index]) for index, each in enumerate(inspections)]
    return inspections


def _of_file(asked: venues.Request, given: Paper) -> Checked:
    return _of_document(asked, given, formats.document(Path(given.source)))


def _of_document(asked: venues.Request, given: Paper, document: Document) -> Checked:
    found = paper.inspect(given.id, Path(given.source), document, asked)
    if document.parts:
        found = found.plus(likeness.mismatch(given, document))
    title = given.title or found.title
    abstract = given.abstract or (document.abstract.text if document.abstract else "")
    fingerprint = likeness.Fingerprint(given.id, title, abstract, likeness.phrases(document))
    return Checked(dataclasses.replace(found, title=title), fingerprint)


def _without_file(name: str, needs_file: bool) -> Inspection:
    if needs_file:
        return paper.unreadable(name, name, "the folder has no PDF with its id")
    skipped = (NotRun(check, "it has no file") for check in CHECKS if check != "duplicate")
    return Inspection(name, not_run=tuple(skipped), has_file=False)


def _without_text(given: Paper, found: Inspection) -> Checked:
    fingerprint = likeness.Fingerprint(given.id, given.title, given.abstract, np.zeros(0, "u8"))
    return Checked(dataclasses.replace(found, title=given.title), fingerprint)
