import collections
from concurrent.futures import ThreadPoolExecutor

import pytest
from bs4 import BeautifulSoup

from gestalt_jax import UserError
from gestalt_jax.data import corpus
from gestalt_jax.data.builders import cvpg
from gestalt_jax.data.builders.cvpg import TABLE_1, Cvpg
from gestalt_jax.paper import SPLITS
from tests.helpers import serve

OPTIONS = {"editions": "CVPR2017,CVPR2018", "test": "CVPR2018"}


def listing(*links):
    entry = '<dt class="ptitle">T</dt><dd>[<a href="{}">pdf</a>] [<a href="s.pdf">supp</a>]</dd>'
    return f"<dl>{''.join(map(entry.format, links))}</dl>"


SITE = {
    "/robots.txt": "User-agent: *\nDisallow: /private",
    "/CVPR2017": listing(*(f"content/{n}.pdf" for n in range(40)), "gone.pdf", "/private/a.pdf"),
    "/CVPR2017_workshops/menu": '<a href="w1">1</a> <a href="/CVPR2017_workshops/w2#top">2</a>',
    "/CVPR2017_workshops/w1": listing("../w1/same.pdf"),
    "/CVPR2017_workshops/w2": listing("../w2/same.pdf", "/busy.pdf"),
    "/CVPR2018": "".join(f'<a href="CVPR2018.py?day=2018-06-{day}">day</a>' for day in (19, 20)),
    "/CVPR2018.py?day=2018-06-19": listing("day1.pdf"),
    "/CVPR2018.py?day=2018-06-20": listing("day2.pdf"),
    "/CVPR2018_workshops/menu": '<a href="w1">1</a>',
    "/CVPR2018_workshops/w1": listing("../last.pdf"),
}


def test_the_crawl_follows_links_retries_and_resumes(monkeypatch):
    asked = collections.Counter()

    def respond(path):
        asked[path] += 1
        if path == "/busy.pdf" and asked[path] == 1:
            return 429, "", {"Retry-After": 1}
        if path == "/day2.pdf" and asked[path] <= 2:
            return (
                200,
                "%PDF",
                {"Content-Length": 999},
            )  # the connection breaks, and again when retried
        if path.endswith(".pdf") and path != "/gone.pdf":
            return 200, f"%PDF {path}"
        return (200, SITE[path]) if path in SITE else (404, "")

    monkeypatch.setattr(cvpg, "PAUSE_SECONDS", 0)
    with serve(respond) as site:
        monkeypatch.setattr(cvpg, "SITE", site)
        with pytest.raises(UserError, match="resumes the crawl"):
            corpus.prepare("cvpg", "", OPTIONS)
        prepared = corpus.prepare("cvpg", "", OPTIONS)
    assert corpus.prepare("cvpg", "", OPTIONS) == prepared  # with the site gone
    found = {split: list(prepared.papers(split)) for split in SPLITS}
    assert sorted(paper.accepted for paper in found["test"]) == [False, True, True]
    earlier = collections.Counter(p.accepted for p in found["train"] + found["validation"])
    assert earlier == {True: 40, False: 3}
    assert [asked[path] for path in ("/day1.pdf", "/day2.pdf", "/s.pdf", "/private/a.pdf")] == [
        1,
        3,
        0,
        0,
    ]
    assert "2 links could not be followed" in prepared.notes[0]


def test_two_crawls_at_once_fetch_each_file_once(monkeypatch):
    asked = collections.Counter()

    def respond(path):
        asked[path] += 1
        return 200, SITE.get(path, "%PDF")

    monkeypatch.setattr(cvpg, "PAUSE_SECONDS", 0.01)
    with serve(respond) as site, ThreadPoolExecutor(2) as pool:
        monkeypatch.setattr(cvpg, "SITE", site)
        list(pool.map(lambda _: cvpg.crawl(["CVPR2018"]), range(2)))
    assert [count for path, count in asked.items() if path.endswith(".pdf")] == [1, 1, 1]


def test_a_local_folder_is_split_by_edition(tmp_path):
    names = [f"train/conference/{n}.jpg" for n in range(40)]
    names += ["Workshop/A_CVPR_2018_paper.PDF", "conference/B_2014_ICCV_paper.pdf", "stray.pdf"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    prepared = corpus.prepare("cvpg", str(tmp_path), OPTIONS)
    assert [(p.id, p.accepted) for p in prepared.papers("test")] == [
        ("CVPR2018/workshop/A_CVPR_2018_paper.PDF", False)
    ]
    assert prepared.size("train") + prepared.size("validation") == 40
    assert sum("left out" in note for note in prepared.notes) == 2


def test_the_census_stands_beside_table_1():
    assert [sum(column) for column in zip(*TABLE_1.values(), strict=True)] == [5618, 1503]
    assert Cvpg.census(["CVPR2018/workshop/a"])[-1].split() == ["CVPR2018", "0", "978", "1", "247"]


def test_a_real_index_page(corpora):
    page = BeautifulSoup(
        (corpora / "cvf" / "CVPR2019_index_first20.html").read_bytes(), "html.parser"
    )
    links = list(cvpg.pdf_links(page, "/"))
    assert len(set(links)) == 20
    assert all(link.endswith("_paper.pdf") for link in links)
