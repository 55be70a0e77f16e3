"""The statements that close a paper, which a venue may require, ban or leave uncounted."""

import re

from gestalt_jax.reading import wording
from gestalt_jax.reading.document import Part

# These are matched against a heading's letters alone, in lower case.
STATEMENTS = {
    "acknowledgements": r"^acknowledge?ments?(and|$)|^funding(statement|sources?|disclosure)?$"
    r"|^authors?contributions?",
    "ethics": r"^(codeof|broader|research)?ethic|andethic",
    "reproducibility": r"^reproduc\w{1,2}bility|^(code|data|software)(and\w+)?availability"
    r"|^softwareanddata",
    "impact": r"^(potential)?(broader|societal|social)(societal|social)?impact"
    r"|^impacts?(statements?)?$",
    "limitations": r"^limitation(?!s?of(?!our|th(is|e)(work|study|paper)))",
    "ai use": r"^(the)?(use|usage|disclosure|declaration|statement)\w{0,20}"
    r"(llm|largelanguagemodel|generativeai|ai(tools?|assistan\w+|use|usage)?$)"
    r"|^(llms?|ai|generativeai|largelanguagemodels?)(assistance|tools?)?(use|usage|disclosure|statement)",
    "checklist": r"^(neurips)?(paper)?checklist",
}
# A numbered section is a statement only if its heading has no words but these.
_OWN_WORDS = re.compile(
    r"(acknowledge?ments?|ethics|ethical|reproducibility|broader|societal|social|impacts?"
    r"|limitations?|statements?|considerations?|concerns|potential|risks?|future|work|and|of|the"
    r"|this|our|use|usage|llms?|ai|disclosure|largelanguagemodels?)+"
)
_RUN_IN = re.compile(r"[A-Z][\w-]*( [\w&-]+){0,7}?(?=[.:]( |$)| [A-Z][a-z]* [a-z]|$)")
_MAY_RUN_IN = re.compile(
    r"acknowledge?ment|ethic(s|al(consid|statem))|reproduc|(broader|societal)?impact|limitation"
    r"|funding|llm|ai(use|disclosure|assist)|(the)?useof(llm|large)"
)


def heading(part: Part) -> str:
    """A heading without its number, or the words that a paragraph opens with, if like one."""
    if part.kind == "heading":
        return part.text if part.number else wording.split_heading(part.text)[1]
    run_in = _RUN_IN.match(part.text) if part.kind in ("paragraph", "aside") else None
    return run_in[0] if run_in else ""


def number(part: Part) -> str:
    return part.number or wording.split_heading(part.text)[0] if part.kind == "heading" else ""


def statement(part: Part) -> str:
    """The key in `STATEMENTS` of the one that this part opens, or ""."""
    letters = wording.squeezed(heading(part))[:80]
    if part.kind != "heading" and not _MAY_RUN_IN.match(letters):
        return ""
    if "conclu" in letters or (number(part)[:1].isdigit() and not _OWN_WORDS.fullmatch(letters)):
        return ""
    return next((name for name, words in STATEMENTS.items() if re.search(words, letters)), "")
