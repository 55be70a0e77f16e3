"""`anonymity`: whatever names the authors of a paper that is under double-blind review."""

import re
from collections.abc import Iterable, Sequence

from gestalt_jax.desk.checks import (
    Finding,
    Leaks,
    NotRun,
    Occurrence,
    Results,
    as_parts,
    links,
    metadata,
    occurrences,
    self_citations,
    severity,
    venues,
)
from gestalt_jax.desk.checks.authors import EMAIL, INSTITUTION, NAME, STAND_IN, Authors
from gestalt_jax.desk.checks.venues import Venue
from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.reading import heuristics
from gestalt_jax.reading.document import Document, Part, Passage, Place

_CONTACT = re.compile(r"(?i)correspond|contact|e-?mails?( address(es)?)?:")
_THANKS = re.compile(
    r"(?i)\b(we|authors?)( \w+){0,3} (thank|are (grateful|indebted) to|gratefully acknowledge)\b"
    r"|\b(work|research|study|project) (\w+ ){1,4}(supported|funded|sponsored) (\w+ ){0,3}by\b"
    r"|\bwork (\w+ ){0,2}(done|performed|conducted|completed) (while|during an? intern|at\b)"
)
_GRATITUDE = re.compile(r"(?i)thank|grat[ei]|support|fund|grant|acknowledge|contribut")
_LEFT_OUT = re.compile(r"(?i)\W*(\w+ ){0,3}(omitted|withheld|redacted|removed|anonymi[sz]ed)\b")
_NAMES_SOMEONE = re.compile(r"[\w,] [A-Z]\w|\d{4}")
_TEMPLATES_AUTHORS = re.compile(r"Hippocampus|Lastname1|First Author|AAAI Press Staff")
_CITED = re.compile(
    r"(?:,? and|,) [A-Z][\w. -]{2,30}? (?=[(\[])[(\[][^()]{0,40}\d"
    r"| \([A-Z][^()]{1,40}\d{4}| et al|,? ?[(\[]?(19|20)\d\d| ?\[\d"
)
_LABEL = re.compile(r"(?i)(appendix|section|figure|table|part|type|model) $")  # as in "A. One"
_PUBLICATION = re.compile(r"arXiv|Proceedings|Journal|Conference|Transactions|\bpp\. ")
_OF_OUR_PLACE = re.compile(
    r"(?i)\b(irb|ethics (board|committee)|review board"
    r"|our (university|lab|campus|institut|hospital)"
    r"|where (we|the authors)"
    r"|recruited|(computing|gpu|hpc) (cluster|centre|center|resources)|supported by|funded by)"
)
_COPYRIGHT = re.compile(r"(?:©|\(c\)|Copyright(?: ©)?) ?(?:19|20)\d\d,? (?:by )?")
_PUBLISHER = re.compile(
    r"(?i)author|association|anonym|copyright|ieee|acm|springer|elsevier|\binc\b"
)
_MAY_HIDE_AUTHORS = re.compile(r"\\documentclass(?!.*\{article\})|\\usepackage.*(\d\d|review|anon)")


def anonymity(document: Document, venue: Venue, given: Authors) -> Results:
    if not venue.rules.anonymous:
        yield NotRun("anonymity", "the rules do not ask for it")
        return
    found = [*_switches(document, venue)]
    # In review mode a venue's style prints neither the \author nor NeurIPS's acknowledgements.
    is_hidden = bool(document.source and venue.template and not found)
    has_option = any(re.match(r"\\.*anonymous", each.text) for each in document.imprint)
    if not is_hidden and not has_option:
        found += _author_block(document, is_styled=bool(found or venue.template))
    declared = "; ".join(document.authors)
    authors = given if _TEMPLATES_AUTHORS.search(declared) else given | Authors.parse(declared)
    is_named = any(is_sure for _, is_sure, _ in found)  # then more of the same says nothing new
    text = [*_notes(document), *document.parts]
    byline = [] if document.source else as_parts(document.byline)
    found += [*_addresses(document, authors), *metadata.leaks(document, authors)]
    found += _links([*text, *as_parts(document.links)], venue, authors)
    found += self_citations.leaks(document, text, authors)
    if not is_named:
        named = [*_own_names([*byline, *text], authors), *_own_places(text, authors)]
        found += named or _licences(text)
    if not (is_hidden and any(each.text.startswith(r"\begin{ack") for each in document.imprint)):
        found += _thanks(document, venue)
    yield from _findings(found, bool(venue.rules.name or given))


def of_form(abstract: str, venue: Venue, authors: Authors) -> Results:
    """Reviewers also see the abstract that was typed into the submission form."""
    parts = [Part("abstract", abstract, Place("the form's abstract"))]
    if venue.rules.anonymous:
        found = [*_links(parts, venue, authors), *_own_names(parts, authors)]
        found += _addresses(Document(abstract=parts[0]), authors)
        yield from _findings(found, bool(venue.rules.name or authors))


def _findings(leaks: Iterable[tuple[Passage, bool, str]], is_asked_for: bool) -> Results:
    for passage, is_sure, message in leaks:
        message += "" if is_asked_for else " This matters only if review is anonymous."
        level = severity(is_sure and is_asked_for)
        yield Finding("anonymity", level, passage.place, passage.text, message)


def _switches(document: Document, venue: Venue) -> Leaks:
    rules = venue.of_template
    for passage in document.imprint:
        if found := next(filter(None, (re.search(p, passage.text) for p in rules.final)), None):
            message = "The template is in its final or preprint mode. Switch it to review mode."
            yield Passage(found[0], passage.place), True, message
            return


def _author_block(document: Document, *, is_styled: bool) -> Leaks:
    has_stand_in = any(STAND_IN.search(each.text) for each in document.byline)
    lines = [
        each
        for each in document.byline
        if not STAND_IN.search(each.text) and not heuristics.caption_label(each.text)
    ]
    placed = [each for each in lines if INSTITUTION.search(each.text) or EMAIL.search(each.text)]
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
    return [] if is_phrase or heuristics.is_prose(text) else NAME.findall(spelt)


def _addresses(document: Document, authors: Authors) -> Leaks:
    """An address in the text is as often part of an example."""
    byline = [] if document.source else as_parts(document.byline)
    seen: set[str] = set()
    has_contact = False
    text = filter(None, [document.abstract, *document.main])
    others = (*document.appendix, *as_parts(document.links))
    later = (p for p in others if any(e in p.text.lower() for e in authors.emails))
    searched = (*byline, *_notes(document), *text, *later)
    for each in occurrences(EMAIL, [part for part in searched if "@" in part.text]):
        if not STAND_IN.search(address := each.match[0]) and address not in seen:
            seen.add(address)
            is_note = each.part.kind == "aside" and _CONTACT.search(each.before)
            is_sure = bool(is_note or each.part in byline or address.lower() in authors.emails)
            if not is_sure and authors.emails and not authors.place_in(address):
                continue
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
        if _LEFT_OUT.match(text):
            return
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


def _links(parts: Sequence[Part], venue: Venue, authors: Authors) -> Leaks:
    seen = set()
    for link in links.find(parts):
        if link.owner in seen:
            continue
        if not link.owner and link.seems_own:
            is_sure = venue.rules.bans_shared_drives and link.is_called_own
            fault = "may show its owner, or log its visitors"
        elif link.owner and authors.own(link.owner, is_claimed=link.seems_own):
            is_sure, fault = True, f"names “{link.owner}”, which is an author's account"
        elif link.owner and (link.is_called_own if authors else link.seems_own):
            is_sure, fault = False, f"names “{link.owner}”, which may tell who wrote the paper"
        else:
            continue
        seen.add(link.owner)
        yield link.passage, is_sure, f"This link {fault}. Use an anonymous copy."


def _own_names(parts: Sequence[Part], authors: Authors) -> Leaks:
    """Outside the references, where everyone may cite themselves."""
    seen = set()
    for part in parts:
        for found in authors.named_in(part.text):
            each, (start, end) = Occurrence(part, found), found.span()
            is_name = part.text[start].isupper() and part.text[start:end].split()[-1][0].isupper()
            is_cited = _CITED.match(part.text, end) or _is_entry(part)
            if is_name and not is_cited and not _LABEL.search(each.before) and found[0] not in seen:
                seen.add(found[0])
                yield Passage(each.quote, each.place), True, "This names an author. Remove it."


def _is_entry(part: Part) -> bool:
    """One that the reader has taken for text, as from an appendix's own list."""
    return bool(heuristics.YEAR.search(part.text) and _PUBLICATION.search(part.text))


def _own_places(parts: Sequence[Part], authors: Authors) -> Leaks:
    """A university's name is as often that of a dataset."""
    for each in occurrences(_OF_OUR_PLACE, parts) if authors.affiliations else ():
        sentence = each.before + each.part.text[each.match.start() :][:200].partition(". ")[0]
        if place := authors.place_in(sentence):
            message = f"This ties the work to {place}, which is an author's. Leave the name out."
            yield Passage(sentence, each.place), False, message
            return


def _licences(parts: Sequence[Part]) -> Leaks:
    for each in occurrences(_COPYRIGHT, parts):
        if (named := NAME.match(each.part.text, each.match.end())) and not _PUBLISHER.search(
            each.part.text[named.start() :][:60]
        ):
            yield Passage(each.quote, each.place), False, "This notice names someone. Remove it."
            return


def _notes(document: Document) -> list[Part]:
    """Running heads and the title's footnotes. LaTeX's imprint is only commands."""
    return as_parts([each for each in document.imprint if not each.text.startswith("\\")])
