"""Commands that print nothing that we read, but name authors or files."""

import re

from gestalt_jax.reading import markup
from gestalt_jax.reading.document import Passage
from gestalt_jax.reading.latex import bibliography, tokens
from gestalt_jax.reading.latex.macros import Expander
from gestalt_jax.reading.latex.tokens import Token, Tokens

_BYLINE = frozenset(("author", "affiliation", "affil", "address", "institute", "email", "name"))
_FILES = ("includegraphics", "includesvg", "includepdf", "lstinputlisting", "verbatiminput")
_IMAGES = ("", ".pdf", ".png", ".jpg", ".jpeg", ".eps", ".svg", ".PDF", ".PNG", ".JPG", ".JPEG")
_NOT_NAMES = re.compile(
    r"\\(thanks|footnote\w*|[hv]space\*?|inst|\w*ref|orcid\w*|parbox)(\{[^{}]*\})?|\$[^$]*\$|\[[^\]]*\]"
)
_BETWEEN_NAMES = re.compile(r"\\(\\|(and|And|AND|q?quad)\b)")


class Credits:
    def __init__(self, expander: Expander) -> None:
        self.expander = expander
        self.byline: list[Passage] = []
        self.creators: list[str] = []
        self._folders = [""]

    def note(self, command: Token, last_argument: Tokens) -> None:
        name, expander = command.text, self.expander
        if name in _BYLINE:
            self.byline.append(Passage(_text(tokens.source(last_argument[:200])), command.place))
        elif name == "hypersetup":
            given = bibliography.fields(tokens.source(last_argument)).get("pdfauthor", "")
            self.creators += filter(None, [_text(given[:1000])])
        elif name in ("graphicspath", "svgpath"):
            self._folders += re.findall(r"\{([^{}]*)\}", expander.expanded(last_argument))[:20]
        elif name in _FILES:
            file = re.sub(r'[{}"]', "", expander.expanded(last_argument))
            written = Passage(f"\\{name}{{{file}}}", command.place)
            if file.startswith("example-image"):  # a stand-in that comes with TeX
                expander.faults.notes.append(written)
            elif not re.search(r"[\\#]", file) and not self._exists(file, command.place.file):
                expander.faults.missing_files.append(written)
            elif name == "includepdf":
                expander.stream.leave_out(command, f"it is in the PDF '{file}'")

    def in_options(self) -> list[str]:
        """As in \\usepackage[pdfauthor={…}]{hyperref}."""
        options = (each.text.rpartition("]")[0] for each in self.expander.imprint)
        named = (bibliography.fields(each).get("pdfauthor") for each in options)
        return [_text(name[:1000]) for name in named if name]

    def _exists(self, file: str, beside: str) -> bool:
        # \import makes paths relative to the folder of the file that it reads.
        imported = {name.rpartition("/")[0] + "/" for name in self.expander.sources if "/" in name}
        has_imports = any("{import}" in each.text for each in self.expander.imprint)
        folders = [*self._folders, *(imported if has_imports else ())]
        return any(self.expander.files.find(each + file, _IMAGES, beside) for each in folders)


def _text(source: str) -> str:
    names = _NOT_NAMES.sub("", _BETWEEN_NAMES.sub(", ", source.encode(errors="replace").decode()))
    return re.sub(r"( ?,)+", ",", markup.plain(markup.from_latex(names))).strip(", ")
