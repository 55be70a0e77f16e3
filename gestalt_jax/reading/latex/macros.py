"""Expands what an author has defined: macros, environments and conditionals."""

import dataclasses
import itertools
import operator
import re
from collections.abc import Callable, Container, Mapping

from gestalt_jax.errors import UserError
from gestalt_jax.reading.document import Passage
from gestalt_jax.reading.latex import tokens
from gestalt_jax.reading.latex.project import Inputs, Project
from gestalt_jax.reading.latex.tokens import STOP, Stream, Token, Tokens

MAX_CHARACTERS = 5_000_000  # with every \input and macro expanded
_COST_OF_A_CALL = 20  # in characters, so that a macro that only calls itself is soon stopped
# A definition that uses these, or a name with an @, programs TeX and holds no text.
_INTERNALS = re.compile(
    r".*@.+|.+@|futurelet|(set|un[hv]|s|l?save)box|advance|multiply|catcode|write|read|loop|halign"
    r"|expandafter|afterassignment|aftergroup|csname|the|every\w+|ifdim|ifcase|if|.+_.*"
)
# These are restyled often, and must still be found.
_PROTECTED = re.compile(
    r"(sub)*section|chapter|(make)?title|abstract|caption|label|ref|item|bibitem|appendix|begin"
    r"|end|input|author|thanks|par|\\"
)
_COMMANDS = ("newcommand", "renewcommand", "providecommand", "DeclareRobustCommand", "newrobustcmd")
_XPARSE = re.compile(r"(New|Renew|Provide|Declare)Document(Command|Environment)")
_WATCHED = re.compile(
    r"\w+final(copy|true)|setuptodonotes"
    r"|todo|TODO|[Ff]ix[Mm]e|FIXME|fx(note|fatal)|missingfigure|lipsum|[Bb]lindtext"
)
# Unlike TeX's own, these take their branches as arguments, and have no \fi.
_WITH_ARGUMENTS = re.compile(
    r"if(thenelse|toggle|bool(expr)?|(cs|un)?def(empty)?|undef|str(empty|equal)|blank|f)"
    r"|If(Boolean|(No)?Value)(TF|T|F)"
)
_COMPARISON = re.compile(r"(-?\d{1,9}) ?([<=>]) ?(-?\d{1,9})")
_OPERATORS = {"<": operator.lt, "=": operator.eq, ">": operator.gt}


@dataclasses.dataclass(frozen=True)
class Macro:
    """Each parameter is the tokens that end it, or for an optional one, its default."""

    body: Tokens
    parameters: tuple[tuple[str, Tokens], ...] = ()  # of "m", "o", "s", "until" or "content"
    opening: Tokens = ()  # that must come before the first, as the ( in \def\pair(#1,#2)


class Expander:
    """`next` gives the tokens that are left once the author's definitions have been applied."""

    def __init__(self, files: Project, known: Container[str]) -> None:
        self.known = known  # the commands that the typesetter understands
        self.stream, self.spent = Stream(self._spend), 0
        self.macros: dict[str, Macro] = {}
        self.environments: dict[str, tuple[Macro, Tokens]] = {}
        self.conditions = Conditions(self.stream, self.macros, self.expanded)
        self.inputs = Inputs(files, self.stream, self.next, self.expanded)
        self._programs: set[str] = set()  # definitions that are passed over, though they hold text

    def next(self) -> Token:
        while True:
            token = self.stream.take()
            if token.kind == "end of file":
                self.inputs.close(token.text)
            elif token.kind != "command" or not self._expand(token):
                return token

    def _expand(self, token: Token) -> bool:
        if _WATCHED.fullmatch(token.text) and not self.inputs.in_style:
            self._record(token)
        if token.text in self.macros:
            self.call(self.macros[token.text], token)
            return True
        if token.text in self._programs:
            self.stream.leave_out(token, "its definition programs TeX")
        return self.conditions.apply(token) or self.inputs.apply(token) or self._execute(token)

    def _record(self, token: Token) -> None:
        """A camera-ready switch, or an author's note. An empty definition turns those off."""
        macro, words = self.macros.get(token.text), tokens.source(self.stream.upcoming(60))
        quote = f"\\{token.text}" + f"{words.partition('}')[0]}}}" * words.startswith("{")
        if "final" in token.text or token.text == "setuptodonotes":
            self.inputs.imprint.append(Passage(quote, token.place))
        elif not macro or macro.body:
            self.inputs.faults.notes.append(Passage(quote, token.place))

    def expanded(self, given: Tokens) -> str:
        """As plain source, for a name or a condition."""
        self.stream.push([*given, STOP])
        return tokens.source(list(iter(self.next, STOP))).strip()

    def name(self) -> str:
        return self.expanded(self.stream.argument())

    def call(self, macro: Macro, use: Token) -> None:
        self._pass(macro.opening)
        arguments = [self._argument(kind, given, use) for kind, given in macro.parameters]
        sizes = [sum(len(token.text) for token in argument) for argument in arguments]
        body, result = iter(macro.body), []
        self._spend(_COST_OF_A_CALL)
        for token in body:
            if token.kind != "#":
                result.append(Token(token.kind, token.text, use.place, token.is_spaced))
            elif (number := next(body, token)).kind == "#":
                result.append(number)
            elif number.text.isdecimal() and 0 < int(number.text) <= len(arguments):
                self._check(self.spent + len(result) + sizes[int(number.text) - 1])
                result += arguments[int(number.text) - 1]
        self.stream.push(result)

    def _spend(self, characters: int) -> None:
        self.spent += characters
        self._check(self.spent)

    def _check(self, characters: int) -> None:
        if characters > MAX_CHARACTERS:
            raise UserError(
                f"{self.inputs.files.path} expands to over {MAX_CHARACTERS:,} characters"
            )

    def _argument(self, kind: str, given: Tokens, use: Token) -> Tokens:
        if kind == "o":
            return given if (option := self.stream.option()) is None else option
        if kind == "s":
            return [Token("text", "true" if self.stream.flag() else "false", use.place)]
        if kind == "m":
            return self.stream.argument()
        if kind == "content":
            return self.stream.content()
        found = self.stream.until(lambda token: token[:2] == given[0][:2] or token.kind == "par")
        self._pass(given)
        return found

    def _pass(self, delimiter: Tokens) -> None:
        for expected in delimiter:
            if self.stream.peek()[:2] == expected[:2]:
                self.stream.take()

    def _execute(self, token: Token) -> bool:
        """Carries out a definition. False for any other command."""
        name, stream = token.text, self.stream
        if name in _COMMANDS:
            stream.flag()
            defined, parameters = _name(stream.argument()), self.parameters()
            macro = Macro(stream.argument(), parameters)
            if name != "providecommand" or not (defined in self.macros or defined in self.known):
                self._define(defined, macro)
        elif name in ("def", "gdef", "edef", "xdef"):
            self._def(expands=name in ("edef", "xdef"))
        elif name == "let":
            self._let()
        elif name in ("newenvironment", "renewenvironment"):
            stream.flag()
            self._define_environment(stream.name(), self.parameters())
        elif name in ("NewEnviron", "RenewEnviron"):
            defined, parameters = stream.name(), self.parameters()
            self._define_environment_by_body(defined, parameters, token)
        elif kind := _XPARSE.fullmatch(name):
            defined, parameters = _name(stream.argument()), _xparse(stream.argument())
            if kind[2] == "Command":
                self._define(defined, Macro(stream.argument(), parameters))
            else:
                self._define_environment(defined, parameters)
        elif name == "DeclareMathOperator":
            _, operator, body = stream.arguments("smm")
            self._define(_name(operator), Macro(tokens.grouped(body, token.place)))
        elif name == "csname":
            spelt = self.expanded(stream.until(lambda each: each.is_command("endcsname"), 100))
            stream.push([token._replace(text=spelt or "relax")])
        else:
            return False
        return True

    def parameters(self) -> tuple[tuple[str, Tokens], ...]:
        count = tokens.source(self.stream.option()).strip()
        parameters: list[tuple[str, Tokens]] = [("m", ())] * (
            int(count) if re.fullmatch(r"\d", count) else 0
        )
        if parameters and (default := self.stream.option()) is not None:
            parameters[0] = ("o", default)
        return tuple(parameters)

    def _def(self, *, expands: bool) -> None:
        defined = _name(self.stream.argument())
        pattern = self.stream.until(lambda token: token.kind == "{", 100)
        starts = [index for index, token in enumerate(pattern) if token.kind == "#"]
        ends = [pattern[a + 2 : b] for a, b in zip(starts, [*starts[1:], None], strict=False)]
        parameters = [("until" if end else "m", end) for end in ends]
        opening = pattern[: starts[0]] if starts else pattern
        body = self.stream.argument()
        if not (expands and any(token.is_command(defined) for token in body)):
            self._define(defined, Macro(body, tuple(parameters), opening))

    def _let(self) -> None:
        defined = _name(self.stream.argument())
        self.stream.flag("=")
        for meaning in self.stream.argument()[:1]:
            if self.conditions.let(defined, meaning):
                return
            if meaning.kind == "command" and meaning.text not in self.macros:
                if meaning.text in (defined, "relax", "undefined"):
                    self.macros.pop(defined, None)
                    return
                meaning = meaning._replace(kind="builtin")
            is_macro = meaning.kind == "command"
            self._define(defined, self.macros[meaning.text] if is_macro else Macro([meaning]))

    def _define(self, name: str, macro: Macro) -> None:
        is_kept = _PROTECTED.fullmatch(name) or (self.inputs.in_style and name in self.known)
        if is_kept:
            return
        if not _is_program(macro.body):
            self.macros[name] = macro
        elif not macro.parameters and "@" not in name and (words := _opening_words(macro.body)):
            self.macros[name] = Macro([*words, Token("command", "xspace", STOP.place)])
        elif not self.inputs.in_style and name not in self.known and tokens.holds_text(macro.body):
            self._programs.add(name)

    def _define_environment(self, name: str, parameters: tuple[tuple[str, Tokens], ...]) -> None:
        begin, end = self.stream.arguments("mm")
        self.environments[name] = (
            (Macro((), parameters), ())
            if _is_program([*begin, *end])
            else (Macro(begin, parameters), end)
        )

    def _define_environment_by_body(
        self, name: str, parameters: tuple[tuple[str, Tokens], ...], token: Token
    ) -> None:
        r"""The environ package passes an environment's content as \BODY, as if an argument."""
        content = [
            token._replace(kind="#"),
            token._replace(kind="text", text=str(len(parameters) + 1)),
        ]
        code = self.stream.argument()
        body = [new for each in code for new in (content if each.is_command("BODY") else [each])]
        if not _is_program(body):
            self.environments[name] = (Macro(body, (*parameters, ("content", ()))), ())


def _name(given: Tokens) -> str:
    return tokens.source(given).strip().removeprefix("\\")


def _is_program(body: Tokens) -> bool:
    return any(token.kind == "command" and _INTERNALS.fullmatch(token.text) for token in body)


def _opening_words(body: Tokens) -> Tokens:
    r"""Such as the name in "Name\@ifnextchar…", where the program only decides on a space."""
    words = list(itertools.takewhile(lambda token: not _is_program([token]), body))
    is_balanced = sum((token.kind == "{") - (token.kind == "}") for token in words) == 0
    is_spacing = body[len(words)].text in ("@ifnextchar", "futurelet", "@xspace", "@addpunct")
    return words if is_balanced and is_spacing and any(t.kind == "text" for t in words) else ()


def _xparse(specification: Tokens) -> tuple[tuple[str, Tokens], ...]:
    """The parameters of \\NewDocumentCommand, such as "s O{default} m"."""
    letters = Stream(lambda _: None)
    letters.push([token for token in specification if token.text not in "+! "])
    found: list[tuple[str, Tokens]] = []
    while letter := letters.name():
        if letter in ("o", "O"):
            absent = [Token("command", "NoValue", STOP.place)]
            found.append(("o", letters.argument() if letter == "O" else absent))
        else:
            found.append(("s" if letter == "s" else "m", ()))
    return tuple(found[:9])


class Conditions:
    """Keeps the branch that TeX would take, where that can be told, and else the `else` branch."""

    def __init__(
        self, stream: Stream, macros: Mapping[str, Macro], expanded: Callable[[Tokens], str]
    ) -> None:
        self.stream, self.macros, self.expanded = stream, macros, expanded
        self.flags = {"true": True, "false": False, "pdf": True, "pdftex": True, "mmode": False}

    def apply(self, token: Token) -> bool:
        """False if the command has nothing to do with conditions."""
        name, stream = token.text, self.stream
        if _WITH_ARGUMENTS.fullmatch(name):
            if name == "iff":  # the symbol
                return False
            holds = self._test(name)
            signature = re.search("TF$|T$|F$|$", name)[0] or "TF"  # type: ignore[index]
            branches = dict(zip(signature, stream.arguments("m" * len(signature)), strict=True))
            stream.push(branches.get("T" if holds else "F", []))
        elif name.startswith("if"):
            if not self._holds(name[2:]):
                is_known = name[2:] in (*self.flags, "defined", "x", "num")
                if tokens.holds_text(self._skip(token, ("else", "fi"))) and not is_known:
                    stream.leave_out(token, "only TeX can tell whether it holds")
        elif name == "else":
            self._skip(token, ("fi",))
        elif name == "newif":
            self.flags[stream.name().removeprefix("\\if")] = False
        elif name in ("toggletrue", "togglefalse", "booltrue", "boolfalse"):
            self.flags[stream.name()] = name.endswith("true")
        elif name in ("setboolean", "settoggle", "setbool"):
            flag = stream.name()
            self.flags[flag] = self.expanded(stream.argument()).lower() == "true"
        elif (flag := re.sub(r"(true|false)$", "", name)) != name and flag in self.flags:
            self.flags[flag] = name.endswith("true")
        else:
            return name == "fi"
        return True

    def let(self, name: str, meaning: Token) -> bool:
        r"""As in \let\ifdraft\iffalse."""
        if is_flag := name.startswith("if") and meaning.text.startswith("if"):
            self.flags[name[2:]] = self.flags.get(meaning.text[2:], False)
        return is_flag

    def _holds(self, name: str) -> bool:
        if name == "defined":
            return self._meaning() is not None
        if name == "x":
            return self._meaning() == self._meaning()
        if name == "num":
            written = self.stream.until(lambda token: token.text in "<=>", 20)
            written += self.stream.argument() + self.stream.argument()
            written += self.stream.until(lambda token: not token.text.isdecimal())
            return _compares(self.expanded(written))
        return self.flags.get(name, False)

    def _meaning(self) -> str | None:
        taken = self.stream.argument()
        if len(taken) != 1 or taken[0].kind != "command":
            return tokens.source(taken)
        macro = self.macros.get(taken[0].text)
        return tokens.source(macro.body) if macro else "" if taken[0].text == "empty" else None

    def _test(self, name: str) -> bool:
        given = self.stream.argument()
        if name == "ifthenelse":
            return self._expression(self.expanded(given))
        if name in ("ifdef", "ifundef"):
            return (tokens.source(given).strip("\\ ") in self.macros) == (name == "ifdef")
        text = self.expanded(given)
        if name == "ifstrequal":
            return text == self.expanded(self.stream.argument())
        if "Value" in name:
            return (text == r"\NoValue") == ("No" in name)
        if name in ("ifstrempty", "ifblank", "ifdefempty"):
            return not text
        return self.flags.get(text, False)

    def _expression(self, text: str) -> bool:
        if negated := re.match(r"\\(?:not|NOT) ?(.*)", text):
            return not self._expression(negated[1].strip("{} "))
        if flag := re.fullmatch(r"\\boolean ?\{(\w+)\}", text):
            return self.flags.get(flag[1], False)
        if equal := re.fullmatch(r"\\equal ?\{([^{}]*)\} ?\{([^{}]*)\}", text):
            return equal[1] == equal[2]
        return bool(re.fullmatch(r"\\isempty ?\{\}", text)) or _compares(text)

    def _skip(self, start: Token, ends: tuple[str, ...]) -> Tokens:
        depth, skipped = 0, []
        while self.stream.peek().kind not in ("stop", "end of file"):
            skipped.append(self.stream.take())
            kind, name = skipped[-1][:2]
            if kind != "command":
                continue
            if name in ("newif", "let"):
                self.stream.arguments("m" if name == "newif" else "mm")
            elif not depth and name in ends:
                return skipped
            elif name.startswith("if") and name not in self.macros:
                depth += not _WITH_ARGUMENTS.fullmatch(name)
            depth -= name == "fi"
        self.stream.unclosed.append((f"\\{start.text}", start.place))
        return ()


def _compares(text: str) -> bool:
    found = _COMPARISON.fullmatch(text)
    return bool(found and _OPERATORS[found[2]](int(found[1]), int(found[3])))
