import json

import pytest

import gestalt_jax
from gestalt_jax import UserError, load_config
from gestalt_jax.data.builders import peerread, synthetic
from tests.helpers import serve
from tests.test_families import PAGES, WORDS


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Stands in for arXiv, and lists what was asked for."""
    synthetic.write(synthetic.paper(0, 0), "layout", tmp_path / "one.pdf")
    replies, asked = {}, []

    def respond(path):
        asked.append(path)
        return replies.get(path, (200, (tmp_path / "one.pdf").read_bytes()))

    monkeypatch.setattr(peerread, "PAUSE_SECONDS", 0)
    with serve(respond) as address:
        monkeypatch.setattr(peerread, "ARXIV_URL", address + "/{}v1")
        yield replies, asked


def test_downloads_continue_where_they_stopped(site, tmp_path, monkeypatch):
    monkeypatch.setenv("GESTALT_CACHE", str(tmp_path))
    (replies, asked), ids = site, ["1701.00001", "1701.00002", "1701.00003", "../x", "1701.00004"]
    replies |= {
        "/1701.00002v1": (404, ""),
        "/1701.00003v1": (200, "<html>"),
        "/1701.00004v1": (403, ""),
    }
    with pytest.raises(UserError, match=r"HTTP 403.*, or copy them"):
        peerread.arxiv_pdfs(ids, "copy them")
    replies.clear()
    assert list(peerread.arxiv_pdfs(ids, "")) == ["1701.00001", "1701.00003", "1701.00004"]
    assert asked[4:] == ["/1701.00003v1", "/1701.00004v1"]


@pytest.mark.slow
@pytest.mark.tiny
def test_the_joint_model_trains_on_peerreads_layout(site, tmp_path):
    for index in range(12):
        split = tmp_path / "data" / "arxiv.cs.cl_2007-2017" / ("train", "dev", "test")[index // 4]
        paper, name = synthetic.paper(0, index), f"1702.{index:05d}"
        for part in ("reviews", "pdfs"):
            (split / part).mkdir(parents=True, exist_ok=True)
        review = {"title": paper.title, "abstract": paper.abstract, "accepted": paper.accepted}
        (split / "reviews" / f"{name}.json").write_text(json.dumps(review))
        if index:
            synthetic.write(paper, "layout", split / "pdfs" / f"{name}.pdf")
    settings = {key: value for key, value in (WORDS | PAGES).items() if "options" not in key}
    settings |= {"data.path": tmp_path, "data.glove": "none", "model.weights": "none"}
    run = gestalt_jax.train(load_config("joint:peerread_cl", settings), tmp_path / "run")
    assert site[1] == ["/1702.00000v1"] and run.dataset["sizes"]["train"] == 4
    (row,) = gestalt_jax.compare([run]).results
    assert (row["model"], row["published"]) == ("joint", {})  # twelve papers are not PeerRead
