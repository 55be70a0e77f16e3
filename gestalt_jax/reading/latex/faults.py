"""Sifts what the typesetter could not find, since packages define things in ways that it misses."""

import dataclasses
import itertools
import re
from collections.abc import Iterator

from gestalt_jax.reading.document import Passage, Place, SourceFaults, Unread
from gestalt_jax.reading.latex.typesetter import Typesetter

_BY_OPTION = re.compile(r"(?:label|to name) ?= ?\{?([^\s,{}\]]+)")
_WRITTEN = re.compile(r"\\begin\{filecontents\*?\}(?:\[[^\]]*\])?\{([^{}]+)\}")
_OTHER_LABELS = re.compile(r"\\externaldocument|newlabel|\\newtcbtheorem")
_END = re.compile(r"(?m)^(?:[^%\n]|(?<=\\)%)*\\end ?\{document\}")
_WITH_TEX = ("IEEEabrv", "IEEEfull")


def sifted(typesetter: Typesetter) -> tuple[tuple[Passage, ...], SourceFaults]:
    """The broken references, and the other faults."""
    expander, known = typesetter.expander, typesetter.references
    text = "\n".join(each for name, each in expander.sources.items() if name.endswith(".tex"))
    labels = {"LastPage", *_BY_OPTION.findall(text)}
    supplied = {*_WITH_TEX, *(n for f in _WRITTEN.findall(text) for n in (f, f.rpartition(".")[0]))}
    # With a file missing, its labels are too, and that says nothing about the paper.
    is_whole = not any("was not read" in doubt for doubt in expander.doubts)
    return tuple(each for each in known.broken if is_whole and _key(each) not in labels), (
        dataclasses.replace(
            expander.faults,
            missing_files=[e for e in expander.faults.missing_files if _key(e) not in supplied],
            repeated_labels=known.repeated_labels,
            unclosed=list(itertools.starmap(Passage, typesetter.stream.unclosed)),
            is_whole=is_whole,
            has_labels=not _OTHER_LABELS.search(text),
            has_entries=known.is_complete or not known.cited,
        )
    )


def cut_off(typesetter: Typesetter) -> Iterator[Unread]:
    """A document that is begun and never ended, as after a copy that broke off."""
    sources, main = typesetter.expander.sources, typesetter.expander.files.main
    has_end = any(_END.search(text) for text in sources.values())
    if any(each.name == "document" for each in typesetter.environments.open) and not has_end:
        lines = sources[main].rstrip().split("\n")
        fault = f"{main} stops without \\end{{document}}, so any rest of the paper was not read."
        yield Unread(Place(main, line=len(lines)), lines[-1], fault, "Restore its end.", True)


def _key(command: Passage) -> str:
    return command.text.partition("{")[2][:-1]
