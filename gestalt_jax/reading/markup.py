"""One spelling for text that may have come from LaTeX, Markdown, a word processor or a PDF."""

import functools
import re
import unicodedata

from gestalt_jax.reading import printing
from gestalt_jax.reading.printing import GROUP as GROUP
from gestalt_jax.reading.printing import latex_tools as latex_tools

_LATEX = re.compile(
    r"(?<!\\)\$\$?(?!\d[\d,.]*[A-Za-z]*\s+[A-Za-z]{2})[^$]{1,400}(?<!\\)\$\$?"  # not a price
    r"|\\\(.{1,400}?\\\)"
    rf"|\\[A-Za-z]+\*?(?:\[[^\]]*\])*(?:{GROUP})*"
    r"|\\['\"`^~](?:\{\w\}|\w)"  # an accent
)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,2})(?=[^\s*_])(.{1,300}?)(?<=\S)\1(?!\*)")
_TYPOGRAPHY = (
    dict.fromkeys("‘’′`", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("‐‑‒–−", "-")
    | dict.fromkeys("\u00ad\u200b\ufeff*∗", "")
    | dict.fromkeys("_^{}", "")  # a PDF shows x_i and x^2 as xi and x2
    | {"∼": "~"}
)


def plain(text: str) -> str:
    """One paragraph without markup, with plain quotation marks and hyphens and single spaces."""
    # Most text has no markup, and looking for a character is much faster than trying a pattern.
    text = " ".join(text.split())
    if "*" in text or "_" in text:
        text = _EMPHASIS.sub(r"\2", text)
    if "\\" in text or "$" in text or "~" in text:
        text = re.sub(r"[ ~](?=\\(cite|footnote))", "", text)
        text = _LATEX.sub(lambda found: _fragment(found[0]), text)
        text = re.sub(r"\\+[,;! ]|~(?<=[\w.]~)(?=\w)", " ", text).replace("\\", "")
    text = re.sub("``|‘‘|''|’’", '"', text)
    if "--" in text or " - " in text or "—" in text or "–" in text:
        text = re.sub(r" ?(---|—) ?| (--?|–) ", "—", text).replace("--", "-")
    text = unicodedata.normalize("NFKC", text)
    for character, plainer in _TYPOGRAPHY.items():
        text = text.replace(character, plainer)
    return " ".join(text.split())


@functools.lru_cache(10_000)
def _fragment(latex: str) -> str:
    """In a pasted abstract, a bare % or & is meant as it stands."""
    return from_latex(re.sub(r"\\*([%&#])", r"\\\1", latex))


def from_latex(source: str) -> str:
    """The text that LaTeX would print. Citations, references and footnotes are left out."""
    try:
        return printing.text(source)
    except Exception:  # the library fails in many ways on broken or deeply nested markup
        return re.sub(r"\\[A-Za-z]+|[\\{}]", "", source)
