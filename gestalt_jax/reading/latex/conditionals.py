"""Keeps the branch that TeX would take, where that can be told, and else the `else` branch."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from gestalt_jax.reading.latex import tokens
from gestalt_jax.reading.latex.tokens import Stream, Token, Tokens

# Unlike TeX's own, these take their branches as arguments, and have no \fi.
_WITH_ARGUMENTS = re.compile(
    r"if(thenelse|toggle|bool(expr)?|(cs|un)?def(empty)?|undef|str(empty|equal)|blank|f)"
    r"|If(Boolean|(No)?Value)(TF|T|F)"
)
_COMPARISON = re.compile(r"(-?\d{1,9}) ?([<=>]) ?(-?\d{1,9})")
_OPERATORS = {"<": operator.lt, "=": operator.eq, ">": operator.gt}


class Conditions:
    def __init__(
        self, stream: Stream, macros: Mapping[str, Any], expanded: Callable[[Tokens], str]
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
