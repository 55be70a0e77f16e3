"""What \\begin and \\end do: floats, formulas, theorems, the abstract, and the labels in them."""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any

from gestalt_jax.reading import markup
from gestalt_jax.reading.document import Part, Passage, Place
from gestalt_jax.reading.latex import commands, tokens
from gestalt_jax.reading.latex.macros import Expander, Macro
from gestalt_jax.reading.latex.output import CrossReferences, Output
from gestalt_jax.reading.latex.tokens import Token

_DEEPEST = 100
_KNOWN = {*commands.FLOATS, *commands.TABULARS, *commands.EQUATIONS, *commands.ALIGNED_EQUATIONS}
_DEFINES_UNREAD = {"lstnewenvironment": "moomm", "DefineVerbatimEnvironment": "mmm"}
_UNPRINTED = ("phantom", "hphantom", "vphantom", "hspace", "vspace", "color", "textcolor")


@dataclasses.dataclass
class FormulaRow:
    """A formula, or one line of an aligned one."""

    source: list[Token] = dataclasses.field(default_factory=list)
    labels: list[str] = dataclasses.field(default_factory=list)
    tag: str = ""
    is_numbered: bool = True

    @property
    def text(self) -> str:
        return _converted(tokens.source(self.source))


_KNOWN |= {"abstract", "document", "thebibliography", "subequations", "itemize", "enumerate"}
_DEFINES_UNREAD |= {"excludecomment": "m", "newtcblisting": "moom", "newminted": "omm"}


@dataclasses.dataclass
class _Open:
    name: str
    place: Place
    target: tuple[str, str]  # what a label named before it began
    outer_text: Any = None  # the paragraph that it interrupts
    float_label: str | None = None
    has_caption: bool = False
    number: str = ""  # of a group of subequations, or a float that continues the last one


class Environments:
    def __init__(
        self,
        expander: Expander,
        output: Output,
        references: CrossReferences,
        mark: Callable[[Token], str | None],
    ) -> None:
        self.expander, self.stream, self.output = expander, expander.stream, output
        self.references, self.mark = references, mark
        self.open: list[_Open] = []
        self.has_abstract = False
        self._target = ("Section", "")
        self._last_float: dict[str, str] = {}
        self._theorems = {name: (title, name) for name, title in commands.THEOREMS.items()}
        self._unread = set(commands.UNREAD)
        self._boxes = set(commands.BOXES)

    @property
    def float_label(self) -> str:
        labels = (each.float_label for each in reversed(self.open) if each.float_label is not None)
        return next(labels, "")

    @property
    def has_caption(self) -> bool:
        return any(each.has_caption for each in self.open)

    @property
    def is_in_box(self) -> bool:
        return any(each.name in self._boxes for each in self.open)

    def begin(self, token: Token) -> None:
        name = self.expander.name()
        bare, output = name.rstrip("*"), self.output
        if name == "document":
            output.zone = "front" if output.zone == "preamble" else output.zone
        elif name in ("ack", "acks"):  # which the style hides during review
            self.expander.inputs.imprint.append(Passage(f"\\begin{{{name}}}", token.place))
        opened = _Open(name, token.place, self._target)
        self.open[:] = [*self.open[-_DEEPEST:], opened]
        if self._is_own(name):
            self.expander.call(self.expander.environments[name][0], token)
        elif bare in self._unread:
            self._pass_over(opened)
        elif bare in commands.EQUATIONS or bare in commands.ALIGNED_EQUATIONS:
            self.stream.arguments((commands.EQUATIONS | commands.ALIGNED_EQUATIONS)[bare])
            aligned = bare in commands.ALIGNED_EQUATIONS
            for row in read_formula(self.expander, token, self.mark, aligned=aligned):
                self.add_equation(row, token.place, is_numbered=name == bare != "displaymath")
        elif name == "subequations":
            opened.number = output.count("equation")
            self.name_next_label("Equation", opened.number)
        elif name == "restatable" or name in self._theorems:
            self._theorem(name, token)
        elif name in ("appendix", "appendices"):
            self.start_appendix(token)
        elif name != "document":
            self._begin_text(opened, bare)

    def _begin_text(self, opened: _Open, bare: str) -> None:
        signatures, output = commands.ENVIRONMENT_SIGNATURES, self.output
        is_bracketed = self.stream.peek().is_text("[") or bare in commands.FLOATS
        if bare in ("longtblr", "talltblr"):
            self._caption_from_options(opened.place)
        self.stream.arguments(signatures.get(opened.name, signatures.get(bare, "o" * is_bracketed)))
        if bare in commands.FLOATS or bare in commands.TABULARS:
            opened.float_label = commands.FLOATS.get(bare)
            opened.outer_text = output.interrupt("aside")
            if opened.float_label == "":
                self.name_panel()
        elif bare == "abstract" and not self.has_abstract and output.zone != "appendix":
            self.has_abstract = True
            output.end_paragraph()
            opened.outer_text = output.interrupt("abstract")
        elif bare == "thebibliography" and output.zone == "main":
            self.start_appendix(None)
        elif bare in ("acks", "ack", "acknowledgments", "acknowledgements"):
            output.end_paragraph()
            output.add(Part("heading", "Acknowledgments", opened.place, level=2))
        elif bare == "proof":
            output.end_paragraph()
            output.write("Proof. ", opened.place)
        else:
            output.write(" ", opened.place)

    def _caption_from_options(self, place: Place) -> None:
        """Of the tabularray package. It leaves an empty option for the environment to take."""
        given = tokens.key_values(tokens.source(self.stream.arguments("om")[0]))
        source = "".join(f"\\{key}{{{given[key]}}}" for key in ("caption", "label") if key in given)
        self.stream.push(
            [each._replace(place=place) for each in tokens.tokenize(f"[]{source}", "")]
        )

    def end(self, token: Token) -> None:
        name = self.expander.name()
        if token.kind == "command" and self._is_own(name):
            # The author's closing code comes first, and then this command once more.
            spelt = tokens.text_group(name, token.place)
            closing = [
                each._replace(place=token.place) for each in self.expander.environments[name][1]
            ]
            self.stream.push([*closing, token._replace(kind="builtin"), *spelt])
        elif name == "document":
            if token.place.file == self.expander.inputs.files.main:  # and not a subfile
                while self.stream.peek().kind != "stop":
                    self.stream.take()
        else:
            self._close(name)
            if name in (*self._theorems, "proof", "itemize", "enumerate", "description"):
                self.output.end_paragraph()

    def _is_own(self, name: str) -> bool:
        is_restyled = name.rstrip("*") in _KNOWN or name in self._theorems
        return name in self.expander.environments and not is_restyled

    def close_floats(self) -> None:
        """At a heading or the paper's end, a float or abstract that is still open lacks its end."""
        if held := [each for each in self.open if each.outer_text]:
            self.stream.unclosed.append((f"\\begin{{{held[0].name}}}", held[0].place))
            self._close(held[0].name)
        self.output.end_paragraph()

    def _close(self, name: str) -> None:
        while any(each.name == name for each in self.open):
            closed = self.open.pop()
            if closed.outer_text:
                self.output.resume(closed.outer_text)
            if closed.float_label is not None or closed.name in self._theorems:
                self._target = closed.target
            if closed.name == name:
                break
        self.output.write(" ", Place())

    def _pass_over(self, opened: _Open) -> None:
        """To its end, or to that of the author's own environment which began it."""
        stream, ends = self.stream, {each.name for each in self.open[-2:]} - {"document"}
        depth = 0
        while stream.peek().kind not in ("stop", "end of file"):
            token = stream.take()
            if token.is_command("label"):
                self.label(token)
            elif token.is_text("label") and stream.flag("="):  # among a listing's options
                key = stream.until(lambda each: each.text in (",", "]"), 50)
                self.references.labels[tokens.source(key).strip("{} ")] = ("Listing", "1")
            elif token.is_command("begin", "end") and stream.comes("{", "{"):
                name = [stream.take(), *stream.until(lambda each: each.kind != "text", 5)]
                spelt = tokens.source(name[1:])
                is_own = spelt in self.expander.environments
                if token.text == "begin":
                    depth += spelt == opened.name == "tikzpicture"
                elif (
                    spelt in ends and (spelt == opened.name or is_own) and (depth := depth - 1) < 0
                ):
                    stream.push([token, *name])
                    return
        stream.unclosed.append((f"\\begin{{{opened.name}}}", opened.place))

    def _theorem(self, name: str, token: Token) -> None:
        note = self.stream.option() or []
        if name == "restatable":
            name, _ = map(tokens.source, self.stream.arguments("mm"))
        title, counter = self._theorems.get(name, ("Theorem", name))
        number = self.output.count(f"theorem {counter}") if counter else ""
        self.name_next_label(title, number)
        self.output.end_paragraph()
        self.output.write(f"{title} {number}".strip(), token.place)
        text = [Token("text", each, token.place) for each in (" (", "). ", ". ")]
        self.stream.push([text[0], *note, text[1]] if note else text[2:])

    def define(self, token: Token) -> bool:
        """Carries out the definition of a theorem or of a listing, if this is one."""
        name, stream = token.text, self.stream
        if name in ("newtheorem", "spnewtheorem", "newmdtheoremenv"):
            star, _, own, shared, title, _ = map(tokens.source, stream.arguments("somomo"))
            stream.arguments("mm" * (name == "spnewtheorem"))
            words = filter(str.isalpha, re.split(r"[\s{}]", title))
            counter = "" if star else shared or own
            self._theorems[own] = (" ".join(words) or own.capitalize(), counter)
        elif name == "declaretheorem":
            before, own, after = map(tokens.source, stream.arguments("omo"))
            given = tokens.key_values(f"{before},{after}")
            shared = given.get("sibling") or given.get("numberlike") or own
            title = given.get("name") or given.get("title") or own.capitalize()
            self._theorems[own] = (title, shared)
        elif name in ("newtcolorbox", "newmdenv"):
            own = tokens.source(stream.arguments("om")[1])
            parameters = self.expander.parameters()
            stream.arguments("m" * (name == "newtcolorbox"))
            self.expander.environments[own] = (Macro((), parameters), ())
            self._boxes.add(own)
        elif name in _DEFINES_UNREAD:
            first, second, *_ = [*map(tokens.source, stream.arguments(_DEFINES_UNREAD[name])), ""]
            self._unread.add(first or f"{second}code")
        else:
            return False
        return True

    def add_equation(self, row: FormulaRow, place: Place, *, is_numbered: bool) -> None:
        number = row.tag
        if not number and is_numbered and row.is_numbered:
            group = next((each.number for each in self.open if each.name == "subequations"), "")
            number = group or self.output.count("equation")
        for label in row.labels:
            self.references.define(label, ("Equation", number), place)
        counted = number if number[:1].isdigit() else ""  # not a name, such as (P) or (*)
        self.output.add(Part("equation", row.text, place, counted))
        self.output.write(" ", place)

    def number_float(self, label: str) -> str:
        if not (
            any(each.number == "continued" for each in self.open) and label in self._last_float
        ):
            self._last_float[label] = self.output.count(label)
        self.name_next_label(label.capitalize(), self._last_float[label])
        if self.open and self.open[-1].name in ("longtable", "xltabular"):
            self.open[-1].has_caption = True  # which its further pages repeat
        return self._last_float[label]

    def continue_float(self, _: Token) -> None:
        if self.open:
            self.open[-1].number = "continued"

    def set_float_type(self, _: Token) -> None:
        r"""\captionsetup{type=figure} lets a caption stand outside a float, as under a teaser."""
        given = tokens.key_values(tokens.source(self.stream.arguments("som")[-1]))
        if self.open and given.get("type") in ("figure", "table", "algorithm"):
            self.open[-1].float_label = given["type"]

    def name_panel(self) -> None:
        """A subfigure comes before its figure's caption, and is called by that one's number."""
        label = next((each.float_label for each in self.open if each.float_label), "figure")
        self.name_next_label(label.capitalize(), str(int(self._last_float.get(label, 0)) + 1))

    def name_next_label(self, name: str, number: str) -> None:
        self._target = (name, number or self._target[1])

    def label(self, token: Token) -> None:
        self.stream.option()
        self.references.define(self.expander.name(), self._target, token.place)

    def start_appendix(self, _: Token | None) -> None:
        self.output.end_paragraph()
        self.output.zone = "appendix"


def read_formula(
    expander: Expander,
    opening: Token,
    mark: Callable[[Token], str | None],
    *,
    aligned: bool = False,
) -> list[FormulaRow]:
    r"""Reads to the closing $, \), \] or \end. `mark` gives the text of a reference or a unit."""
    stream, rows, depth, inner = expander.stream, [FormulaRow()], 0, 0
    outer, expander.conditions.flags["mmode"] = expander.conditions.flags["mmode"], True
    while True:
        token, row = expander.next(), rows[-1]
        is_outermost = not depth and not inner
        is_closing = token.kind == "$" or token.is_command(")", "]")
        if is_outermost and is_closing and not opening.is_command("begin"):
            break
        if token.kind in ("stop", "par") or (not depth and token.kind == "}"):
            stream.push([token])
            stream.unclosed.append(("formula", opening.place))
            break
        if token.is_command("begin", "end"):
            name = stream.argument()
            if token.text == "end" and not inner:
                stream.push([token, *tokens.grouped(name, token.place)])
                break
            inner += 1 if token.text == "begin" else -1
            stream.arguments(
                "om" if token.text == "begin" and "array" in tokens.source(name) else ""
            )
        elif token.is_command("\\"):
            if stream.peek().is_text("["):
                stream.option()
            row.source.append(token._replace(kind="space", text=" "))
            rows += [FormulaRow()] if aligned and is_outermost else []
        elif token.is_command("label"):
            stream.option()
            row.labels.append(expander.name())
        elif token.is_command("tag"):
            row.tag = tokens.source(stream.arguments("sm")[1])
        elif token.is_command("nonumber", "notag"):
            row.is_numbered = False
        elif token.is_command(*_UNPRINTED):
            stream.arguments("som")
        elif token.kind in ("command", "builtin") and (text := mark(token)) is not None:
            row.source.append(token._replace(kind="text", text=text.replace("%", r"\%")))
        elif token.kind not in ("$", "&"):
            depth += (token.kind == "{") - (token.kind == "}")
            row.source.append(token)
    expander.conditions.flags["mmode"] = outer
    return rows


@functools.lru_cache(10_000)
def _converted(source: str) -> str:
    """As `markup.plain` converts a formula in any other format."""
    text = markup.from_latex(f"${source}$") if "\\" in source or "~" in source else source
    return text.strip()
