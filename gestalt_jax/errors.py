"""The two kinds of failure that are not bugs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


class UserError(Exception):
    """A mistake that the user can mend. The command line prints it without a traceback."""


class NotText(UserError):
    """A file is not in the encoding that it was opened with."""

    def __init__(self, where: str, remedy: str = "save it again as UTF-8") -> None:
        super().__init__(f"{where}; {remedy}")
        self.where = where


@dataclass(frozen=True)
class Unreadable:
    """Stands in for one paper that could not be read, so that the others go on."""

    id: str
    reason: str
    cells: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)  # its row
    whole_table: bool = field(default=False, compare=False, repr=False)  # and not just one paper
    origin: str = field(default="", compare=False, repr=False)  # the input that it came from
