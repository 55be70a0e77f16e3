"""PeerRead (Kang et al., 2018), downloaded or from a local copy."""

import collections
import dataclasses
import functools
import re
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import requests
import tensorflow_datasets as tfds

from gestalt_jax import cache, files
from gestalt_jax.data import download
from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.errors import UserError
from gestalt_jax.paper import Paper
from gestalt_jax.reading import parsed
from gestalt_jax.terminal import bar

ARXIV_URL = (
    "https://export.arxiv.org/pdf/{}v1"  # the first version, since a later one may name a venue
)
PAUSE_SECONDS = 3.0  # between requests, as arXiv's terms ask
_ID = re.compile(r"\d{4}\.\d{4,5}")
URL = "https://github.com/allenai/PeerRead/archive/master.zip"
_FOLDERS = {"train": "train", "validation": "dev", "test": "test"}
_WANTED = re.compile(r"/(reviews|parsed_pdfs)/[^/]+\.json$")
_WITH_PDFS = re.compile(rf"{_WANTED.pattern}|/pdfs/[^/]+\.pdf$")
# What a venue's template prints on the page, and the parser then takes for the paper's text.
_VENUE_NOTICE = re.compile(
    r"(Appearing in Proceedings of|(?<![Ii]n )(?<![Ii]n: )Proceedings of the \d+ ?(st|nd|rd|th))"
    r".{0,300}?Copyright,? \d{4} by the (author|owner)[a-z()/]*\.?"
    r"|Appearing in Proceedings of.{0,200}?\b(19|20)\d\d\."
    r"|(Published|Accepted|Under review) as an? (conference paper|workshop \w+) at \w+ \d{4}"
    r"|Workshop track - ICLR \d{4}"
    r"|\d+(st|nd|rd|th) Conference on Neural Information Processing Systems \(N\w+ \d{4}\)"
    r"(, [A-Z][\w ]{1,20}){0,3}\.?"
    r"|Copyright (c ?)?© ?\d{4}, Association for the Advancement.{0,80}?All rights reserved\.",
    re.DOTALL,
)


class PeerRead(PaperBuilder):
    """One section of PeerRead, in its own splits."""

    VERSION = tfds.core.Version("1.1.0")

    def sources(self) -> list[Path]:
        wanted = _WITH_PDFS if self.options.get("download_pdfs") else _WANTED

        def entry(source: str, build: Callable[[Path, re.Pattern[str]], None]) -> Path:
            key = source if wanted is _WANTED else [source, "pdfs"]
            return cache.entry("downloads/peerread", key, lambda draft: build(draft, wanted))

        root = self.path or entry(URL, _download)
        if root.is_file():
            root = entry(cache.fingerprint([root]), functools.partial(_unpack, root))
        section = self.options["section"]
        found = [root] if root.resolve().name == section else []
        for pattern in (section, f"data/{section}", f"*/data/{section}"):
            found += root.glob(pattern)
        if not found:
            raise UserError(f"{root} is not a copy of PeerRead that has data/{section}")
        return found[:1]

    def papers(self, split: str) -> Iterator[Paper]:
        folder = files.existing(self.sources()[0] / _FOLDERS[split], "PeerRead's folder")
        names = {path.name.removesuffix(".json") for path in folder.glob("reviews/[!.]*.json")}
        parses = {
            path.name.removesuffix(".pdf.json"): path
            for path in folder.glob("parsed_pdfs/[!.]*.pdf.json")
        }
        if unparsed := names - parses.keys():
            self.notes.append(f"{len(unparsed)} {split} papers have no parsed PDF, so no body.")
        pdfs = _pdfs(folder, sorted(names)) if self.options.get("download_pdfs") else {}
        remarks = collections.Counter[str]()
        for name in sorted(names | parses.keys()):
            path = folder / "reviews" / f"{name}.json"
            review = files.read_json(path, errors="replace") if name in names else {}
            if not isinstance(review, dict) or review.get("accepted") not in (True, False, None):
                raise UserError(f"{path}: expected an object whose 'accepted' is true or false")
            parse = parsed.read(parses[name], name, "replace") if name in parses else Paper(name)
            title = review.get("title") or parse.title
            abstracts = [review.get("abstract") or "", parse.abstract]
            paper = Paper(
                name,
                title,
                body=parse.body,
                accepted=review.get("accepted"),
                pdf=str(pdfs.get(name, "")),
            )
            if not self.options.get("raw"):
                remarks["had a venue's notice, which is left out"] += any(
                    map(_VENUE_NOTICE.search, (parse.abstract, parse.body))
                )
                abstracts = [" ".join(_tidy(each).split()) for each in abstracts]
                body = parsed.without_abstract(_tidy(parse.body), abstracts)
                paper = dataclasses.replace(paper, body=body)
            # Either abstract can be cut short.
            paper = dataclasses.replace(paper, abstract=max(abstracts, key=len))
            remarks["have characters that are not UTF-8, now shown as \ufffd"] += (
                "\ufffd" in paper.title + paper.abstract + paper.body
            )
            yield paper
        self.notes += [f"{count:,} {split} papers {what}." for what, count in (+remarks).items()]


def _pdfs(folder: Path, names: Sequence[str]) -> dict[str, Path]:
    """Those in the split's own folder, and the rest from arXiv."""
    own = {path.stem: path.absolute() for path in folder.glob("pdfs/[!.]*.pdf")}
    remedy = f"put each paper's ID.pdf in {folder / 'pdfs'}"
    return own | arxiv_pdfs([name for name in names if name not in own], remedy)


def _tidy(text: str) -> str:
    """Without the parser's line-break marks, and without notices, which give the label away."""
    text = re.sub(r"(?<=[a-z])-<lb>(?=[a-z])", "", text).replace("<lb>", " ")
    return _VENUE_NOTICE.sub("", text)


def _download(folder: Path, wanted: re.Pattern[str]) -> None:
    archive = folder / "master.zip"
    try:
        download.fetch(download.session(), URL, archive, progress=True)
    except requests.RequestException as error:
        raise download.unreachable(URL, error, "give a copy with --config.data.path") from None
    _unpack(archive, folder, wanted)
    archive.unlink()


def _unpack(archive: Path, folder: Path, wanted: re.Pattern[str]) -> None:
    try:
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(folder, [name for name in zipped.namelist() if wanted.search(name)])
    except zipfile.BadZipFile:
        raise UserError(f"{archive} is not a whole zip archive of PeerRead") from None


def arxiv_pdfs(ids: Iterable[str], remedy: str) -> dict[str, Path]:
    """Those that arXiv has. Each is kept as it arrives, so an interrupted download continues."""
    folder, client = cache.root() / "downloads" / "arxiv", download.session()
    paths = {each: folder / f"{each}.pdf" for each in ids if _ID.fullmatch(each)}
    wanted = {
        e: p for e, p in paths.items() if not p.exists() and not p.with_suffix(".none").exists()
    }
    for paper, path in bar(wanted.items(), "Downloading from arXiv", shown=bool(wanted)):
        url = ARXIV_URL.format(paper)
        try:
            reply = client.get(url, timeout=download.TIMEOUT_SECONDS)
            if reply.status_code not in (404, 410):
                reply.raise_for_status()
        except requests.RequestException as error:
            raise download.unreachable(url, error, remedy) from None
        if reply.content.startswith(b"%PDF-"):
            with files.drafting(path) as draft:
                draft.write_bytes(reply.content)
        elif not reply.ok:  # any other page may be a passing fault, and is asked for again
            files.write_text(path.with_suffix(".none"), "")
        time.sleep(PAUSE_SECONDS)
    return {paper: path for paper, path in paths.items() if path.exists()}
