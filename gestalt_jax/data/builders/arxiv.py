"""PDFs from arXiv, by their ids."""

import re
import time
from collections.abc import Iterable
from pathlib import Path

import requests

from gestalt_jax import cache, files
from gestalt_jax.data import download
from gestalt_jax.progress import bar

URL = "https://export.arxiv.org/pdf/{}v1"  # the first version, since a later one may name a venue
PAUSE_SECONDS = 3.0  # between requests, as arXiv's terms ask
_ID = re.compile(r"\d{4}\.\d{4,5}")


def pdfs(ids: Iterable[str], remedy: str) -> dict[str, Path]:
    """Those that arXiv has. Each is kept as it arrives, so an interrupted download continues."""
    folder, client = cache.root() / "downloads" / "arxiv", download.session()
    paths = {each: folder / f"{each}.pdf" for each in ids if _ID.fullmatch(each)}
    wanted = {
        e: p for e, p in paths.items() if not p.exists() and not p.with_suffix(".none").exists()
    }
    for paper, path in bar(wanted.items(), "Downloading from arXiv", shown=bool(wanted)):
        url = URL.format(paper)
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
