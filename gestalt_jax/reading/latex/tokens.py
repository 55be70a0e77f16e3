"""LaTeX source as tokens, and a stream of them from which commands take their arguments."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gestalt_jax.function_words import FUNCTION_WORDS
from gestalt_jax.reading.document import Place, Unread

_TOKEN = re.compile(
    r"(?P<blank>(?:\s|%.*)++)"
    # In these a % or a backslash stands for itself.
    r"|\\(?:verb\*?|lstinline(?:\[[^\]\n]{0,200}\])?|mintinline\{[\w+]*\})"
    r"(?P<fence>[^\w\s{}\[#\\])(?P<verbatim>.{0,500}?)(?P=fence)"
    r"|\\(?P<link>url|href|nolinkurl)\{(?P<address>(?:[^{}\s\\#]|\\[%#&_]|#(?!\d)){1,2000})\}"
    r"|\\(?P<command>[A-Za-z@]+|.|\n)"
    r"|(?P<special>[{}$&#^_~])"
    r"|(?P<text>[A-Za-z]+|.)"
)
_PRIVATE = re.compile("[\ue001-\ue005]")  # the typesetter's own marks
_EMPTY_LINE = re.compile(r"\n[ \t]*\n")
_FIELD = re.compile(r"([\w-]++)\s*=\s*")
_LONGEST_OPTION = 1000  # tokens. After more, a [ was only a bracket.
_LEAST_PROSE = 25  # words
INPUTS = ["input", "include", "subfile", "subfileinclude", "loadglsentries", "import", "subimport"]
INPUTS += ["inputfrom", "subinputfrom", "includefrom", "subincludefrom"]
_DIMENSION = re.compile(
    r" ?(= ?)?((-? ?[\d.]+ ?((true)?(pt|em|ex|cm|mm|in|bp|sp|mu|fil+)\b"
    r"|\\\w*(width|height|skip|sep|indent|size|length|unit)\b)"
    r"( ?(plus|minus) ?(?=[-\d.]))?)+)| ?= ?-?\d+"
)


class Token(NamedTuple):
    # "command", "text", "space", "par", or one of { } $ & # ^ _ ~. Also "builtin" for a command
    # that means what it did before any redefinition, and "stop" for the end of a nested run.
    kind: str
    text: str
    place: Place
    is_spaced: bool = False  # a command with a space after it, which a formula's text keeps

    def is_command(self, *names: str) -> bool:
        return self.kind in ("command", "builtin") and self.text in names

    def is_text(self, text: str) -> bool:
        return self.text == text and self.kind == "text"


STOP = Token("stop", "", Place())
Tokens = Sequence[Token]


def tokenize(source: str, file: str) -> Iterator[Token]:
    source = _PRIVATE.sub("", source)
    line, after_word = 1, False
    place = Place(file, line=line)
    for found in _TOKEN.finditer(source):
        kind, text = found.lastgroup or "", found[0]
        if kind == "blank":
            # A comment takes its line's end with it, and a command's name the space after it.
            if _EMPTY_LINE.search(text):
                yield Token("par", " ", place)
            elif text[0] != "%" and not after_word:
                yield Token("space", " ", place)
        elif kind == "address":
            yield Token("command", found["link"], place)
            yield from text_group(found[kind].replace("\\", ""), place)
        elif kind == "verbatim":
            yield from text_group(found[kind], place)
        else:
            is_spaced = kind == "command" and source[found.end() : found.end() + 1].isspace()
            yield Token(text if kind == "special" else kind, found[kind], place, is_spaced)
        after_word = kind == "command" and text[-1].isalpha()
        if "\n" in text:
            place = Place(file, line=(line := line + text.count("\n")))


def grouped(tokens: Tokens, place: Place) -> list[Token]:
    return [Token("{", "{", place), *tokens, Token("}", "}", place)]


def text_group(text: str, place: Place) -> list[Token]:
    return grouped([Token("text", text, place)], place)


def source(tokens: Tokens | None) -> str:
    """The tokens as LaTeX again."""
    spelt = []
    for token, following in itertools.pairwise([*(tokens or ()), STOP]):
        if token.kind not in ("command", "builtin"):
            spelt.append(token.text)
            continue
        would_merge = following.kind == "text" and following.text[:1].isalpha()
        is_spaced = token.text[-1].isalpha() and (token.is_spaced or would_merge)
        spelt.append(f"\\{token.text}{' ' * is_spaced}")
    return "".join(spelt)


def holds_text(tokens: Tokens) -> bool:
    """Whether they include a file or have a few sentences, and so are more than settings."""
    words = [token.text for token in tokens if token.kind == "text" and token.text[1:]]
    is_prose = len(words) >= _LEAST_PROSE and sum(word in FUNCTION_WORDS for word in words) > 5
    return is_prose or any(token.is_command(*INPUTS) for token in tokens)


class Stream:
    """No method but `take` passes a `STOP`, so a missing brace cannot swallow what lies beyond."""

    def __init__(self, spend: Callable[[int], None]) -> None:
        self._stack: list[Token] = []
        self.spend = spend  # is told of all work, so that it can put a stop to it
        self.unclosed: list[tuple[str, Place]] = []
        self.unread: list[Unread] = []

    def leave_out(self, command: Token, why: str) -> None:
        """Notes that text which TeX may print is passed over."""
        name = f"\\{command.text}"
        fault = f"The text of {name} in {command.place} was not read ({why})."
        self.unread.append(Unread(command.place, name, fault, "Check the PDF instead."))

    def push(self, tokens: Tokens) -> None:
        self.spend(sum(len(token.text) + 2 for token in tokens))  # the shortest take memory too
        self._stack.extend(reversed(tokens))

    def peek(self) -> Token:
        return self._stack[-1] if self._stack else STOP

    def upcoming(self, count: int) -> Tokens:
        return self._stack[: -count - 1 : -1]

    def take(self) -> Token:
        return self._stack.pop() if self._stack else STOP

    def comes(self, kind: str, text: str) -> bool:
        """Whether this token is next, apart from spaces, which are then passed over."""
        index = len(self._stack) - 1
        while index >= 0 and self._stack[index].kind == "space":
            index -= 1
        if index < 0 or self._stack[index][:2] != (kind, text):
            return False
        del self._stack[index + 1 :]
        return True

    def flag(self, character: str = "*") -> bool:
        return self.comes("text", character) and bool(self.take())

    def argument(self) -> list[Token]:
        """A group without its braces, or else one command or one letter."""
        while self.peek().kind == "space":
            self.take()
        if self.peek().kind in ("stop", "}", "par"):
            return []
        first = self.take()
        if first.kind == "text" and first.text[1:]:
            self._stack.append(first._replace(text=first.text[1:]))
            return [first._replace(text=first.text[0])]
        if first.kind != "{":
            return [first]
        inside = self.until(lambda token: token.kind == "}")
        if self.peek().kind == "stop":
            self.unclosed.append(("{", first.place))
        else:
            self.take()
        return inside

    def verbatim(self) -> str:
        """A group in which a backslash is only a character, as in a piece of code."""
        if not self.comes("{", "{"):
            return self.name()
        found, depth = [self.take()], 1
        while depth and self.peek().kind not in ("stop", "par"):
            found.append(self.take())
            depth += (found[-1].text == "{") - (found[-1].text == "}")
        return source(found)[1:].removesuffix("}")

    def name(self) -> str:
        return source(self.argument()).strip()

    def option(self, brackets: str = "[]") -> list[Token] | None:
        if not self.comes("text", brackets[0]):
            return None
        opening = self.take()
        inside = self.until(lambda token: token.is_text(brackets[1]), _LONGEST_OPTION)
        if self.peek().is_text(brackets[1]):
            self.take()
            return inside
        self._stack.extend(reversed([opening, *inside]))
        return None

    def until(self, is_end: Callable[[Token], bool], most: float = float("inf")) -> list[Token]:
        """The tokens before the first that `is_end` outside any group, or the group's end."""
        found: list[Token] = []
        depth, stack = 0, self._stack
        while stack and (token := stack[-1]).kind != "stop" and len(found) < most:
            if not depth and (token.kind == "}" or is_end(token)):
                break
            depth += (token.kind == "{") - (token.kind == "}")
            found.append(stack.pop())
        return found

    def content(self) -> list[Token]:
        r"""The rest of the open environment, up to its \end."""
        depth = 0

        def is_end(token: Token) -> bool:
            nonlocal depth
            depth += token.is_command("begin") - token.is_command("end")
            return depth < 0

        return self.until(is_end)

    def arguments(self, signature: str) -> list[list[Token]]:
        """One for each letter: `s` a star, `o` an [option], `r` an (option), and else a group."""
        takes: dict[str, Callable[[], list[Token] | None]] = {
            "s": lambda: [Token("text", "*", self.peek().place)] * self.flag(),
            "o": self.option,
            "r": lambda: self.option("()"),
        }
        return [takes.get(letter, self.argument)() or [] for letter in signature]

    def skip_dimension(self) -> None:
        r"""As after \vskip, or in \parskip=0pt and \looseness=-1."""
        if self.peek().text[:1] not in "=-.0123456789 ":
            return
        ahead = [source([token]).rstrip() or " " for token in self.upcoming(39)]
        found = _DIMENSION.match("".join(ahead))
        left = found.end() if found else 0
        for text in ahead:
            if (left := left - len(text)) < 0:
                break
            self._stack.pop()


def key_values(body: str) -> dict[str, str]:
    """The values in `name = {value}, name = "value", name = value`."""
    found, position = {}, 0
    while field := _FIELD.search(body, position):
        depth, is_quoted, position = 0, False, len(body)
        for mark in re.compile(r'\\.|[{}",]').finditer(body, field.end()):
            depth += (mark[0] == "{") - (mark[0] == "}")
            is_quoted ^= mark[0] == '"' and not depth
            if depth < 0 or (mark[0] == "," and not depth and not is_quoted):
                position = mark.start()
                break
        value = body[field.end() : position].strip()
        is_enclosed = value[:1] + value[-1:] in ("{}", '""')
        found[field[1].lower()] = value[1:-1] if is_enclosed else value
    return found
