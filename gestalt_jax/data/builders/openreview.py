"""Submissions to venues on OpenReview, with their decisions and review scores."""

import collections
import functools
import json
import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import files
from gestalt_jax.data.builders import openreview_api
from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.data.paper import Paper, stable_fraction, stable_split
from gestalt_jax.errors import UserError

Note = dict[str, Any]
HELD_OUT = 0.1
_ACCEPTED = re.compile(r"accept|oral|poster|spotlight")
_REJECTED = re.compile(r"reject|invite to workshop")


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
        submissions, replies = {}, collections.defaultdict[str, dict[str, Note]](dict)
        for note in (note for source in self.sources() for note in _saved_notes(source)):
            if note.get("forum", note["id"]) != note["id"]:
                replies[note["forum"]][note["id"]] = note
                continue
            details = note.pop("details", None) or {}
            submissions[note["id"]] = note
            for index, reply in enumerate(
                details.get("replies") or details.get("directReplies") or []
            ):
                replies[note["id"]][reply.get("id", str(index))] = _outcome_only(reply)

        wanted, papers, counts = self._venues("venues"), [], collections.Counter[str]()
        for name, note in sorted(submissions.items()):
            paper, status = from_note(note, list(replies[name].values()))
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


def from_note(note: Note, replies: Sequence[Note]) -> tuple[Paper, str]:
    """A submission as a paper, and what became of it in words."""
    venue = next((name.partition("/-/")[0] for name in _invitations(note)), "")
    status, abstract = _status(note, replies, venue), _value(note, "abstract")
    reviews = [reply for reply in replies if _is(reply, "official.review")]
    scores = (_value(review, "rating") or _value(review, "recommendation") for review in reviews)
    ratings = [float(found[0]) for score in scores if (found := re.match(r"\d+(\.\d+)?", score))]
    paper = Paper(
        note["id"],
        _value(note, "title"),
        abstract if len(abstract.split()) >= 5 else "",  # "Withdrawn" or "TBD" is a placeholder
        accepted={"accepted": True, "rejected": False}.get(status),
        rating=statistics.fmean(ratings) if ratings else None,
        cohort=venue,
    )
    return paper, status


def _status(note: Note, replies: Sequence[Note], venue: str) -> str:
    # The venue's id is the last word on a paper, since a decision can be changed afterwards.
    venue_id = _value(note, "venueid")
    marks = " ".join([venue_id, *_invitations(note)]).lower()
    if "desk_rejected" in marks:
        return "desk-rejected"
    if venue_id.endswith("/Rejected_Submission"):
        return "rejected"
    decisions = [
        _value(reply, "decision") for reply in replies if _is(reply, "decision|acceptance")
    ]
    decisions += [_value(reply, "recommendation") for reply in replies if _is(reply, "meta.review")]
    decision = next(filter(None, decisions), "").lower()
    if _REJECTED.match(decision):
        return "rejected"
    if "withdrawn" in marks or any(_value(each, "withdrawal") == "Confirmed" for each in replies):
        return "withdrawn"
    # In API v1, rejected papers can have the venue's own id too.
    if _ACCEPTED.match(decision) or ("invitations" in note and venue and venue_id == venue):
        return "accepted"
    return f"with the unknown decision '{decision[:40]}'" if decision else "undecided"


def _invitations(note: Note) -> list[str]:
    return note.get("invitations") or [note.get("invitation") or ""]


def _is(note: Note, kind: str) -> bool:
    return any(re.search(f"/({kind})$", name, re.IGNORECASE) for name in _invitations(note))


def _value(note: Note, field: str) -> str:
    """API v2 wraps each field of the content as {"value": …}."""
    value = (note.get("content") or {}).get(field)
    value = value.get("value") if isinstance(value, dict) else value
    return "" if value is None else str(value).strip()


def _outcome_only(reply: Note) -> Note:
    """Without the review's text, which for a large venue would fill the memory."""
    fields = ("rating", "recommendation", "decision", "withdrawal")
    return {"invitations": _invitations(reply), "content": {f: _value(reply, f) for f in fields}}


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
                    if not isinstance(notes, list) or not all(map(_is_note, notes)):
                        raise UserError(
                            f"{path} does not hold OpenReview notes, with id and content"
                        )
                    yield from notes
        except (json.JSONDecodeError, RecursionError) as error:
            raise UserError(f"{path}: malformed JSON ({error})") from None


def _is_note(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("id"), str)
        and isinstance(value.get("content"), dict)
    )
