"""Crawls CVF Open Access: one request at a time, with pauses, retries and resumption."""

import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urldefrag, urljoin, urlsplit
from urllib.robotparser import RobotFileParser

import filelock
import requests
from bs4 import BeautifulSoup

from gestalt_jax import cache, files
from gestalt_jax.data import download
from gestalt_jax.errors import UserError
from gestalt_jax.terminal import bar

SITE = "https://openaccess.thecvf.com"
PAUSE_SECONDS = 1.0
_REMEDY = "give a folder with --config.data.path; repeating the command resumes the crawl"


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
