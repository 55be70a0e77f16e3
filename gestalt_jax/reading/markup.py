"""One spelling for text that may have come from LaTeX, Markdown, a word processor or a PDF."""

import functools
import logging
import re
import unicodedata
from typing import Any

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"  # braces, nested up to three deep
_LATEX = re.compile(
    r"(?<!\\)\$\$?(?!\d[\d,.]*[A-Za-z]*\s+[A-Za-z]{2})[^$]{1,400}(?<!\\)\$\$?"  # not a price
    r"|\\\(.{1,400}?\\\)"
    rf"|\\[A-Za-z]+\*?(?:\[[^\]]*\])*(?:{_GROUP})*"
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
_FORMULA = re.compile(r"(\$\$?)([ -#%-~]+)\1")  # in ASCII, on one line
_NOT_SIMPLE = re.compile(r"[&~`%]|''|--|\\(begin|end|[][()]|$)")
_TOKEN = re.compile(r"\\([A-Za-z]+)( *)|\\(.)|[{}]|[^\\{}]+")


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
        formula = _FORMULA.fullmatch(source)
        if not formula or (text := simple_formula(formula[2])) is None:
            return by_library(source)
    except Exception:  # the library fails in many ways on broken or deeply nested markup
        return re.sub(r"\\[A-Za-z]+|[\\{}]", "", source)
    return "\n    " + text.replace("\n", "\n    ") + "\n" if source[1] == "$" else text


def by_library(source: str) -> str:
    from pylatexenc import latexwalker

    converter, parsing = _latex_tools()
    return converter.nodelist_to_text(latexwalker.LatexWalker(source, parsing).get_latex_nodes()[0])


def simple_formula(source: str) -> str | None:
    """None unless it has only characters, paired braces, and commands with arguments in braces.

    pylatexenc takes a millisecond for a short formula, and a paper has hundreds. So a simple one
    is cut into its commands here, and the library is asked about each of those only once.
    """
    if _NOT_SIMPLE.search(source):
        return None
    text, space, depth, place = "", "", 0, 0
    while token := _TOKEN.match(source, place):
        # The space after a command without arguments is printed only before characters.
        place, before, space = token.end(), space, ""
        if name := token[1] or token[3]:
            if not (arguments := _arguments(name).match(source, place)):
                return None
            text += _command(f"\\{name}{arguments[0]}")
            place, space = arguments.end(), "" if arguments[0] else token[2] or ""
        elif token[0] in "{}":
            if (depth := depth + (1 if token[0] == "{" else -1)) < 0:
                return None
        elif token[0].strip():
            text += before + token[0]
    return None if depth else text.strip()


@functools.lru_cache(1000)
def _arguments(name: str) -> re.Pattern[str]:
    """Matches the command's arguments, if all are in braces that hold no escaped brace."""
    known = _latex_tools()[1].get_macro_spec(name)
    kinds = known.args_parser.argspec.removeprefix("[") if known else ""
    if known and (set(kinds) != {"{"} or name == "verb"):
        return re.compile("(?!)")
    return re.compile(rf"(?!.*\\[{{}}])(?: *{_GROUP}){{{len(kinds)}}}" if kinds else "")


@functools.lru_cache(10_000)
def _command(source: str) -> str:
    return by_library(f"$|{source}{{}}|$")[1:-1]  # the bars keep its spaces from being stripped


@functools.cache
def _latex_tools() -> tuple[Any, Any]:
    """pylatexenc's converter and parsing rules, taught the commands that papers commonly use."""
    from pylatexenc import latex2text, latexwalker, macrospec

    logging.getLogger("pylatexenc").setLevel(logging.ERROR)  # it complains of authors' slips
    # Each command's arguments, and which of them is printed.
    commands = {
        **dict.fromkeys(("texttt", "textsf", "textnormal", "mbox", "uline", "ul"), ("{", "%s")),
        **dict.fromkeys(("textsuperscript", "textsubscript", "operatorname", "url"), ("{", "%s")),
        **dict.fromkeys(("tilde", "widetilde", "hat", "widehat", "bar", "bm"), ("{", "%s")),
        **dict.fromkeys(("cite", "citep", "citet", "citealp", "autocite"), ("*[[{", "")),
        **dict.fromkeys(("ref", "eqref", "cref", "Cref", "autoref", "label"), ("{", "")),
        **dict.fromkeys(("footnote", "thanks", "includegraphics", "color"), ("[{", "")),
        "textcolor": ("{{", "%(2)s"),
        "href": ("{{", "%(2)s (%(1)s)"),
    }
    parsing, printing = (each.get_default_latex_context_db() for each in (latexwalker, latex2text))
    parsing.add_context_category(
        "papers",
        [macrospec.MacroSpec(name, arguments) for name, (arguments, _) in commands.items()],
        prepend=True,
    )
    printing.add_context_category(
        "papers",
        [latex2text.MacroTextSpec(name, shown) for name, (_, shown) in commands.items()],
        prepend=True,
    )
    return latex2text.LatexNodes2Text(printing, strict_latex_spaces="macros"), parsing


@functools.cache
def symbol(name: str) -> str | None:
    """What pylatexenc knows a command without arguments to print, such as \\alpha or \\%."""
    converter = _latex_tools()[0]
    spec = converter.latex_context.get_macro_spec(name)
    text = spec.simplify_repl if spec else None
    return text if isinstance(text, str) and text and not re.search(r"%[s(]", text) else None
