"""A paper's title and abstract, and where its body begins."""

import dataclasses
import itertools
import re
import statistics
from collections.abc import Sequence

from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.reading import assembly, heuristics
from gestalt_jax.reading.document import Doubt
from gestalt_jax.reading.pdf.lines import Line, Typography, join_lines

_PAGES = 4  # cover sheets and a title page may come first
_HEADING = re.compile(
    r"\W{0,3}(?i:a ?b ?s ?t ?r ?a ?c ?t|s ?u ?m ?m ?a ?r ?y)(?:\W*$|\s*[.:—–|-]+\s*|\s+(?=[A-Z]))"
)
_INTRODUCTION = re.compile(r"([1I]\.?|1\.0) +[A-Z][^.]{2,60}$|(?i:([\dI]\W*)?i ?ntroduction\W*$)")
_INDEX_TERMS = re.compile(
    r"(?i:(additional )?k ?ey[ -]?words?( and phrases)?|index terms|ccs concepts|general terms"
    r"|(categories and )?subject (descriptors|headings|areas|terms)"
    r"|(\S+ ){0,3}(subject )?classifications?( codes)?(?=\W*:)|pacs( numbers?| nos)?|msc|jel)"
    r"(\s*[:.—–(-]|$| (?=[A-Z\d]))"
)
_PART = re.compile(  # of a structured abstract
    r"(?i:background|context|importance|introduction|objectives?|aims?|purpose|motivation"
    r"|(\w+ ){0,3}(design|methods?|methodology|findings)|setting|participants|results?|discussion"
    r"|conclusions?|interpretation|significance|availability)( and \w+|/\w+)*\s*([:.—–]|$)"
)
_LAST_PART = re.compile(r"(?i:conclusion|interpretation|discussion)")
_RIGHTS = re.compile(r"©|\b[cC]opyright\b.{0,6}\d{4}|^c ?\W? ?\d{4}\b")


@dataclasses.dataclass(frozen=True)
class FrontMatter:
    title: str
    abstract: str
    page: int  # on which the paper starts, after any cover
    end: int  # the index of the first line after the abstract
    following: list[Line]  # the lines from there on, without any authors' names
    doubts: list[Doubt]
    byline: Sequence[Line] = ()  # between the title and the abstract, and on any cover


@dataclasses.dataclass(frozen=True)
class Abstract:
    lines: list[Line]
    first: int  # the index of its heading, or of its first line
    end: int  # the index at which the body starts
    is_sure: bool


def find(lines: Sequence[Line], usual: Typography) -> FrontMatter:
    found = _find_abstract(lines, usual)
    if found:
        text, start, end = (
            _trimmed(join_lines(found.lines, usual)),
            lines[found.first],
            found.end,
        )
    else:
        end = next((i for i, line in enumerate(lines) if _opens_body(line, usual)), 0)
        text, start = "", lines[end]
    opening = text or " ".join(line.text for line in lines[end : end + 40])

    # A manuscript may have its title on a page of its own, before the abstract's.
    above = [x for x in lines if x.page == start.page and x.baseline < start.baseline - 1]
    title, is_on_topic = _find_title(above, opening, usual)
    for page in range(start.page):
        earlier, fits = _find_title([x for x in lines if x.page == page], opening, usual)
        if not title or (fits and not is_on_topic):
            title, is_on_topic = earlier, fits
    heading = join_lines(title, usual).rstrip("*∗†‡⋆ ")
    following = [line for line in lines[end:] if not _is_byline(line, start, usual)]
    named = [line for line in above if _is_byline(line, start, usual)]
    under = title[-1].baseline if title and title[-1].page == start.page else 0
    byline = [line for line in named if line.baseline > under]
    # A title page or a cover sheet is no part of the text, but may name the authors.
    covers = itertools.takewhile(lambda line: line.page < start.page, lines)
    last = title[-1] if title else start
    byline += [x for x in covers if x.page != last.page or x.baseline > last.baseline]
    doubts = _doubts(heading, text, is_on_topic, found)
    return FrontMatter(heading, text, start.page, end, following, doubts, byline)


def _opens_body(line: Line, usual: Typography) -> bool:
    is_text = heuristics.is_prose(line.text) and abs(line.size - usual.size) < 0.05 * usual.size
    return (is_text and not line.bold) or heuristics.only_letters(line.text) == "introduction"


def _doubts(title: str, abstract: str, is_on_topic: bool, found: Abstract | None) -> list[Doubt]:
    said, length = [], len(abstract.split())
    if not title:
        said.append(assembly.NO_TITLE)
    elif not is_on_topic or len(title.split()) > 35:
        said.append(Doubt("The title may be misread.", "title"))
    if re.search(r"[a-z][#$%!\ufffd][a-z]", re.sub(r"\S*/\S*", "", f"{title} {abstract}")):
        said.append(Doubt("Some letters are misread, since the PDF's fonts do not name them."))
    if not found or not abstract:
        said.append(assembly.NO_ABSTRACT)
    elif not found.is_sure:
        unmarked = "The abstract has no heading before or after it, and may be misread."
        said.append(Doubt(unmarked, "abstract"))
    elif not 30 <= length <= 500:
        said.append(assembly.misread_abstract(f"it has {length} words"))
    elif not heuristics.ends_sentence(abstract) and "/" not in abstract[-60:]:
        said.append(assembly.misread_abstract("it ends within a sentence"))
    return said


def _find_title(lines: Sequence[Line], opening: str, usual: Typography) -> tuple[list[Line], bool]:
    """The title's lines, and whether they share any word with the paper's `opening`.

    The title is the most prominent block of type. A journal's name can be larger still, but it
    has little in common with the abstract.
    """
    blocks, known = _title_blocks(lines), _stems(opening)
    if not blocks:
        return [], False

    def stems(block: list[Line]) -> set[str]:
        return _stems(" ".join(line.text for line in block))

    def is_on_topic(block: list[Line]) -> bool:
        return len(stems(block) & known) >= 0.4 * len(stems(block)) > 0

    def prominence(block: list[Line]) -> float:
        return round(max(line.size for line in block) * 2) / 2 + 0.25 * block[0].bold

    ranked = sorted(blocks, key=prominence, reverse=True)
    title = ranked[0]
    for other in ranked[1:6]:
        line, last = other[0], title[-1]
        shared, best = len(stems(other) & known), len(stems(title) & known)
        stands_out = line.size > 1.1 * usual.size or line.bold or line.text.isupper()
        is_close_below = 0 < line.baseline - last.baseline < 1.8 * last.size
        is_subtitle = best and is_close_below and line.bold <= last.bold
        may_be_masthead = best < 0.6 * len(stems(title)) or len(stems(title)) < 3
        is_nearly_as_large = line.size > 0.9 * last.size and line.baseline > last.baseline
        is_clearly_nearer = is_on_topic(other) and shared >= best + 2
        is_better = is_clearly_nearer or (is_nearly_as_large and shared > max(best, 1))
        if stands_out and may_be_masthead and is_better and not is_subtitle:
            title = other
    below = blocks[blocks.index(title) + 1 :]
    if title[-1].text.endswith(":") and below and is_on_topic(below[0]):
        title = title + below[0]
    return title, bool(stems(title) & known)


def _title_blocks(lines: Sequence[Line]) -> list[list[Line]]:
    """Runs of lines in one type, one under the other."""
    blocks: list[list[Line]] = []
    worded = [line for line in lines if sum(map(str.isalpha, line.text)) > 2 - line.text.isupper()]
    for line in sorted(worded, key=lambda line: line.baseline):
        block = next(
            (block for block in reversed(blocks) if _continues_block(block[-1], line)), None
        )
        if block:
            block.append(line)
        else:
            blocks.append([line])
    return blocks


def _continues_block(last: Line, line: Line) -> bool:
    step, overlaps = (
        line.baseline - last.baseline,
        line.left < last.right and last.left < line.right,
    )
    capitals = heuristics.is_capitals(last.text + line.text)  # a line may have only small ones
    same_size = min(line.size, last.size) > (0.75 if capitals else 0.93) * max(line.size, last.size)
    same_font = (
        line.font == last.font
        or (line.bold and last.bold)
        or (capitals and step < 1.25 * max(line.size, last.size))  # a name or a formula fills it
        or (
            not line.bold
            and not last.bold
            and abs(line.size - last.size) < 0.1
            and step < 1.4 * last.size
        )
    )
    return (
        overlaps
        and 0 < step < (2.6 if line.font == last.font and line.bold else 1.9) * last.size
        and same_size
        and same_font
    )


def _stems(text: str) -> set[str]:
    return {
        word[:5] for word in re.findall(r"[^\W\d_]{3,}", text.lower()) if word not in FUNCTION_WORDS
    }


def _find_abstract(lines: Sequence[Line], usual: Typography) -> Abstract | None:
    """`lines` are the whole paper's, in reading order."""
    early = [line for line in lines if line.page < _PAGES]
    first = _abstract_heading(early, usual)
    is_headed = first is not None
    if first is None and (first := _opening_paragraph(early, usual)) is None:
        return None
    opening = lines[first]
    rest = list(enumerate(lines[first : first + 300], first))
    if is_headed:
        rest[0] = first, dataclasses.replace(opening, text=_HEADING.sub("", opening.text, count=1))
    rest = [(i, line) for i, line in rest if line.text and not _is_byline(line, opening, usual)]
    if not rest:
        return None
    kept, stop, is_marked = _abstract_extent([line for _, line in rest], usual)
    following = [line for _, line in rest[stop:]]
    ends_page = not following or (following[0].page > kept[-1].page and kept[-1].baseline < 620)
    is_set_apart = (
        is_marked
        or ends_page
        or _is_other_width(kept, following[:1])
        or not _same_type(kept, following[0])
    )
    if not is_headed and not is_set_apart:
        return None
    stop += _index_terms(following, usual)
    end = rest[stop][0] if stop < len(rest) else rest[-1][0] + 1
    return Abstract(kept, first, end, is_headed or is_marked)


def _is_byline(line: Line, opening: Line, usual: Typography) -> bool:
    """Authors lie above the abstract, but those on the right come after it in reading order."""
    if line.page != opening.page or line.baseline >= opening.baseline - 1.5 * usual.size:
        return False
    is_text = heuristics.is_prose(line.text) or (opening.baseline > 400 and line.font == usual.font)
    return not (is_text and abs(line.size - usual.size) < 0.12 * usual.size)


def _trimmed(text: str) -> str:
    """Without a last statement of rights, or the journal's own citation."""
    if rights := re.search(
        r"(©|\(c\)|\bCopyright\b|(?<=\. )c\b)\W{0,5}\d{4}.{0,150}$|©.{0,80}$", text
    ):
        text = text[: rights.start()]
    return re.sub(
        r"(?<=[a-z]{2}[.?!]) [A-Z][^.]{3,50}\d+ ?[:(,;].{0,25}\d+–\d+.{0,80}$", "", text
    ).strip()


def _abstract_heading(lines: Sequence[Line], usual: Typography) -> int | None:
    letters_of_prose = 0
    for index, line in enumerate(lines):
        if line.page and index and lines[index - 1].page < line.page and letters_of_prose > 1500:
            return None  # the text has begun, and any later "Summary" is a section
        if found := _HEADING.match(line.text):
            rest = line.text[found.end() :]
            is_punctuated = not found[0].rstrip()[-1].isalpha()
            is_run_in = line.size < 1.25 * usual.size and (
                heuristics.is_prose(rest) or _PART.match(rest)
            )
            is_late = found[0].strip()[0] in "Ss" and any(
                _INTRODUCTION.match(x.text) for x in lines[:index]
            )
            if (not rest or is_punctuated or is_run_in) and not found[0].islower() and not is_late:
                return index
        letters_of_prose += len(line.text) * heuristics.is_prose(line.text)
    return None


def _opening_paragraph(lines: Sequence[Line], usual: Typography) -> int | None:
    """The first paragraph of prose that is long enough to be an abstract."""
    in_rights = False
    for index, line in enumerate(lines):
        is_numbered = _INTRODUCTION.match(line.text) and line.bold and line.size > usual.size
        if is_numbered or heuristics.only_letters(line.text) == "introduction":
            return None
        follows = 0 < line.baseline - lines[index - 1].baseline < 1.4 * line.size
        in_rights = bool(_RIGHTS.search(line.text)) or (in_rights and follows)
        if in_rights or not 0.75 < line.size / usual.size < 1.45 or not _opens_prose(line.text):
            continue
        paragraph = [each.text for each in _abstract_extent(lines[index : index + 40], usual)[0]]
        is_long = len(" ".join(paragraph).split()) >= 30
        if (
            is_long
            and heuristics.is_prose(" ".join(paragraph[:2]))
            and not _is_cover(lines, line.page)
        ):
            return index
    return None


def _opens_prose(text: str) -> bool:
    words = re.findall(r"[^\W\d_]{2,}", text)
    is_plain = sum(map(str.islower, words)) >= max(2, 0.35 * len(words))
    opens = text[0] not in "•*†" and not text.split()[0].islower()
    return bool(_PART.match(text)) or (is_plain and opens and len(text) > 30)


def _is_cover(lines: Sequence[Line], page: int) -> bool:
    """A cover sheet has little text, and repeats the title that heads the next page."""
    own, after = ([line for line in lines if line.page == number] for number in (page, page + 1))
    if not after or len(own) > 35:
        return False
    largest = max(after, key=lambda line: line.size * (len(line.text) > 15))
    title, cover = (
        heuristics.only_letters(text) for text in (largest.text, " ".join(x.text for x in own))
    )
    return len(title) > 20 and largest.baseline < 300 and title in cover


def _abstract_extent(lines: Sequence[Line], usual: Typography) -> tuple[list[Line], int, bool]:
    """The abstract that starts at the first line, the index after it, and if a heading ends it."""
    kept = [lines[0]]
    has_more_parts = is_structured = bool(_PART.match(lines[0].text))
    for index, line in enumerate(lines[1:], 1):
        last, ahead = kept[-1], lines[index:]
        text = [each for each in kept if not _PART.fullmatch(each.text)] or [line]
        is_closed, step = heuristics.ends_sentence(last.text), line.baseline - last.baseline
        is_below = line.page == last.page and line.left < last.right
        is_next = is_below and 0 < step < 1.35 * _pitch(kept, usual)
        if (
            is_below
            and abs(step) < last.size
            and line.size < 0.78 * last.size
            and len(line.text) < 30
        ):
            continue  # part of a fraction, on a baseline of its own
        if has_more_parts and is_closed and _PART.match(line.text):
            has_more_parts = not _LAST_PART.match(line.text)
        elif is_structured and _PART.fullmatch(last.text):
            pass  # the text under a part's label
        elif _opens_index_terms(line) or ((is_closed or not is_next) and _is_heading(line, text)):
            return kept, index, True
        elif is_next and not is_closed and abs(line.size - last.size) < 0.35 * last.size:
            pass  # the sentence goes on
        elif not is_closed and len(kept) > 1 and _resumes(ahead, text):
            if not _same_type(text, line):
                continue  # a footnote or a figure lies between its two halves
        elif not _goes_on(text, ahead, usual, is_next=is_next):
            return kept, index, False
        kept.append(line)
    return kept, len(lines), False


def _goes_on(
    abstract: Sequence[Line], ahead: Sequence[Line], usual: Typography, *, is_next: bool
) -> bool:
    """Whether a new sentence, on the next line or further away, is still the abstract's."""
    line = ahead[0]
    if (
        not _same_type(abstract, line)
        or heuristics.CAPTION.match(line.text)
        or _RIGHTS.match(line.text)
    ):
        return False
    is_plain_next = is_next and not _is_other_width(abstract, ahead[:2])
    return is_plain_next or _is_next_paragraph(abstract, ahead, usual)


def _pitch(lines: Sequence[Line], usual: Typography) -> float:
    """The distance between the abstract's lines, or until that is known, a generous guess."""
    steps = [
        b.baseline - a.baseline for a, b in itertools.pairwise(lines) if b.baseline > a.baseline
    ]
    guess = 1.1 * max(1.2, usual.pitch / usual.size) * lines[0].size
    return statistics.median_low(steps) if len(steps) > 1 else guess


def _same_type(abstract: Sequence[Line], line: Line) -> bool:
    size = statistics.median(each.size for each in abstract)
    is_bold = statistics.median(each.bold_share for each in abstract) > 0.9
    return abs(line.size - size) < 0.04 * size and (line.bold_share > 0.1 or not is_bold)


def _is_other_width(abstract: Sequence[Line], lines: Sequence[Line]) -> bool:
    """Whether these lines are set in a wider or narrower column than the abstract is."""
    width = max(line.right for line in abstract) - min(line.left for line in abstract)
    theirs = max(line.right for line in lines) - min(line.left for line in lines)
    is_short_line = heuristics.ends_sentence(lines[0].text)
    return len(abstract) > 1 and (
        theirs > 1.08 * width or (theirs < 0.7 * width and not is_short_line)
    )


def _opens_index_terms(line: Line) -> bool:
    return bool(_INDEX_TERMS.match(line.text)) and line.text[0].isupper()


def _is_heading(line: Line, abstract: Sequence[Line]) -> bool:
    if _INTRODUCTION.match(line.text):
        return True
    size, bold = abstract[-1].size, abstract[-1].bold
    stands_out = line.size > 1.05 * size or (line.bold and not bold) or line.text.isupper()
    return (
        stands_out
        and len(line.text) < 50
        and line.text[0].isupper()
        and not heuristics.ends_sentence(line.text)
        and not heuristics.is_prose(line.text)
    )


def _resumes(lines: Sequence[Line], abstract: Sequence[Line]) -> bool:
    """Whether a broken sentence goes on in the next column or on the next page."""
    again = next((line for line in lines[:25] if _same_type(abstract, line)), None)
    has_moved = again and (again.page > abstract[-1].page or again.baseline < abstract[-1].baseline)
    return bool(
        again and (has_moved or again.text[0].islower()) and not _INTRODUCTION.match(again.text)
    )


def _is_next_paragraph(abstract: Sequence[Line], lines: Sequence[Line], usual: Typography) -> bool:
    """After a gap, text in the same type is more abstract only if a heading soon closes it."""
    if _is_other_width(abstract, lines[:2]) and not heuristics.ends_sentence(lines[0].text):
        return False
    if not heuristics.is_prose(" ".join(line.text for line in lines[:2])):
        return False
    step = lines[0].baseline - abstract[-1].baseline
    is_near = lines[0].page == abstract[-1].page and 0 < step < 2.2 * _pitch(abstract, usual)
    is_body_type = (
        abs(lines[0].size - usual.size) < 0.03 * usual.size and lines[0].font == usual.font
    )
    if is_near and not is_body_type:
        return True
    for line in lines[:30]:
        if _INTRODUCTION.match(line.text) or _INDEX_TERMS.match(line.text):
            return True
        if not _same_type(abstract, line):
            return False
    return False


def _index_terms(lines: Sequence[Line], usual: Typography) -> int:
    """How many of the lines after the abstract are keywords and their like."""
    if not lines or not any(_INDEX_TERMS.match(line.text) for line in lines[:2]):
        return 0
    start = next((i for i, line in enumerate(lines[:40]) if _INTRODUCTION.match(line.text)), None)
    if start is not None:
        return start
    ends = (
        i
        for i in range(1, len(lines))
        if not 0 < lines[i].baseline - lines[i - 1].baseline < 1.3 * usual.pitch
    )
    return min(next(ends, 1), 4)
