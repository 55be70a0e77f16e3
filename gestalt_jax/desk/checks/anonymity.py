"""`anonymity`: whatever names the authors of a paper that is under double-blind review."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gestalt_jax.desk.checks import (
    Finding,
    NotRun,
    Occurrence,
    Results,
    occurrences,
    severity,
    venues,
)
from gestalt_jax.desk.checks.venues import Venue
from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.reading import heuristics
from gestalt_jax.reading.document import Document, Part, Passage, Place

_STAND_IN = re.compile(
    r"(?i)\banon|\b(blind(ed)?|redacted|omitted|withheld|under review|xxx+)\b|@(example|domain)\."
    r"|(paper|submission) ?(id\b|#)|\b(first|second|third|co-?) ?author|author ?(\d|one|two|name)"
)
_INSTITUTION = re.compile(
    r"Universi|Institut|College|Department|\bDept\b|School of|Laborator|\bLabs?\b|Academy"
    r"|Cent(er|re) for|\b(Inc|Ltd|GmbH)\b|[A-Z]\w+ Research\b"
)
_NAME = re.compile(
    r"(?:[A-ZÀ-Þ][^\W\d_A-Z][^\W\d_]*[ '’-]|[A-Z]\. ?){1,3}(?:(?:v[ao]n|d[aeiu][lnr]?) ){0,2}"
    r"[A-ZÀ-Þ][^\W\d_A-Z]+"
)
_EMAIL = re.compile(
    r"(\{[^{}@]{1,200}\}|(?<![\w.+-])[\w.+-]{1,64})@[A-Za-z][\w-]{1,60}(\.[a-z-]{2,30})+\b"
)
_CONTACT = re.compile(r"(?i)correspond|contact|e-?mails?( address(es)?)?:")
_THANKS = re.compile(
    r"(?i)\b(we|authors?)( \w+){0,3} (thank|are (grateful|indebted) to|gratefully acknowledge)\b"
    r"|\b(work|research|study|project) (\w+ ){1,4}(supported|funded|sponsored) (\w+ ){0,3}by\b"
    r"|\bwork (\w+ ){0,2}(done|performed|conducted|completed) (while|during an? intern|at\b)"
)
_GRATITUDE = re.compile(r"(?i)thank|grat[ei]|support|fund|grant|acknowledge|contribut")
_NAMES_SOMEONE = re.compile(r"[\w,] [A-Z]\w|\d{4}")
_NO_PERSON = re.compile(
    r"(?i)\b(user|admin\w*|authors?|owner|unknown|docx|microsoft|(pdf|la)?tex|office|adobe|paper"
    r"|submission|conference)\b|^\W*$"
)
_MAY_HIDE_AUTHORS = re.compile(r"\\documentclass(?!.*\{article\})|\\usepackage.*(\d\d|review|anon)")


def anonymity(document: Document, venue: Venue) -> Results:
    if not venue.rules.anonymous:
        yield NotRun("anonymity", "the rules do not ask for it")
        return
    found = [*_switches(document, venue)]
    # In review mode a venue's style prints neither the \author nor NeurIPS's acknowledgements.
    is_hidden = bool(document.source and venue.template and not found)
    has_option = any(re.match(r"\\.*anonymous", each.text) for each in document.imprint)
    if not is_hidden and not has_option:
        found += _author_block(document, is_styled=bool(found or venue.template))
    found += [*_addresses(document), *_links(document), *_metadata(document)]
    if not (is_hidden and any(each.text.startswith(r"\begin{ack") for each in document.imprint)):
        found += _thanks(document, venue)
    for passage, is_sure, message in found:
        message += "" if venue.rules.name else " This matters only if review is anonymous."
        level = severity(is_sure and venue.rules.name)
        yield Finding("anonymity", level, passage.place, passage.text, message)


Leaks = Iterator[tuple[Passage, bool, str]]  # each with whether it is sure, and the message


def _switches(document: Document, venue: Venue) -> Leaks:
    rules = venue.template.editions[-1] if venue.template else venue.rules
    for passage in document.imprint:
        if found := next(filter(None, (re.search(p, passage.text) for p in rules.final)), None):
            message = "The template is in its final or preprint mode. Switch it to review mode."
            yield Passage(found[0], passage.place), True, message
            return


def _author_block(document: Document, *, is_styled: bool) -> Leaks:
    has_stand_in = any(_STAND_IN.search(each.text) for each in document.byline)
    lines = [
        each
        for each in document.byline
        if not _STAND_IN.search(each.text) and not heuristics.caption_label(each.text)
    ]
    placed = [each for each in lines if _INSTITUTION.search(each.text) or _EMAIL.search(each.text)]
    # Under the stand-in there may be a figure's labels, and above it a subtitle.
    named = [each for each in lines[:3] if len(_names(each.text)) > has_stand_in]
    named = [each for each in named if "," in each.text or not has_stand_in]
    if named or placed:
        is_sure = bool(placed) or is_styled or len(_names(named[0].text)) > 1
        if has_stand_in:
            is_sure = bool(named and placed)
        elif document.source and not is_styled:
            is_sure = not any(_MAY_HIDE_AUTHORS.match(each.text) for each in document.imprint)
        yield (named or placed)[0], is_sure, "The authors seem to be named. Remove their block."


def _names(text: str) -> list[str]:
    words = re.findall(r"[^\W\d_]{2,}", text)
    is_phrase = any(word in FUNCTION_WORDS and word != "and" for word in words[:4])
    spelt = text.title() if text.isupper() and "," in text else text
    return [] if is_phrase or heuristics.is_prose(text) else _NAME.findall(spelt)


def _addresses(document: Document) -> Leaks:
    """An address in the text is as often part of an example."""
    byline = [] if document.source else _as_parts(document.byline)
    seen: set[str] = set()
    has_contact = False
    text = filter(None, [document.abstract, *document.main])
    for each in occurrences(_EMAIL, [*byline, *_notes(document), *text]):
        if not _STAND_IN.search(address := each.match[0]) and address not in seen:
            seen.add(address)
            is_note = each.part.kind == "aside" and _CONTACT.search(each.before)
            is_sure = bool(is_note or each.part in byline)
            if not (is_sure and has_contact):
                yield Passage(address, each.place), is_sure, "An e-mail address. Remove it."
            has_contact |= is_sure


def _thanks(document: Document, venue: Venue) -> Leaks:
    parts, rules = document.parts, venue.rules
    remedy = "Leave them out until the paper is accepted."
    for part, following in zip(parts, [*parts[1:], parts[-1]], strict=True):
        if venues.statement_of(part) != "acknowledgements":
            continue
        text = following.text if part.kind == "heading" else part.text.partition(" ")[2]
        names_someone = _NAMES_SOMEONE.search(text) and not following.kind == part.kind == "heading"
        if rules.bans_thanks and _GRATITUDE.search(text):
            is_sure = bool(names_someone) and "bans_thanks" not in venue.doubtful
            message = f"{rules.title} bans acknowledgements during review. {remedy}"
            yield Passage(text, part.place), is_sure, message + venue.caveat("bans_thanks")
            return
        if names_someone:
            yield Passage(text, part.place), False, f"Credits can tell who wrote it. {remedy}"
            return
    for each in occurrences(_THANKS, [*_notes(document), *parts]):
        rest = each.part.text[each.match.start() :][:200]
        if _NAMES_SOMEONE.search(rest.partition(". ")[0]):
            yield Passage(rest, each.place), False, f"Credits can tell who wrote it. {remedy}"
            return


def _links(document: Document) -> Leaks:
    parts = (*_notes(document), *document.parts, *_as_parts(document.links))
    for passage, owner in own_links(parts):
        fault = (
            f"names “{owner}”, which may tell who wrote the paper"
            if owner
            else "may show its owner, or log its visitors"
        )
        yield passage, False, f"This link {fault}. Use an anonymous copy."


def _notes(document: Document) -> list[Part]:
    """Running heads and the title's footnotes. LaTeX's imprint is only commands."""
    return _as_parts([each for each in document.imprint if not each.text.startswith("\\")])


def _as_parts(passages: Iterable[Passage]) -> list[Part]:
    return [Part("aside", each.text, each.place) for each in passages]


def _metadata(document: Document) -> Leaks:
    for name in document.creators:
        if not _STAND_IN.search(name) and not _NO_PERSON.search(name):
            message = "The file's properties name an author. Clear that field, and save it again."
            yield Passage(name, Place("the file's metadata")), bool(_NAME.search(name)), message


_OWNED_LINK = re.compile(
    r"(?i)\b(?:(?:github\.com|gitlab\.com|bitbucket\.org|huggingface\.co(?:/datasets|/spaces)?"
    r"|wandb\.ai|sites\.google\.com/(?:view|site))/ ?(?P<owner>[\w.-]*\w)"
    r"|(?P<site>[\w-]{1,60})\. ?github\. ?io|[\w.]{1,60}/[~∼˜](?P<user>\w+)"
    r"|(?P<shared>dropbox\.com|drive\.google\.com))[^\s)]*"
)
_CLAIM = re.compile(
    r"(?i)\b(our|we (\w+ ){0,2}(release|provide|publish|open.?source|share|make))\b"
    r"|(project|demo) (web)?(page|site)|^\W*\d?\W*((the|all|source) )*(code|website|data and code)"
    r"|\b(codes?|implementation)\b[^.]{0,60}\b(available|released|found)\b"
)
_BORROWED = re.compile(
    r"(?i)\b(we (\w+ )?(use|utili[sz]e|adopt|adapt|follow|employ|buil[dt])|using|based|built on"
    r"|builds? (up)?on|adapted|official|original|their|baselines?|et al|taken from|provided by)"
)
_RELEASE = re.compile(r"(?i)\b(our (\w+ )?code|we (\w+ )?release)\b")
_ANONYMOUS = re.compile(r"(?i)(?<![a-z])anon|anonym")


def own_links(parts: Sequence[Part]) -> Iterator[tuple[Passage, str]]:
    """Each with the account that it names, or with "" if it is to a shared drive."""
    promised = {each.place for each in occurrences(_RELEASE, parts)}
    seen = set()
    for each in occurrences(_OWNED_LINK, (p for p in parts if "/" in p.text or ".io" in p.text)):
        owner = each.match[each.match.lastgroup or 0]
        # A footnote may hold only the address, where its page or line announces the code.
        is_own = _is_claimed(each) or (len(each.before) < 20 and each.place in promised)
        if is_own and owner not in seen and not _ANONYMOUS.search(owner):
            seen.add(owner)
            yield Passage(each.quote, each.place), "" if each.match["shared"] else owner


def _is_claimed(link: Occurrence) -> bool:
    is_said = _CLAIM.search(link.before) and not _BORROWED.search(link.before)
    return bool(is_said) or link.part.kind == "abstract"
