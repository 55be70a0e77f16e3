"""Downloads that retry, and that never leave half a file."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm

from gestalt_jax.errors import UserError

TIMEOUT_SECONDS = 60


def session(retries: int = 5) -> requests.Session:
    """Backs off on overload, for as long as the server's Retry-After asks."""
    busy = (429, 500, 502, 503, 504)
    retry = Retry(retries, connect=1, backoff_factor=1, status_forcelist=busy) if retries else 0
    client = requests.Session()
    client.headers["User-Agent"] = "gestalt_jax (research on scholarly documents)"
    for scheme in ("http://", "https://"):
        client.mount(scheme, HTTPAdapter(max_retries=retry))
    return client


def fetch(client: requests.Session, url: str, path: Path, *, progress: bool = False) -> None:
    """Saves `url` at `path`. Raises `requests.RequestException`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".part")
    with client.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        with (
            draft.open("wb") as file,
            tqdm(desc="Downloading", unit="B", unit_scale=True, disable=not progress) as bar,
        ):
            for block in response.iter_content(1 << 16):
                bar.update(file.write(block))
    draft.replace(path)


def unreachable(url: str, error: Exception, remedy: str) -> UserError:
    response = getattr(error, "response", None)
    cause = f"HTTP {response.status_code}" if response is not None else type(error).__name__
    return UserError(f"could not download {url} ({cause}); check the network, or {remedy}")


def is_hub_name(source: str) -> bool:
    """`owner/model`, unless a local path has that name."""
    named = re.fullmatch(r"\w[\w.-]*/[\w.-]+(?<!\.safetensors)", source)
    return bool(named) and not Path(source).exists()


def from_hub(repository: str, filenames: Sequence[str], remedy: str) -> Path:
    """The first of these files that the repository has."""
    import huggingface_hub

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    for filename in filenames:
        try:
            return Path(huggingface_hub.hf_hub_download(repository, filename))
        except huggingface_hub.errors.EntryNotFoundError as error:
            failure: Exception = error
        except Exception as error:  # the hub's errors and its HTTP client's share no base class
            failure = error
            break
    raise unreachable(f"{' or '.join(filenames)} from {repository}", failure, remedy)
