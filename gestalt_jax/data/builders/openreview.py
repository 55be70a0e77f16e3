"""Submissions to venues on OpenReview, with their decisions and review scores."""

import collections
import functools
import json
from collections.abc import Iterator
from pathlib import Path

from gestalt_jax import files
from gestalt_jax.data.builders import openreview_api
from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.data.openreview_notes import Note, is_note, submissions
from gestalt_jax.data.paper import Paper, stable_fraction, stable_split
from gestalt_jax.errors import UserError

HELD_OUT = 0.1


class OpenReview(PaperBuilder):
    """Downloaded from `data.options.venues`, or read from the saved notes at `data.path`."""

    name = "openreview"

    def sources(self) -> list[Path]:
        if self.path:
            return [self.path]
        if not self._venues("venues"):
            raise UserError(
                "name the venues, as in --config.data.options.venues=ICLR.cc/2024/Conference, "
                "or give saved notes with --config.data.path"
            )
        snapshot = self.options.get("snapshot", "")
        return [openreview_api.fetch_venue(venue, snapshot) for venue in self._venues("venues")]

    def papers(self, split: str) -> Iterator[Paper]:
        return (paper for paper in self._papers if self._split(paper) == split)

    def _venues(self, option: str) -> list[str]:
        listed = self.options.get(option, "").replace(",", " ").split()
        return [venue.rpartition("id=")[2].strip("/") for venue in listed]  # or its web address

    def _split(self, paper: Paper) -> str:
        # Hashing the title keeps a paper and its resubmission in one split.
        key = " ".join(paper.title.lower().split()) or paper.id
        if not (held_out := self._venues("held_out")):
            return stable_split(key, HELD_OUT)
        if paper.cohort not in held_out:
            return "train"
        return "validation" if stable_fraction(key) < 0.5 else "test"

    @functools.cached_property
    def _papers(self) -> list[Paper]:
        notes = (note for source in self.sources() for note in _saved_notes(source))
        wanted, papers, counts = self._venues("venues"), [], collections.Counter[str]()
        for _, paper, status in sorted(submissions(notes), key=lambda found: found[1].id):
            if wanted and paper.cohort not in wanted:
                status = "of other venues and left out"
            else:
                papers.append(paper)
            counts[status] += 1
        if missing := set(self._venues("held_out")) - {paper.cohort for paper in papers}:
            raise UserError(f"data.options.held_out names {min(missing)}, which has no submissions")
        tally = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
        self.notes.append(f"Submissions: {tally or 'none'}.")
        return papers


def _saved_notes(source: Path) -> Iterator[Note]:
    """From JSON or JSON Lines files that hold notes, lists of notes, or the API's answers."""
    names = sorted(source.rglob("[!.]*.json*")) if source.is_dir() else [source]
    for path in names:
        try:
            with files.open_text(path) as stream:
                is_lines = ".jsonl" in path.name.lower()
                values = (
                    map(json.loads, filter(str.strip, stream)) if is_lines else [json.load(stream)]
                )
                for value in values:
                    notes = value.get("notes", [value]) if isinstance(value, dict) else value
                    if not isinstance(notes, list) or not all(map(is_note, notes)):
                        raise UserError(
                            f"{path} does not hold OpenReview notes, with id and content"
                        )
                    yield from notes
        except (json.JSONDecodeError, RecursionError) as error:
            raise UserError(f"{path}: malformed JSON ({error})") from None
