"""A PDF's lines as headings, paragraphs, captions, equations, asides and references."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

from gestalt_jax.reading import heuristics, structure
from gestalt_jax.reading.document import Kind, Part, Passage, Place
from gestalt_jax.reading.pdf.lines import Line, Typography, join_lines

_EQUATION = re.compile(r"\(((?:[A-Z]?\d{1,2}\.)?\d{1,3})[a-z]?\)$")
_WORD = re.compile(r"[^\W\d_]{3,}")
_USUAL_NAME = re.compile(
    "|".join([*structure.NAMES.values(), "acknowledg|method|ethic|reproducib|impact|appendi"])
    + "|^ai(use|disclosure|assistance)|^llm(usage|statement)"
    + "|competinginterest|availability|useof(llm|largelanguage)"
)
_Type = tuple[str, int, bool]
_INITIAL = re.compile(r"\b[A-Z]\. ?[A-Z]")
_ENTRY_NUMBER = re.compile(r"\[(\d{1,3})\]|\(?(\d{1,3})[.)]? (?=\D)")
_AUTHORS = re.compile(r"(\[\w+\] |\d+\. )?([^\W\d_][\w'’.-]*,? ){0,4}[^\W\d_][\w'’-]*([.,]| \()")
_UNDATED = re.compile(
    r"(?i)\bn\. ?d\b|no date|undated|in press|forthcoming|to appear|in prep|submitted|under review"
    r"|unpublished|personal comm|https?:|www\.|arxiv"
)
_LONGEST_ENTRY = 40  # lines


@dataclasses.dataclass
class _Block:
    kind: Kind
    lines: list[Line]
    number: str = ""
    label: str = ""


def find(lines: Sequence[Line], usual: Typography) -> list[Part]:
    """Of lines that are not references."""
    blocks: list[_Block] = []
    opens_heading = _find_headings(lines, usual)
    for index, line in enumerate(lines):
        last = blocks[-1] if blocks else None
        if index in opens_heading:
            blocks.append(_Block("heading", [line]))
        elif captions := list(_captions(line, lines[index - 1], usual)):
            blocks += captions
        elif number := _equation(line):
            blocks.append(_Block("equation", [line], number))
        elif last and _goes_on(last, line, usual):
            last.lines.append(line)
        else:
            blocks.append(_Block(_kind(line, usual), [line]))
    return [part for block in blocks if (part := _part(block, usual)).text]


def _part(block: _Block, usual: Typography) -> Part:
    pages = [list(each) for _, each in itertools.groupby(block.lines, lambda line: line.page)]
    places = [Place(page=each[0].page + 1) for each in pages]
    texts = (join_lines(each, usual) for each in pages if pages[1:])
    text, pieces = join_lines(block.lines, usual), tuple(map(Passage, texts, places))
    return Part(block.kind, text, places[0], block.number, block.label, pieces=pieces)


def _is_wrapped(line: Line, before: Line, usual: Typography) -> bool:
    """A sentence can happen to wrap just before "Figure 2." or "Lemma 1."."""
    is_next = 0 < line.baseline - before.baseline < 1.15 * usual.pitch
    return is_next and line.opening_font == usual.font


def _captions(line: Line, before: Line, usual: Typography) -> Iterator[_Block]:
    """With a colon it is a caption wherever it stands, as when two are side by side."""
    starts = set()
    if not _is_wrapped(line, before, usual):
        starts = {line.text.find(part) for part in line.parts if heuristics.caption_label(part)}
    starts |= {
        found.start()
        for found in heuristics.CAPTION.finditer(line.text if ":" in line.text else "")
        if found[0].endswith(":") and not line.text[: found.start()].endswith((" in ", "("))
    }
    bounds = [*sorted(starts), len(line.text)]
    for start, end in itertools.pairwise(bounds):
        piece = dataclasses.replace(line, text=line.text[start:end].strip())
        if label := heuristics.caption_label(piece.text):
            yield _Block("caption", [piece], label[1], label[0])


def _kind(line: Line, usual: Typography) -> Kind:
    if not 0.93 * usual.size < line.size < 1.3 * usual.size:
        return "aside"
    words = _WORD.findall(line.text)
    if heuristics.is_prose(line.text) or heuristics.STATEMENT.match(line.text):
        return "paragraph"
    if len(line.parts) > 2:
        return "aside"
    is_words = sum(map(len, words)) > 0.5 * len(line.text) and len(line.parts) == 1
    if is_words and (len(words) > 3 or line.text[0].islower() or line.text[-1] in ".:"):
        return "paragraph"
    return "equation" if re.search(r"[=≤≥≈∝←<>∈∑∫]", line.text) else "aside"


def _goes_on(block: _Block, line: Line, usual: Typography) -> bool:
    before = block.lines[-1]
    step = line.baseline - before.baseline
    is_next = line.page == before.page and 0 < step < 1.35 * usual.pitch
    if block.kind == "heading":
        return len(block.lines) < 3 and _continues_heading(before, line)
    if block.kind == "caption":
        is_alike = abs(line.size - before.size) < 0.06 * before.size and len(line.parts) <= 2
        is_close = step < 1.12 * usual.pitch * max(before.size / usual.size, 0.95)
        return is_next and is_close and is_alike and block.label != "algorithm"
    kind = _kind(line, usual)
    if block.kind != "paragraph":
        return kind == block.kind and not block.number and line.page == before.page
    if any(map(heuristics.STATEMENT.match, line.parts)) and not _is_wrapped(line, before, usual):
        return False
    is_in_column = abs(line.left - before.left) < 3 * usual.size
    is_full_size = line.size > 0.93 * usual.size and len(line.parts) <= 2
    if kind != "paragraph" and not (is_next and is_in_column and is_full_size):
        return False
    is_set_off = not is_next or before.right < line.right - usual.size
    is_indented = is_in_column and line.left > before.left + 0.6 * usual.size
    return not (before.text.endswith((".", ":", "?")) and (is_set_off or is_indented))


def _equation(line: Line) -> str | None:
    """A number in brackets at the end of a line, alone or after mathematics."""
    number = _EQUATION.search(line.text)
    if not number:
        return None
    is_set_apart = line.parts[-1] == number[0]
    has_symbols = len(line.parts) > 1 or re.search(r"[=≤≥≈∝←<>∈+−]", line.text)
    has_words = re.search(
        r"[a-z]{3,} [a-z]{3,}|[Ee]q\w*\.? \($|\d\d\); \($", line.text[: number.start() + 1]
    )
    is_formula = has_symbols and not has_words and line.text[number.start() - 1] == " "
    return number[1] if is_set_apart or is_formula else None


def _find_headings(lines: Sequence[Line], usual: Typography) -> set[int]:
    """The indices of the headings' first lines.

    Tables, lists and formulas have bold and numbered lines too. So a numbered heading must follow
    from the last number, and an unnumbered one must be set like a heading that is certain.
    """
    found, last, least_size = set(), [0], 0.0
    top_types: set[_Type] = set()
    candidates = [i for i, line in enumerate(lines) if _stands_out(lines, i, usual)]
    for index in candidates:
        line = lines[index]
        number, name = heuristics.split_heading(line.text)
        if not number or len(re.findall(r"[^\W\d_]", name)) < 0.6 * len(name):
            continue
        if not number[0].isdigit():
            is_words = re.match(r"[A-Z]\S* ?[^\W\d_]{3}", name)
            if is_words and _is_emphatic(line, usual, number):
                found.add(index)
                top_types |= {_type(line)} if number in ("II", "III") else set()
        elif _is_next_number(last, parts := list(map(int, number.split(".")))) and (
            _is_emphatic(line, usual, number) and (parts[1:] or line.size > least_size)
        ):
            found.add(index)
            top_types |= set() if parts[1:] else {_type(line)}
            # A numbered list may be bold, but it is smaller than the first section's heading.
            last, least_size = parts, least_size or 0.95 * line.size
    named = [i for i in candidates if _has_usual_name(lines[i]) and _is_emphatic(lines[i], usual)]
    if len(found) > 2 and found.intersection(named):
        return found | {index for index in named if _type(lines[index]) in top_types}
    # "Method" may head a table's column, but hardly two other usual names as well.
    spellings = {
        (_type(lines[index]), heuristics.only_letters(lines[index].text)) for index in named
    }
    counts = collections.Counter(kind for kind, _ in spellings)
    types = {kind for kind, count in counts.items() if count >= min(2, max(counts.values()))}
    return (set() if len(spellings) > 1 and not found.intersection(named) else found) | {
        index
        for index in candidates
        if _type(lines[index]) in types and len(lines[index].parts) == 1
        if lines[index].text[0].isupper() and not _continues_heading(lines[index - 1], lines[index])
    }


def _continues_heading(heading: Line, line: Line) -> bool:
    """Whether a heading goes on in this line."""
    is_next = line.page == heading.page and 0 < line.baseline - heading.baseline < 1.5 * line.size
    is_set_apart = line.bold or line.text.isupper()
    same_type = line.font == heading.font and line.size > 0.78 * heading.size
    is_alike = same_type and line.text.isupper() == heading.text.isupper()
    return is_next and is_set_apart and is_alike and not heuristics.split_heading(line.text)[0]


def _stands_out(lines: Sequence[Line], index: int, usual: Typography) -> bool:
    line, before = lines[index], lines[index - 1]
    is_wrapped = index and 0 < line.baseline - before.baseline < 1.05 * usual.pitch
    return (
        0.8 * usual.size < line.size
        and len(line.text) < 110
        and len(line.parts) <= 2
        and sum(map(str.isalpha, line.text)) > 3
        and not (is_wrapped and line.font == usual.font and not line.text.isupper())
        and not heuristics.caption_label(line.text)
        and not heuristics.STATEMENT.match(line.text)
    )


def _is_emphatic(line: Line, usual: Typography, number: str = "") -> bool:
    """Bold, large or in capitals. A subsection may also be in italics, or in small capitals."""
    if line.bold_share > 0.5 or line.size > 1.07 * usual.size or heuristics.is_capitals(line.text):
        return True
    is_italic = re.search(r"(?i)ital|obli|cmti|[-,]I", line.font) and line.text[-1] not in ".,"
    if "." in number or (number.isupper() and line.text[len(number)] == "."):
        return bool(is_italic) or (
            "." in number and bool(heuristics.NUMBERED_HEADING.match(line.text))
        )
    return number.isdecimal() and _has_usual_name(line)


def _is_next_number(last: list[int], number: list[int]) -> bool:
    """Allows for a heading or two that were missed, and for columns read out of order."""
    if len(number) == 1:
        return last[0] < number[0] <= last[0] + 2 or last[:1] == number != last
    return last[0] - 1 <= number[0] <= last[0] + 1 and number[0] > 0 and number[-1] < 20


def _has_usual_name(line: Line) -> bool:
    name = heuristics.split_heading(line.text)[1]
    is_short = len(name.split()) <= 5 and name[0].isupper() and not re.search(r"[.,:] ", name)
    return is_short and bool(_USUAL_NAME.search(heuristics.only_letters(name)))


def _type(line: Line) -> _Type:
    return line.font, round(line.size), line.text.isupper()


def split_at_references(lines: Sequence[Line], usual: Typography) -> tuple[list[Line], list[Line]]:
    """The lines before the references, and those from the references on."""
    if (first := _list_start(lines, usual)) is None:
        return list(lines), []
    # A list may span the foot of both columns, with the text ending above it on the right.
    top = lines[first]
    beside = [line for line in lines[first:] if line.page == top.page and line.left > top.right]
    above = [line for line in beside if line.baseline < top.baseline - 10]
    is_text = sum(
        bool(heuristics.YEAR.search(line.text) or _entry_number(line)) for line in above
    ) < 0.1 * len(above)
    moved = set(map(id, above)) if is_text and len(above) < len(beside) else set()
    rest = [line for line in lines[first:] if id(line) not in moved]
    return [*lines[:first], *(line for line in above if id(line) in moved)], rest


def _list_start(lines: Sequence[Line], usual: Typography) -> int | None:
    """The index of the list's heading or, if it has none, of its first entry."""
    headings = [
        index for index, line in enumerate(lines) if heuristics.is_references_heading(line.text)
    ]
    # A table's column can be headed "Reference" too, so that form comes last.
    plural = [
        i for i in headings if not heuristics.only_letters(lines[i].text).endswith("reference")
    ]
    for index in plural + headings[::-1]:
        if sum(bool(heuristics.YEAR.search(line.text)) for line in lines[index : index + 20]) >= 3:
            return index
    for index, line in enumerate(lines):
        if _entry_number(line) == 1:
            numbered = _numbered(lines[index : index + 40])[:6]
            dated = [
                entry
                for entry in numbered
                if any(heuristics.YEAR.search(x.text) for x in entry[:5])
            ]
            if len(dated) >= max(3, 0.8 * len(numbered)) and not any(map(_is_sentence, dated)):
                return index
    if plural:
        return plural[-1]
    # With neither heading nor numbers, it is small print that is full of years and initials.
    for index in range(len(lines) // 2, len(lines) - 10):
        window = lines[index : index + 10]
        if _INITIAL.search(window[0].text) and all(
            line.size < 0.95 * usual.size for line in window
        ):
            years, names = (
                sum(bool(p.search(x.text)) for x in window) for p in (heuristics.YEAR, _INITIAL)
            )
            if years >= 3 and names >= 4:
                return index
    return None


def reference_entries(
    lines: Sequence[Line], usual: Typography
) -> tuple[list[list[Line]], list[Line]]:
    """The entries of the list that these lines start with, and the lines that are in none."""
    lines = lines[1:] if lines and heuristics.is_references_heading(lines[0].text) else lines
    listed = list(itertools.takewhile(lambda line: not _ends_list(line, usual), lines))
    if not listed:
        return [], list(lines)
    size = collections.Counter(round(line.size) for line in listed[:15]).most_common(1)[0][0]
    listed = [line for line in listed if abs(line.size - size) < 0.2 * size]
    listed = [line for page in _pages(listed) for line in _without_floats(page)]
    if listed and _entry_number(listed[0]) == 1:
        found = _numbered(listed)
    else:
        found = [entry for entry in _unnumbered(listed) if _is_entry(entry)]
    found = [entry[:_LONGEST_ENTRY] for entry in found]
    taken = {id(line) for entry in found for line in entry}
    return found, [line for line in lines if id(line) not in taken]


def _pages(lines: Sequence[Line]) -> list[list[Line]]:
    return [list(page) for _, page in itertools.groupby(lines, lambda line: line.page)]


def _without_floats(page: list[Line]) -> list[Line]:
    """A figure or table may float in among the references, or follow them with no heading."""
    if not any(heuristics.CAPTION.match(line.text) for line in page):
        return page
    kept, in_caption = [], False
    for before, line in zip([page[0], *page], page, strict=False):
        is_next = 0 < line.baseline - before.baseline < 1.4 * line.size
        in_caption = bool(heuristics.CAPTION.match(line.text)) or (in_caption and is_next)
        is_row = len(line.parts) > 2 and not _AUTHORS.match(line.text) and not is_next
        if not in_caption and not is_row:
            kept.append(line)
    return kept if any(_AUTHORS.match(line.text) for line in kept) else []


def _is_entry(lines: Sequence[Line]) -> bool:
    """One that is "in press", or a web page, may have no year."""
    text = " ".join(line.text for line in lines[:_LONGEST_ENTRY])
    return bool(heuristics.YEAR.search(text) or (_AUTHORS.match(text) and _UNDATED.search(text)))


def _ends_list(line: Line, usual: Typography) -> bool:
    """At the heading of an appendix or of the authors' biographies."""
    letters = heuristics.only_letters(line.text)
    if letters.startswith(("appendi", "supplementary")) and len(line.text) < 40:
        return True
    if letters.endswith("checklist") and line.bold:
        return True
    stands_out = line.size > 1.15 * usual.size or (line.bold and line.size >= 0.98 * usual.size)
    is_running_head = line.baseline < 50
    is_entry = heuristics.YEAR.search(line.text) or line.text[-1] in ",.-"
    return stands_out and len(letters) > 4 and not is_entry and not is_running_head


def _entry_number(line: Line) -> int | None:
    found = _ENTRY_NUMBER.match(line.text)
    return int(found[1] or found[2]) if found else None


def _numbered(lines: Sequence[Line]) -> list[list[Line]]:
    found: list[list[Line]] = []
    for line in lines:
        if _entry_number(line) == len(found) + 1:
            found.append([])
        if found:
            found[-1].append(line)
    return found


def _unnumbered(lines: Sequence[Line]) -> list[list[Line]]:
    """An entry starts further left than its other lines, or after a gap. Else years are counted."""
    found: list[list[Line]] = []
    for index, line in enumerate(lines):
        column = [
            x.left
            for x in lines[max(0, index - 8) : index + 9]
            if x.page == line.page and abs(x.left - line.left) < 40
        ]
        before = lines[index - 1]
        if max(column) - min(column) > 4:
            is_start = line.left < min(column) + 3
        else:
            is_start = not 0 < line.baseline - before.baseline < 1.4 * line.size
        if is_start or not found:
            found.append([])
        found[-1].append(line)
    dated = [[line] for line in lines if heuristics.YEAR.search(line.text)]
    return found if len(found) > 0.3 * len(dated) else dated


def _is_sentence(entry: Sequence[Line]) -> bool:
    """A numbered step may mention a year, but an entry opens with names."""
    words = re.findall(r"[^\W\d_]+", entry[0].text)[:4]
    return (
        sum(
            word.islower() and word not in ("and", "et", "al", "van", "de", "von", "der")
            for word in words
        )
        > 1
    )
