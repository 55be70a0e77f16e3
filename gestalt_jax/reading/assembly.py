"""From a format's parts, in reading order, to a `Document`."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from gestalt_jax.reading import heuristics
from gestalt_jax.reading.document import Document, Doubt, Kind, Part, Passage, Unread, running_text

MAX_ABSTRACT_WORDS = 500
NO_TITLE = Doubt("No title was found.", "title")
NO_ABSTRACT = Doubt("No abstract was found.", "abstract")
_LONGEST_NOTES = 150  # words, on the authors
_ABSTRACT = re.compile(r"(?i:abstract|summary)(\W*$|\s*[.:—–-]+\s*)")
_KEYWORDS = re.compile(r"(?i:key ?words?|index terms)\b")
_ENTRY_LABEL = re.compile(r"\[\w[\w+]{0,9}\]|\d{1,3}\. ")
_NAMES = re.compile(r"([^\W\d_][\w'’.-]*,? ){0,3}[^\W\d_][\w'’-]*[.,]")
_MID_ENTRY = re.compile(r"In [A-Z\d]|URL\b|\d|(?!(van|von|de[lr]?|d[aiu]) )[a-z]+\b")
_EVERY_KIND: Collection[Kind] = ("heading", "paragraph", "caption", "equation", "aside")


def assemble(
    found: Iterable[Part],
    *,
    in_body: Collection[Kind] = _EVERY_KIND,
    doubts: Sequence[Doubt] = (),
    **known: Any,
) -> Document:
    """Finds the title, abstract, references and appendix, where the format has not marked them.

    `known` are further fields of the `Document`.
    """
    every = [_labelled(part) for part in found if part.text or part.number]
    title, abstract, rest = _front_matter(every)
    byline = _byline(every, title, abstract, rest)
    known.setdefault("byline", byline)
    known["unread"] = (*text_among(byline), *known.get("unread", ()))
    start = next((i for i, part in enumerate(rest) if _heads_references(part)), len(rest))
    listed, after = _reference_list(rest[start + 1 :])
    main, appendix = split_appendix(rest[:start])
    said = [*doubts, *([] if title else [NO_TITLE])]
    if not abstract:
        said.append(NO_ABSTRACT)
    elif (length := len(abstract.text.split())) > MAX_ABSTRACT_WORDS or length < 5:
        said.append(misread_abstract(f"it has {length:,} words"))
    elif len(abstract.text) > 20 * MAX_ABSTRACT_WORDS:
        said.append(misread_abstract(f"it has {len(abstract.text):,} characters"))
    return Document(
        title,
        abstract,
        tuple(main),
        (*known.pop("references", ()), *listed),
        (*appendix, *after, *known.pop("appendix", ())),
        running_text(part for part in rest[:start] if part.kind in in_body),
        doubts=tuple(dict.fromkeys(said)),
        **known,
    )


def misread_abstract(why: str) -> Doubt:
    return Doubt(f"The abstract may be misread: {why}.", "abstract")


def split_appendix(parts: Sequence[Part]) -> tuple[list[Part], list[Part]]:
    """Some templates put the appendix before the references. It is named so, or lettered."""
    has_concluded = has_numbers = False
    for index, part in enumerate(parts):
        if part.kind != "heading":
            continue
        number, name = heuristics.split_heading(part.text)
        is_lettered = number == "A" and has_concluded and has_numbers
        is_section = index and "." not in number + part.number
        if is_lettered or (is_section and heuristics.is_appendix_heading(part.text)):
            return list(parts[:index]), list(parts[index:])
        has_concluded |= "conclu" in heuristics.only_letters(name)
        has_numbers |= number.isdecimal()
    return list(parts), []


def _labelled(part: Part) -> Part:
    """A caption may come as a plain paragraph, or as a heading because it is bold."""
    if part.kind in ("paragraph", "heading", "caption") and not part.label:
        if label := heuristics.caption_label(part.text):
            return dataclasses.replace(part, kind="caption", label=label[0], number=label[1])
        if part.kind == "heading" and heuristics.STATEMENT.match(part.text):
            return dataclasses.replace(part, kind="paragraph")
    return part


def _front_matter(parts: list[Part]) -> tuple[Part | None, Part | None, list[Part]]:
    """The title, the abstract and the text after it. Authors and addresses are dropped."""
    title = next((part for part in parts if part.kind == "title"), None)
    if title is None and parts and could_be_title(parts[0]):
        title = parts[0]
    rest = [part for part in parts if part is not title]
    if marked := [index for index, part in enumerate(rest) if part.kind == "abstract"]:
        pieces, following = [rest[index] for index in marked], rest[marked[-1] + 1 :]
    else:
        pieces, following = _unmarked_abstract(rest)
    early = itertools.takewhile(lambda part: not following or part is not following[0], rest)
    teasers = [part for part in early if part.kind == "caption"]
    if title:
        title = Part("title", re.sub(r"^Title: *", "", title.text), title.place)
    text = " ".join(piece.text for piece in pieces).strip()
    own = tuple(each for part in pieces for each in part.pieces or [Passage(part.text, part.place)])
    abstract = Part("abstract", text, pieces[0].place, pieces=own) if text else None
    return title, abstract, teasers + following


def _byline(
    parts: list[Part], title: Part | None, abstract: Part | None, rest: list[Part]
) -> tuple[Passage, ...]:
    first = abstract or next((part for part in rest if part.kind != "caption"), None)
    above = itertools.takewhile(lambda part: not first or part.place != first.place, parts)
    return tuple(
        Passage(part.text, part.place)
        for part in above
        if part.kind not in ("title", "caption") and not _ABSTRACT.match(part.text)
        if not (title and part.text.endswith(title.text))
    )


def text_among(byline: Sequence[Passage]) -> Iterator[Unread]:
    """What stands before the abstract is dropped as names and notes, but may be far more."""
    prose = [each for each in byline if heuristics.is_prose(each.text)]
    if (words := sum(len(each.text.split()) for each in prose)) > _LONGEST_NOTES:
        fault = f"{words:,} words before the abstract were not read."
        remedy = "Put the abstract first, under the heading “Abstract”."
        yield Unread(prose[0].place, prose[0].text, fault, remedy)


def could_be_title(part: Part) -> bool:
    is_section = _ABSTRACT.match(part.text) or heuristics.only_letters(part.text) == "introduction"
    return (
        part.kind in ("heading", "paragraph", "aside")
        and len(part.text.split()) <= 35
        and not is_section
        and (part.kind == "heading" or ". " not in part.text[20:])
    )


def _unmarked_abstract(parts: list[Part]) -> tuple[list[Part], list[Part]]:
    for index, part in enumerate(parts):
        if heuristics.only_letters(part.text) == "introduction":
            break
        if label := _ABSTRACT.match(part.text):
            run_in = dataclasses.replace(part, text=part.text[label.end() :])
            own, after = _paragraphs(parts[index + 1 :], MAX_ABSTRACT_WORDS, int(not run_in.text))
            kept = [each for each in after if not _KEYWORDS.match(each.text)]
            return [run_in, *own] if run_in.text else own, kept
    for index, part in enumerate(parts):
        is_numbered = part.kind == "heading" and heuristics.NUMBERED_HEADING.match(part.text)
        if is_numbered or heuristics.only_letters(part.text) == "introduction":
            return [], parts[index:]
        if part.kind == "paragraph" and heuristics.is_prose(part.text):
            # A file with only a title and a few paragraphs is an abstract and nothing else.
            own, after = _paragraphs(parts[index:], 400, 1)
            return (own, after) if own else ([part], parts[index + 1 :])
    return [], parts


def _paragraphs(
    parts: list[Part], most_words: int, else_count: int
) -> tuple[list[Part], list[Part]]:
    """The paragraphs up to a heading, or if they are too long, `else_count`; and what follows."""
    run = list(itertools.takewhile(_may_be_in_abstract, parts))
    own = [part for part in run if part.kind != "caption"]
    if sum(len(part.text.split()) for part in own) > most_words:  # no heading closes it
        own = own[:else_count]
    taken = set(map(id, own))
    return own, [part for part in parts if id(part) not in taken]


def _may_be_in_abstract(part: Part) -> bool:
    return part.kind != "heading" and not _KEYWORDS.match(part.text)


def _heads_references(part: Part) -> bool:
    is_section = part.kind in ("heading", "paragraph") and "." not in part.number
    return is_section and heuristics.is_references_heading(part.text)


def _reference_list(parts: Sequence[Part]) -> tuple[list[Part], list[Part]]:
    """The entries that these parts start with, and the parts that are left."""
    entries: list[Part] = []
    floats: list[Part] = []
    is_labelled = bool(parts and _ENTRY_LABEL.match(parts[0].text))
    for index, part in enumerate(parts):
        if part.kind == "heading" and not heuristics.YEAR.search(part.text):
            if entries and not _heads_references(part):
                return entries, [*floats, *parts[index:]]
        elif part.kind in ("caption", "equation", "aside"):
            floats.append(part)
        elif not entries or _opens_entry(part.text, entries[-1].text, is_labelled):
            entries.append(Part("reference", part.text, part.place))
        elif len(entries[-1].text) < 2000:
            entries[-1] = dataclasses.replace(entries[-1], text=f"{entries[-1].text} {part.text}")
        else:
            floats.append(part)
    return entries, floats


def _opens_entry(text: str, previous: str, is_labelled: bool) -> bool:
    """A layout parser cuts an entry in two at the foot of a column."""
    if is_labelled:
        return bool(_ENTRY_LABEL.match(text))
    is_closed = re.search(r"[.?!)\]\d]$|[/.]\S+$", previous[-60:])
    has_names = _NAMES.match(text) or heuristics.YEAR.search(text)
    return bool(is_closed and has_names and not _MID_ENTRY.match(text))
