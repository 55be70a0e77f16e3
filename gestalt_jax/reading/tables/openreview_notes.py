"""OpenReview's notes, of API v1 or v2, as papers with their decisions and review scores."""

import collections
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax.errors import UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading.tables import records

Note = dict[str, Any]
Submission = tuple[Note, Paper, str]  # with what became of it, in words
_ACCEPTED = re.compile(r"accept|oral|poster|spotlight")
_REJECTED = re.compile(r"reject|invite to workshop")
_REVIEW = r"official.review|(-|paper\d+)/review"  # and not ICLR 2017's public/review
_DECISION, _META_REVIEW = r"((acceptance|final|paper).)?decision|acceptance", "meta.review"
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_USUAL_RATINGS = ("rating", "recommendation")
# A verdict on the whole paper, unlike `confidence_score` or `novelty_rating`.
_RATING = re.compile(
    r"(q\d+ )?((overall|final|preliminary|initial|paper|review) )*"
    r"(overall|rating|recommendation|score|assessment|evaluation)"
)


def read(paths: Iterable[Path]) -> list[Submission]:
    """From JSON or JSON Lines files that hold notes, lists of notes, or the API's answers."""
    readers = {True: records.json_lines, False: records.json_items}
    return checked_submissions((p, readers[".jsonl" in p.name.lower()](p)) for p in paths)


def checked_submissions(
    sources: Iterable[tuple[Path, Iterable[records.JsonItem]]],
) -> list[Submission]:
    """One faulty item refuses them all, since it may have been a decision on another paper."""
    path = None

    def notes() -> Iterator[Note]:
        nonlocal path
        for path, items in sources:
            for place, item, fault in items:
                if not all(map(is_note, listed := records.json_members(item))):
                    cause = fault or "it does not hold OpenReview notes, with id and content"
                    raise UserError(f"{path}, {place}: {cause}")
                yield from listed

    try:
        return list(submissions(notes()))
    except (AttributeError, TypeError):
        raise UserError(f"{path} has notes of another shape than OpenReview gives them") from None


def submissions(notes: Iterable[Note]) -> Iterator[Submission]:
    """Replies may be nested in a submission, or be notes of their own.

    Each note that is yielded has the outcomes of all its replies under `details`.
    """
    found, replies = {}, collections.defaultdict[str, dict[str, Note]](dict)
    for note in notes:
        if note.get("forum", note["id"]) != note["id"]:
            replies[note["forum"]][note["id"]] = _outcome_only(note)
            continue
        details = note.pop("details", None) or {}
        found[note["id"]] = note
        for index, reply in enumerate(details.get("replies") or details.get("directReplies") or []):
            replies[note["id"]][reply.get("id", str(index))] = _outcome_only(reply)
    for name, note in found.items():
        note["details"] = {"replies": list(replies[name].values())}
    # One choice for a venue, so that all its ratings are on one scale.
    fields = {venue: _rating_fields(each) for venue, each in _reviews(found.values()).items()}
    for note in found.values():
        yield note, *_from_note(note, fields.get(_venue(note), ()))


def _from_note(note: Note, fields: Sequence[str]) -> tuple[Paper, str]:
    """A submission as a paper, with the rating in these `fields`, and what became of it."""
    replies = note["details"]["replies"]
    venue, abstract = _venue(note), value(note, "abstract")
    status = _status(note, replies, venue)
    reviews = [reply for reply in replies if _is(reply, _REVIEW)]
    ratings = [rating for review in reviews if (rating := _rating(review, fields)) is not None]
    paper = Paper(
        note["id"],
        value(note, "title"),
        abstract if len(abstract.split()) >= 5 else "",  # "Withdrawn" or "TBD" is a placeholder
        accepted={"accepted": True, "rejected": False}.get(status),
        rating=statistics.fmean(ratings) if ratings else None,
        cohort=venue,
    )
    return paper, status


def rating_remarks(found: Iterable[Submission]) -> Iterator[str]:
    """A sentence on each venue whose reviews do not all have a rating in the usual field."""
    for venue, reviews in sorted(_reviews(note for note, _, _ in found).items()):
        fields = _rating_fields(reviews)
        if not fields:
            counts = _numeric_fields(reviews)
            others = [name for name in sorted(counts) if counts[name] >= len(reviews) / 2]
            yield (
                f"{venue} has no ratings: no field of its {len(reviews):,} reviews is known as one"
                + (f" (numbers are in {', '.join(others)})." if others else ".")
            )
            continue
        if fields != _USUAL_RATINGS:
            yield f"The ratings of {venue} are its reviews' field '{fields[0]}'."
        if lacking := sum(_rating(review, fields) is None for review in reviews):
            yield f"{lacking:,} of the {len(reviews):,} reviews of {venue} have no rating."


def first_verdict_time(note: Note) -> float | None:
    """When the first review or decision was written, in OpenReview's milliseconds."""
    verdict = f"{_REVIEW}|{_META_REVIEW}|{_DECISION}"
    times = (reply["tcdate"] for reply in note["details"]["replies"] if _is(reply, verdict))
    return min((time for time in times if isinstance(time, int | float)), default=None)


def _reviews(notes: Iterable[Note]) -> dict[str, list[Note]]:
    by_venue = collections.defaultdict(list)
    for note in notes:
        for reply in note["details"]["replies"]:
            if _is(reply, _REVIEW):
                by_venue[_venue(note)].append(reply)
    return by_venue


def _rating_fields(reviews: Sequence[Note]) -> tuple[str, ...]:
    """Each venue names the field itself. Of several, this takes the one most often filled in."""
    counts = _numeric_fields(reviews)
    if any(name in counts for name in _USUAL_RATINGS):
        return _USUAL_RATINGS
    named = (name for name in sorted(counts) if _RATING.fullmatch(name.lower().replace("_", " ")))
    best = max(named, key=lambda name: (counts[name], "overall" in name.lower()), default=None)
    return (best,) if best else ()


def _numeric_fields(reviews: Sequence[Note]) -> collections.Counter[str]:
    return collections.Counter(
        name
        for review in reviews
        for name in review.get("content") or {}
        if _NUMBER.match(value(review, name))
    )


def _rating(review: Note, fields: Sequence[str]) -> float | None:
    numbers = (_NUMBER.match(value(review, field)) for field in fields)
    return next((float(number[0]) for number in numbers if number), None)


def _status(note: Note, replies: Sequence[Note], venue: str) -> str:
    # The venue's id is the last word on a paper, since a decision can be changed afterwards.
    venue_id = value(note, "venueid")
    marks = " ".join([venue_id, *_invitations(note)]).lower()
    if "desk_rejected" in marks:
        return "desk-rejected"
    if venue_id.endswith(("/Rejected_Submission", "/Rejected")):  # a conference's, a journal's
        return "rejected"
    if venue_id.endswith("/Retracted_Acceptance"):
        return "withdrawn"
    decisions = (
        value(reply, field)
        for kind in (_DECISION, _META_REVIEW)
        for field in ("decision", "recommendation")
        for reply in replies
        if _is(reply, kind)
    )
    decision = next(filter(None, decisions), "").lower()
    if _REJECTED.match(decision):
        return "rejected"
    if "withdrawn" in marks or any(value(each, "withdrawal") == "Confirmed" for each in replies):
        return "withdrawn"
    # In API v1, rejected papers can have the venue's own id too.
    if _ACCEPTED.match(decision) or ("invitations" in note and venue and venue_id == venue):
        return "accepted"
    return f"with the unknown decision '{decision[:40]}'" if decision else "undecided"


def _venue(note: Note) -> str:
    return _invitations(note)[0].partition("/-/")[0]


def _invitations(note: Note) -> list[str]:
    return note.get("invitations") or [note.get("invitation") or ""]


def _is(note: Note, kind: str) -> bool:
    return any(re.search(f"/({kind})$", name, re.IGNORECASE) for name in _invitations(note))


def value(note: Note, field: str) -> str:
    """API v2 wraps each field of the content as {"value": …}."""
    found = (note.get("content") or {}).get(field)
    found = found.get("value") if isinstance(found, dict) else found
    if isinstance(found, list):
        return "; ".join(map(str, found))
    return "" if found is None else str(found).strip()


def _outcome_only(reply: Note) -> Note:
    """Without the review's text, which for a large venue would fill the memory."""
    content = {name: value(reply, name) for name in reply.get("content") or {}}
    kept = {
        name: text[:60]
        for name, text in content.items()
        if name in ("recommendation", "decision", "withdrawal") or _NUMBER.match(text)
    }
    return {"invitations": _invitations(reply), "tcdate": reply.get("tcdate"), "content": kept}


def is_note(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and isinstance(record.get("id"), str)
        and isinstance(record.get("content"), dict)
    )
