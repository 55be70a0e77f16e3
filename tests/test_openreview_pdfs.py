import collections
import contextlib
import dataclasses
import json
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from gestalt_jax import UserError, audit, load_config, open_run
from gestalt_jax.data.builders import openreview_api, openreview_pdfs, synthetic
from gestalt_jax.data.examples import example_text
from gestalt_jax.reading.tables import openreview_notes
from gestalt_jax.training import datasets
from gestalt_jax.training.families import registry
from tests.helpers import flags, serve, write_jsonl
from tests.test_openreview import CHALLENGE, CUT_SHORT, NEW, OLD, decision, note, papers, reviews

PAGES = {"epochs": 1, "data.size": 64, "model.width": 2, "model.weights": "none"}
WORDS = {"model.embedding_size": 4, "model.hidden_size": 4, "data.max_characters": 300}
WORDS |= {"model.text": "awe", "data.glove": "none"}
SMALL = {"structure": {}, "resnet18": PAGES, "joint": PAGES | WORDS}
REVIEWED = 50  # when every paper's first review was written


class Site:
    """Both APIs. A file is a word, and its content that word unless `contents` has another."""

    def __init__(self):
        self.notes, self.revisions, self.files, self.contents = [], {}, {}, {}
        self.faults, self.downloads, self.waits, self.logins = {}, [], [], 0

    def add(self, name, pdf, history=(), venue=NEW, outcome="Accept", dated=True, **content):
        """`history` has the time, the invitation and the file of each revision that is shown."""
        replies = reviews(venue, "rating", 5) + decision(venue, outcome)
        replies = [reply | {"tcdate": REVIEWED} for reply in replies] if dated else replies
        content |= {"pdf": f"/pdf/{pdf}.pdf"} if pdf else {}
        kind = "Submission" if venue == NEW else "Blind_Submission"
        self.notes.append(note(venue, kind, name, replies, **content))
        self.files["/attachment", name, "pdf"] = pdf
        self.files["/attachment", name, "original_pdf"] = content.get("original_pdf")
        for time, invitation, file in history:
            made = {"id": f"{name}@{time}", "tcdate": time, "invitation": f"{venue}/-/{invitation}"}
            address = f"/pdf/{file}.pdf" if isinstance(file, str) else file
            if venue == NEW:
                made["note"] = {"id": name, "content": {"pdf": {"value": address}}}
                self.files["/notes/edits/attachment", made["id"], "pdf"] = file
            else:
                made["content"] = {"pdf": address}
                self.files["/references/pdf", made["id"], None] = file
            self.revisions.setdefault(name, []).insert(0, made)

    def respond(self, api, address, headers):
        path, query = urlsplit(address).path, dict(parse_qsl(urlsplit(address).query))
        if path == "/login":
            self.logins += 1
            return 200, json.dumps({"token": f"token-{api}"})
        if headers["Authorization"] != f"Bearer token-{api}":
            return 403, '{"name": "ForbiddenError"}'
        if path == "/notes":
            listed = [
                each
                for each in self.notes
                if query["invitation"]
                in (each.get("invitations", []) if api == 2 else [each.get("invitation")])
            ]
            return 200, json.dumps({"notes": [] if "after" in query else listed})
        if (api, path) == (2, "/notes/edits"):
            return 200, json.dumps({"edits": self.revisions.get(query["note.id"], [])})
        if (api, path, query.get("original")) == (1, "/references", "true"):
            found = self.revisions.get(query["referent"])
            return (200, json.dumps({"references": found})) if found else (403, "{}")
        file = self.files[path, query["id"], query.get("name")]
        self.downloads.append(file)
        fault = self.faults.get(len(self.downloads)) or self.faults.get(file)
        return fault or (200, self.contents.get(file, f"%PDF-{file}"))

    def fetch(self, snapshot=""):
        """Each paper's version and file, or its fault."""
        notes = [each for each, _, _ in openreview_notes.submissions(map(dict, self.notes))]
        return {
            name: pdf.fault or (pdf.version, pdf.path.read_text().removeprefix("%PDF-"))
            for name, pdf in openreview_pdfs.fetch(notes, snapshot).items()
        }


@pytest.fixture
def site(monkeypatch, tmp_path):
    site = Site()
    monkeypatch.setenv("GESTALT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OPENREVIEW_USERNAME", "me@example.org")
    monkeypatch.setenv("OPENREVIEW_PASSWORD", "correct horse")
    monkeypatch.setattr(openreview_api, "sleep", site.waits.append)
    monkeypatch.setattr(openreview_pdfs, "PAUSE_SECONDS", 0)
    with contextlib.ExitStack() as stack:
        for api, variable in ((1, "OPENREVIEW_API_BASEURL"), (2, "OPENREVIEW_API_BASEURL_V2")):
            host = serve(lambda path, headers, _, api=api: site.respond(api, path, headers), True)
            monkeypatch.setenv(variable, stack.enter_context(host))
        yield site


@pytest.mark.parametrize("venue", [NEW, OLD])
def test_the_last_version_before_the_reviews_is_preferred(site, venue):
    early = [(1, "Submission", "placeholder"), (2, "Revision", "deadline")]
    late = [(60, "Rebuttal_Revision", "rebuttal"), (90, "Camera_Ready_Revision", "final")]
    site.add("revised", "final", [*early, (3, "Post_Submission", {"delete": True}), *late], venue)
    site.add("unrevised", "deadline", early, venue)
    site.add("first hidden", "final", late, venue)
    site.add("all hidden", "final", [], venue)
    site.add("reviews hidden", "final", [(1, "Submission", "first"), *late], venue, dated=False)
    site.add("both hidden", "final", late, venue, dated=False)
    site.add("kept apart", "final", late, venue, original_pdf="original")
    site.add("closed", "final", [(1, "Submission", "private"), *late], venue)
    site.faults["private"] = (403, '{"name": "ForbiddenError"}')
    assert site.fetch() == {
        "revised": ("submitted", "deadline"),
        "unrevised": ("submitted", "deadline"),
        "first hidden": ("latest", "final"),
        "all hidden": ("latest", "final"),
        "reviews hidden": ("submitted", "first"),
        "both hidden": ("latest", "final"),
        "kept apart": ("submitted", "original"),
        "closed": ("latest", "final"),
    }


def test_a_fault_costs_one_paper_and_only_a_new_snapshot_asks_again(site):
    faults = {"gone": (404, "{}"), "shut": (403, "{}"), "text": (200, "PK"), "bad": (500, "")}
    for name in faults:
        site.add(name, name)
    site.add("bare", None)
    site.add("../Good", "good", [(1, "Submission", "good")])
    site.faults = faults
    expected = {
        "gone": "not found",
        "shut": "not open to this account",
        "text": "not a PDF",
        "bad": "with HTTP 500",
        "bare": "none in the note",
        "../Good": ("submitted", "good"),
    }
    assert site.fetch() == expected
    site.faults, site.downloads = {}, []
    assert site.fetch("later")["gone"] == ("latest", "gone")
    assert site.fetch() == expected
    assert site.downloads == ["gone", "shut", "text", "bad"]


def test_it_waits_logs_in_again_and_resumes_without_half_a_file(site, tmp_path):
    for name in "abcd":
        site.add(name, name)
    expired = (401, '{"name": "TokenExpiredError"}')
    site.faults = {2: (429, "", {"Retry-After": 3600}), 3: expired, "c": CUT_SHORT}
    with pytest.raises(UserError, match="resumes the download"):
        site.fetch()
    assert (site.waits[0], site.logins) == (3600, 2)
    saved = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != ".lock"]
    assert sorted(path.read_text() for path in saved) == ["%PDF-a", "%PDF-b"]

    site.faults, site.downloads = {}, []
    assert site.fetch() == {name: ("latest", name) for name in "abcd"}
    assert site.downloads == ["c", "d"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((200, CHALLENGE), "check in a browser"),
        ((403, '{"name": "ChallengeRequiredError"}'), "check in a browser"),
        ((401, "{}"), "HTTP 401"),
        ((429, "{}"), "HTTP 429"),
        ((200, "<html>Back soon</html>"), "in a row: 10 not a PDF"),
        ((404, "{}"), "no PDF at all: 12 not found"),
    ],
)
def test_a_fault_of_the_whole_site_is_not_taken_for_missing_papers(site, fault, message):
    for index in range(12):
        site.add(f"p{index}", "file")
    site.faults["file"] = fault
    with pytest.raises(UserError, match=message):
        site.fetch()
    site.faults = {}
    assert list(site.fetch().values()) == [("latest", "file")] * 12


def test_a_refusal_without_a_login_says_to_log_in(site, monkeypatch):
    monkeypatch.delenv("OPENREVIEW_USERNAME")
    monkeypatch.delenv("OPENREVIEW_PASSWORD")
    site.add("a", "a")
    site.add("b", "b")
    with pytest.raises(UserError, match=r"\(HTTP 403\); log in \(set OPENREVIEW_USERNAME"):
        site.fetch()


def test_a_redirect_is_followed_without_the_token(site):
    site.add("a", "a")
    with serve(lambda _, headers, __: (200, f"%PDF-{headers['Authorization']}"), True) as store:
        site.faults["a"] = (302, "", {"Location": store})
        assert site.fetch() == {"a": ("latest", "None")}


def test_saved_notes_get_the_pdfs_of_their_labelled_papers_in_the_same_splits(site, tmp_path):
    for index in range(60):
        site.add(f"p{index}", f"p{index}", abstract="None is a version of another.")
    site.add("undecided", "undecided", outcome="")
    path = write_jsonl(tmp_path / "notes.jsonl", site.notes)
    wanted = {"download_pdfs": True, "latest_versions": True}
    (_, without), (found, prepared) = papers(path), papers(path, **wanted)
    assert [p.id for p in prepared.papers("test")] == [p.id for p in without.papers("test")]
    assert (found["p7"].version, found["undecided"].pdf) == ("latest", "")
    assert len(site.downloads) == 60

    Path(found["p7"].pdf).unlink()
    assert papers(path, **wanted, ratings=True)[0]["undecided"].pdf
    assert site.downloads[60:] == ["p7", "undecided"]


@pytest.fixture
def venue(site, tmp_path):
    """Real PDFs. Only rejected papers are as submitted, and the site has lost one."""
    for index in range(60):
        name, paper = f"p{index:02d}", synthetic.paper(1, index)
        body = f"{paper.body}\n\nOnly the whole paper mentions marmalade."
        synthetic.write(dataclasses.replace(paper, body=body), "layout", tmp_path / "a.pdf")
        site.contents[name] = (tmp_path / "a.pdf").read_bytes()
        site.add(
            name,
            name,
            [] if paper.accepted else [(1, "Submission", name)],
            venue=NEW if index < 36 else OLD,
            outcome="Accept" if paper.accepted else "Reject",
            abstract="This abstract was rewritten after the decision.",
        )
    site.faults["p00"] = (404, "{}")
    venues = {"data.options.venues": f"{NEW},{OLD}", "data.options.held_out": OLD}
    return venues | {"data.options.latest_versions": True}


def test_latest_versions_are_not_learnt_from_by_default(venue):
    del venue["data.options.latest_versions"]
    with pytest.raises(UserError, match="too few PDFs are as submitted"):
        datasets.open_corpus(load_config("structure:openreview", venue))


def test_a_text_model_reads_the_whole_pdf_and_the_audit_warns(venue):
    config = load_config("tfidf:openreview", venue | {"data.options.download_pdfs": True})
    dataset = datasets.prepare(config, registry.create(config).preprocessor())
    texts = list(map(example_text, dataset.splits["train"]))
    assert len(texts) == 35
    assert all("marmalade" in text and "rewritten" not in text for text in texts)
    assert dataset.summary["left_out"] == {"the PDF does not exist": ["p00"]}
    versions = collections.Counter(
        paper.version for split in dataset.splits for paper in dataset.corpus.papers(split)
    )
    said = datasets.describe(dataset)
    assert f"PDFs: {versions['submitted']} as submitted, {versions['latest']} latest" in said
    assert "Missing PDFs: 1 not found" in said
    suspect = {check.name for check in audit(config).checks if check.suspect}
    assert suspect >= {"latest versions", "version by class"}


@pytest.mark.slow
@pytest.mark.tiny
@pytest.mark.parametrize("name", ["structure", "resnet18", "joint"])
def test_a_model_of_pages_trains_on_the_variant(venue, name, tmp_path, gestalt):
    command = [f"--config={name}:openreview", *flags(venue | SMALL[name])]
    assert "as submitted" in gestalt(*command, f"--workdir={tmp_path / 'run'}")
    assert sum(open_run(tmp_path / "run").dataset["sizes"].values()) == 59
