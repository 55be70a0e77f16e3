"""The two kinds of failure that are not bugs."""

from dataclasses import dataclass


class UserError(Exception):
    """A mistake that the user can mend. The command line prints it without a traceback."""


@dataclass(frozen=True)
class Unreadable:
    """Stands in for one paper that could not be read, so that the others go on."""

    id: str
    reason: str
