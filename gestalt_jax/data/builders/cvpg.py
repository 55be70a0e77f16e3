"""Computer Vision Paper Gestalt (Huang, 2018): conference papers against workshop papers."""

import collections
import functools
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import urldefrag, urljoin, urlsplit
from urllib.robotparser import RobotFileParser

import filelock
import requests
from bs4 import BeautifulSoup

from gestalt_jax import cache, files
from gestalt_jax.data import download
from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.errors import UserError
from gestalt_jax.paper import Paper, stable_fraction
from gestalt_jax.reading.pdf.pages import IMAGE_SUFFIXES
from gestalt_jax.terminal import bar

SITE = "https://openaccess.thecvf.com"
PAUSE_SECONDS = 1.0
_REMEDY = "give a folder with --config.data.path; repeating the command resumes the crawl"
VALIDATION_SHARE = 0.1
TABLE_1 = {
    **{"CVPR2013": (471, 80), "ICCV2013": (454, 101), "CVPR2014": (540, 61)},
    **{"CVPR2015": (602, 113), "ICCV2015": (526, 116), "CVPR2016": (643, 184)},
    **{"CVPR2017": (783, 251), "ICCV2017": (621, 350), "CVPR2018": (978, 247)},
}
_VENUES = "CVPR|ICCV|ECCV|WACV|ACCV"
_EDITION = re.compile(rf"({_VENUES})W?[-_ ]?(20\d\d)|(20\d\d)[-_ ]?({_VENUES})")
_TRACKS = {"conference": "conference", "workshop": "workshop", "workshops": "workshop"}


class Cvpg(PaperBuilder):
    """Crawled, or from PDFs or ready grids under folders named conference and workshop."""

    def sources(self) -> list[Path]:
        return [self.path] if self.path else crawl(self._editions("editions"))[0]

    def papers(self, split: str) -> Iterator[Paper]:
        return (paper for its_split, paper in self._papers if its_split == split)

    @staticmethod
    def census(ids: Iterable[str]) -> list[str]:
        counts = collections.Counter(tuple(paper_id.split("/")[:2]) for paper_id in ids)
        lines = ["edition    conference (published)  workshop (published)"]
        for edition in dict.fromkeys([*TABLE_1, *sorted(edition for edition, _ in counts)]):
            good, bad = TABLE_1.get(edition, ("-", "-"))
            ours = counts[edition, "conference"], counts[edition, "workshop"]
            lines.append(f"{edition:<10} {ours[0]:>10} {good:>11}  {ours[1]:>8} {bad:>11}")
        return lines

    def _editions(self, option: str) -> list[str]:
        editions = self.options[option].upper().replace(",", " ").split()
        if not all(re.fullmatch(r"[A-Z]+\d{4}", edition) for edition in editions):
            raise UserError(f"data.options.{option} must be a list such as CVPR2017,ICCV2017")
        return editions

    def _files(self) -> Iterator[tuple[Path, Path]]:
        """Each file, and the part of its path that says what it is."""
        if self.path:
            folders, root = [self.path], self.path
        else:
            folders, dead = crawl(self._editions("editions"))
            root = folders[0].parent.parent
            if dead:
                self.notes.append(f"{len(dead)} links could not be followed, such as {dead[0]}")
        for folder in folders:
            for path in sorted(folder.rglob("[!.]*")):
                if path.suffix.lower() in (".pdf", *IMAGE_SUFFIXES):
                    yield path.absolute(), path.relative_to(root)

    @functools.cached_property
    def _papers(self) -> list[tuple[str, Paper]]:
        wanted, test = self._editions("editions"), self._editions("test")
        found, remarks = [], collections.Counter[str]()
        for path, relative in self._files():
            folders = [name.lower() for name in relative.parent.parts]
            track = next((_TRACKS[name] for name in folders if name in _TRACKS), None)
            match = _EDITION.search(str(relative).upper())
            edition = (match[1] or match[4]) + (match[2] or match[3]) if match else "unknown"
            if track is None:
                remarks["lie under neither conference/ nor workshop/ and are left out"] += 1
            elif match and edition not in wanted + test:
                remarks["are of editions outside data.options.editions and are left out"] += 1
            else:
                held_out = stable_fraction(path.stem) < VALIDATION_SHARE
                split = "validation" if held_out else "train"
                if "test" in folders or (edition in test and "train" not in folders):
                    split = "test"
                rest = [
                    part
                    for part in relative.parts
                    if part.lower() not in (edition.lower(), *_TRACKS)
                ]
                paper_id = "/".join([edition, track, *rest])
                found.append(
                    (split, Paper(paper_id, pdf=str(path), accepted=track == "conference"))
                )
        self.notes += [f"{count} files {remark}." for remark, count in remarks.items()]
        self.notes.append(f"The test split is {', '.join(test)}, or what lies in a test/ folder.")
        return found


def crawl(editions: list[str]) -> tuple[list[Path], list[str]]:
    """The folders EDITION/{conference,workshop} with their PDFs, and the links that were dead."""
    root = cache.root() / "downloads" / "cvpg" / cache.digest(SITE)
    folders = [root / name / track for name in editions for track in ("conference", "workshop")]
    crawler = _Crawler()
    root.mkdir(parents=True, exist_ok=True)
    for folder in folders:
        if (folder / "complete.json").exists():
            continue
        # One lock for the site, so that two commands neither repeat a file nor double the pace.
        with filelock.FileLock(root / ".lock"):
            if not (folder / "complete.json").exists():
                files.write_json(folder / "complete.json", crawler.fetch_track(folder))
    return folders, [url for each in folders for url in files.read_json(each / "complete.json")]


def pdf_links(page: BeautifulSoup, base: str) -> Iterator[str]:
    """Each entry is a title, and then a link that reads "pdf"."""
    for link in page.select("dt.ptitle ~ dd a[href]"):
        if link.get_text().strip().lower() == "pdf":
            yield urljoin(base, str(link["href"]))


class _Crawler:
    """Crawls CVF Open Access: one request at a time, with pauses, retries and resumption."""

    def __init__(self) -> None:
        self.client = download.session()
        self.robots: RobotFileParser | None = None
        self.dead: list[str] = []

    def fetch_track(self, folder: Path) -> list[str]:
        edition, self.dead = folder.parent.name, []
        workshop = folder.name == "workshop"
        start = f"{SITE}/{edition}_workshops/menu" if workshop else f"{SITE}/{edition}"
        try:
            urls = self._listed(start, f"{edition}_workshops" if workshop else "day=")
            if not urls and not (workshop and start in self.dead):
                raise UserError(
                    f"{start} lists no papers; is '{edition}' an edition, as CVPR2017 is?"
                )
            for url in bar(urls, f"{edition} {folder.name}", unit=" PDFs"):
                # Workshops can share a file name, and a link must not choose where a file goes.
                path = urlsplit(url).path
                target = folder / f"{Path(path).stem[:80]}-{cache.digest(path)[:8]}.pdf"
                if not target.exists():
                    self._save(url, target)
        except requests.RequestException as error:
            url = getattr(error.request, "url", start)
            raise download.unreachable(url, error, _REMEDY) from None
        return self.dead

    def _listed(self, start: str, subpage_mark: str) -> list[str]:
        """The PDFs on a page and on its day pages or workshop pages."""
        page, base = self._page(start)
        links = [urldefrag(urljoin(base, str(a["href"]))).url for a in page.select("a[href]")]
        subpages = [url for url in links if subpage_mark in url and url not in (start, base)]
        subpages = [url for url in subpages if url.endswith("day=all")] or subpages
        found = list(pdf_links(page, base))
        for url in dict.fromkeys(subpages):
            if not url.endswith(".pdf"):
                found += pdf_links(*self._page(url))
        return list(dict.fromkeys(found))

    def _page(self, url: str) -> tuple[BeautifulSoup, str]:
        if self._may_fetch(url):
            response = self.client.get(url, timeout=download.TIMEOUT_SECONDS)
            if response.status_code not in (404, 410):
                response.raise_for_status()
                return BeautifulSoup(response.content, "html.parser"), response.url
        self.dead.append(url)
        return BeautifulSoup("", "html.parser"), url

    def _save(self, url: str, target: Path) -> None:
        try:
            if self._may_fetch(url):
                return download.fetch(self.client, url, target)
        except requests.HTTPError as error:
            if error.response is None or error.response.status_code not in (404, 410):
                raise
        self.dead.append(url)

    def _may_fetch(self, url: str) -> bool:
        """Keeps to the site and to its robots.txt, and waits its turn."""
        if self.robots is None:
            response = self.client.get(f"{SITE}/robots.txt", timeout=download.TIMEOUT_SECONDS)
            self.robots = RobotFileParser()
            self.robots.parse(response.text.splitlines() if response.ok else [])
        if urlsplit(url).netloc != urlsplit(SITE).netloc:
            return False
        time.sleep(max(PAUSE_SECONDS, float(self.robots.crawl_delay("gestalt_jax") or 0)))
        return self.robots.can_fetch("gestalt_jax", url)
