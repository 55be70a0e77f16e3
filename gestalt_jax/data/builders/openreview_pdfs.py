"""Downloads submissions' PDFs from OpenReview, as submitted where the site shows that version."""

import collections
import dataclasses
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from time import sleep

import filelock

from gestalt_jax import cache, files
from gestalt_jax.data.builders import openreview_api
from gestalt_jax.data.builders.openreview_api import Client
from gestalt_jax.reading.tables import openreview_notes
from gestalt_jax.reading.tables.openreview_notes import Note, value
from gestalt_jax.terminal import bar

PAUSE_SECONDS = 1.0
FAULTS_IN_A_ROW = 10  # so many mean that the site is at fault, and not the papers
_REMEDY = (
    "train a text model with --config.data.options.download_pdfs=false; "
    "repeating the command resumes the download"
)
_NO_FILE, _NOT_FOUND, _NOT_PUBLIC = "none in the note", "not found", "not open to this account"
_SUBMITTING = re.compile(r"/-/((full|blind)_)?submission$", re.IGNORECASE)
_Request = tuple[str, dict[str, str]]  # a path on the host, and the query


@dataclasses.dataclass(frozen=True)
class Pdf:
    path: Path  # which does not exist if there is a fault
    version: str = ""
    fault: str = ""


def fetch(notes: Sequence[Note], snapshot: str) -> dict[str, Pdf]:
    """By id. What is saved is not fetched again, and a snapshot asks only once for what is missing.

    So the dataset stays the same from one command to the next, which a resumed run needs.
    """
    shelf = _Shelf(snapshot)
    if any(shelf.find(note["id"]) is None for note in notes):
        with files.writing_in(shelf.root):
            shelf.root.mkdir(parents=True, exist_ok=True)
        # Two commands neither repeat a file nor double the pace.
        with filelock.FileLock(shelf.root / ".lock"):
            shelf = _Shelf(snapshot)
            _download(notes, shelf)
    return {note["id"]: pdf for note in notes if (pdf := shelf.find(note["id"]))}


def remarks(pdfs: Mapping[str, Pdf]) -> Iterator[str]:
    if not pdfs:
        return
    versions = collections.Counter(pdf.version for pdf in pdfs.values())
    yield f"PDFs: {versions['submitted']:,} as submitted, {versions['latest']:,} latest versions."
    if faults := [pdf.fault for pdf in pdfs.values() if pdf.fault]:
        yield f"Missing PDFs: {_tally(faults)}. A new data.options.snapshot asks for them again."


def submitted_revision(revisions: Sequence[Note], verdict_time: float | None) -> Note | None:
    """The last revision with a PDF that its authors made before any review or decision.

    The first would not do: it can be a placeholder, or, where organisers hide the earlier ones,
    the camera-ready copy. Without a dated verdict, only the act of submitting counts.
    """

    def is_early(revision: Note) -> bool:
        if not isinstance(revision.get("tcdate"), int | float):
            return False
        if verdict_time is None:
            return bool(_SUBMITTING.search(str(revision.get("invitation"))))
        return revision["tcdate"] < verdict_time

    early = [each for each in revisions if is_early(each) and _address(each) and "id" in each]
    return max(early, key=lambda revision: revision["tcdate"], default=None)


class _Shelf:
    """The saved PDFs. A version as submitted never changes, so all snapshots share it."""

    def __init__(self, snapshot: str) -> None:
        site = cache.digest(list(openreview_api.hosts().values()))
        self.root = cache.root() / "downloads" / "openreview_pdfs" / site
        own = self.root / f"latest-{cache.digest(snapshot)}"
        self.folders = {"latest": own, "submitted": self.root / "submitted"}
        self.record = own / "missing.json"
        self.faults: dict[str, str] = files.read_json(self.record) if self.record.exists() else {}

    def path(self, name: str, version: str) -> Path:
        # Ids can differ in case alone, and a note must not choose where a file goes.
        stem = re.sub(r"[^A-Za-z0-9]", "_", name)[:40]
        return self.folders[version] / f"{stem}-{cache.digest(name)[:8]}.pdf"

    def find(self, name: str) -> Pdf | None:
        if name in self.faults:
            return Pdf(self.path(name, "latest"), fault=self.faults[name])
        saved = (Pdf(self.path(name, version), version) for version in self.folders)
        return next((pdf for pdf in saved if pdf.path.exists()), None)

    def add(self, name: str, version: str, content: bytes) -> None:
        with files.drafting(self.path(name, version)) as draft:
            draft.write_bytes(content)

    def add_faults(self, faults: Mapping[str, str]) -> None:
        if faults:
            self.faults |= faults
            files.write_json(self.record, self.faults)


def _download(notes: Sequence[Note], shelf: _Shelf) -> None:
    clients = {api: Client(host, _REMEDY) for api, host in openreview_api.hosts().items()}
    due = [note for note in notes if shelf.find(note["id"]) is None]
    if due:
        print(f"Downloading {len(due):,} of {len(notes):,} PDFs.", file=sys.stderr)
    # A fault is recorded only once a later download shows that the site works, or at the end.
    faults: dict[str, str] = {}
    for note in bar(due, "Downloading", unit=" PDFs"):
        client = clients[_api(note)]
        if fault := _save(client, note, shelf):
            faults[note["id"]] = fault
        else:
            shelf.add_faults(faults)
            faults = {}
        odd = [each for each in faults.values() if each not in (_NO_FILE, _NOT_FOUND, _NOT_PUBLIC)]
        if len(odd) >= FAULTS_IN_A_ROW:
            raise client.refusal(f"PDFs in a row: {_tally(odd)}")
    if len(faults) == len(notes):
        raise clients[_api(notes[0])].refusal(f"no PDF at all: {_tally(list(faults.values()))}")
    shelf.add_faults(faults)


def _save(client: Client, note: Note, shelf: _Shelf) -> str:
    """Why the site gives no PDF of this paper, or "" once one is saved."""
    fault = _NO_FILE
    for version, (path, query) in _candidates(client, note):
        sleep(PAUSE_SECONDS)
        reply = client.get(path, query, follow=True)
        if openreview_api.is_pdf(reply):
            shelf.add(note["id"], version, reply.content)
            return ""
        known = {200: "not a PDF", 403: _NOT_PUBLIC, 404: _NOT_FOUND, 410: _NOT_FOUND}
        fault = known.get(reply.status_code, f"with HTTP {reply.status_code}")
    if fault == _NOT_PUBLIC and not client.token:
        raise client.refusal("HTTP 403")
    return fault


def _candidates(client: Client, note: Note) -> Iterator[tuple[str, _Request]]:
    """The ways to a PDF, best first, with the version that each gives."""
    if not (_address(note) or value(note, "original_pdf")):
        return
    latest = ("attachment", {"id": note["id"], "name": "pdf"})
    verdict_time = openreview_notes.first_verdict_time(note)
    revision = submitted_revision(_revisions(client, note), verdict_time)
    if revision and _address(revision) == _address(note):  # it was never replaced
        yield "submitted", latest
        return
    if revision and _api(note) == 2:
        yield "submitted", ("notes/edits/attachment", {"id": revision["id"], "name": "pdf"})
    elif revision:
        yield "submitted", ("references/pdf", {"id": revision["id"]})
    if value(note, "original_pdf"):
        yield "submitted", ("attachment", {"id": note["id"], "name": "original_pdf"})
    if _address(note):
        yield "latest", latest


def _revisions(client: Client, note: Note) -> list[Note]:
    """Those that this account may see, which can be none."""
    if _api(note) == 2:
        key, reply = "edits", client.get("notes/edits", {"note.id": note["id"]})
    else:
        query = {"referent": note["id"], "original": "true"}
        key, reply = "references", client.get("references", query)
    listed = (openreview_api.json_object(reply) or {}).get(key)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _address(record: Note) -> str:
    """Of the PDF in a note, in a reference of API v1, or in the note within an edit of v2."""
    address = value(record.get("note") or record, "pdf")
    return address if address.startswith(("/", "http")) else ""  # an edit may delete the field


def _api(note: Note) -> int:
    return 2 if "invitations" in note else 1


def _tally(faults: Sequence[str]) -> str:
    counts = collections.Counter(faults)
    return ", ".join(f"{count:,} {fault}" for fault, count in sorted(counts.items()))
