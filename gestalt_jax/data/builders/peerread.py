"""PeerRead (Kang et al., 2018), downloaded or from a local copy."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import requests

from gestalt_jax import files
from gestalt_jax.data import download, parsed
from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.data.paper import Paper
from gestalt_jax.data.store import cache
from gestalt_jax.errors import UserError

URL = "https://github.com/allenai/PeerRead/archive/master.zip"
_FOLDERS = {"train": "train", "validation": "dev", "test": "test"}
_WANTED = re.compile(r"/(reviews|parsed_pdfs)/[^/]+\.json$")


class PeerRead(PaperBuilder):
    """One section of PeerRead, in its own splits."""

    def sources(self) -> list[Path]:
        root = self.path or cache.entry("downloads/peerread", URL, _download)
        if root.is_file():
            archive, key = root, cache.fingerprint([root])
            root = cache.entry("downloads/peerread", key, lambda draft: _unpack(archive, draft))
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
        for name in sorted(names | parses.keys()):
            path = folder / "reviews" / f"{name}.json"
            review = files.read_json(path) if name in names else {}
            if not isinstance(review, dict) or review.get("accepted") not in (True, False, None):
                raise UserError(f"{path}: expected an object whose 'accepted' is true or false")
            parse = parsed.read(parses[name], name) if name in parses else Paper(name)
            yield Paper(
                id=name,
                title=review.get("title") or parse.title,
                # Either abstract can be cut short.
                abstract=max(review.get("abstract") or "", parse.abstract, key=len),
                body=parse.body,
                accepted=review.get("accepted"),
            )


def _download(folder: Path) -> None:
    archive = folder / "master.zip"
    try:
        download.fetch(download.session(), URL, archive, progress=True)
    except requests.RequestException as error:
        raise download.unreachable(URL, error, "give a copy with --config.data.path") from None
    _unpack(archive, folder)
    archive.unlink()


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(folder, [name for name in zipped.namelist() if _WANTED.search(name)])
    except zipfile.BadZipFile:
        raise UserError(f"{archive} is not a whole zip archive of PeerRead") from None
