"""Downloads that retry, and that never leave half a file."""

import contextlib
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry

from gestalt_jax import files
from gestalt_jax.errors import UserError
from gestalt_jax.terminal import bar

TIMEOUT_SECONDS = 60
DROPPED = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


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
    # The session's Retry does not cover a connection that drops within the body of a reply.
    with contextlib.suppress(requests.exceptions.ChunkedEncodingError):
        return _save(client, url, path, progress)
    _save(client, url, path, progress)


def _save(client: requests.Session, url: str, path: Path, progress: bool) -> None:
    with client.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        with (
            files.drafting(path) as draft,
            draft.open("wb") as file,
            bar(None, "Downloading", shown=progress, unit="B", unit_scale=True) as counter,
        ):
            for block in response.iter_content(1 << 16):
                counter.update(file.write(block))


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
    from huggingface_hub import errors

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    for filename in filenames:
        try:
            return Path(huggingface_hub.hf_hub_download(repository, filename))
        except errors.RemoteEntryNotFoundError:
            continue
        except errors.GatedRepoError:
            raise UserError(
                f"{repository} is gated; accept its terms on the hub and set HF_TOKEN, or {remedy}"
            ) from None
        except errors.RepositoryNotFoundError:
            raise UserError(
                f"the hub has no public model '{repository}'; check the name, or {remedy}"
            ) from None
        except Exception as error:  # the hub's errors and its HTTP client's share no base class
            # Without a network, a later file may still be in the hub's cache.
            cached = (huggingface_hub.try_to_load_from_cache(repository, f) for f in filenames)
            if path := next((each for each in cached if isinstance(each, str)), None):
                return Path(path)
            cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
            raise unreachable(f"{filename} from {repository}", cause, remedy) from None
    raise UserError(f"{repository} on the hub has no {' or '.join(filenames)}; {remedy}")
