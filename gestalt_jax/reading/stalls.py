"""Notes the papers whose worker timed out or was killed. That may be the machine's fault."""

import contextlib
import contextvars
from collections.abc import Iterator

_ids = contextvars.ContextVar[set[str] | None]("ids", default=None)


@contextlib.contextmanager
def noted() -> Iterator[set[str]]:
    """The ids of those that stall within this, so that a cache does not take that as final."""
    before = _ids.set(ids := set[str]())
    try:
        yield ids
    finally:
        _ids.reset(before)


def note(paper_id: str) -> None:
    if (ids := _ids.get()) is not None:
        ids.add(paper_id)
