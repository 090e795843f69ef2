"""Parses just enough shell to find where a line can be inserted into a script without changing what the script does.

The parser is conservative: after the first construct that it is unsure of, it finds no more such places.
"""

import contextlib
import re
from dataclasses import dataclass

_BUDGET = 300_000  # matches tried, to bound the time
_DEEPEST = 50
_CLOSERS = {"if": "fi", "case": "esac", "for": "done", "while": "done", "until": "done", "{": "}"}
_BEFORE_COMMAND = ("if", "then", "elif", "else", "while", "until", "do", "{", "!")

_BLANK = re.compile(r"(?:[ \t]+|\\\n)+|#[^\n]*")
_OPERATOR = re.compile(r"<<<|<<-?|[<>][&|>]?|&&|\|\|?|\([ \t]*\)|[;&()\n]")
_COMMENT_LINE = re.compile(r"^[ \t]*+#.*", re.MULTILINE)
_DELIMITER = re.compile(r"""[ \t]*(?:'([^'\n]+)'|"([\w .-]+)"|\\?([\w.!@%+-]+))(?=[ \t\n;&|<>)])""")
_LITERAL = r"""\\.|\$\(\([^()'"`]*\)\)|`(?:[^`\\]|\\.)*+`|\$(?![({'])"""
_IN_WORD = re.compile(rf"""[^ \t\n;&|<>()'"`$\\]+|'[^']*'|\$'(?:[^'\\]|\\[^'])*+'|{_LITERAL}""", re.DOTALL)
_IN_QUOTES = re.compile(rf"""[^"`$\\]+|\$'|{_LITERAL}""", re.DOTALL)
_IN_BRACES = re.compile(rf"""[^}}'"`$\\]+|'[^'"}}`$\\]*'|{_LITERAL}""", re.DOTALL)


class _Unsure(Exception):
    pass


@dataclass
class Command:
    """A top-level command of a script."""

    start: int
    words: list[str]
    """The words as written, up to the first operator."""
    pipe: int = 0
    """The offset of the `|` that takes its output, if the text up to there can stand in braces by itself."""


def without_comments(script: str) -> str:
    """Remove the comments that are on lines of their own."""
    return _COMMENT_LINE.sub("", script)


def scan(script: str) -> tuple[set[int], list[Command]]:
    """Return the offsets at which a line can be inserted, and the top-level commands in order."""
    scanner = _Scanner(script)
    with contextlib.suppress(_Unsure):
        scanner.commands(0)
    return scanner.ends, scanner.found


class _Scanner:
    def __init__(self, script: str) -> None:
        self.ends: set[int] = set()
        self.found: list[Command] = []
        self._script = script
        self._at = 0
        self._budget = _BUDGET

    def commands(self, depth: int) -> None:
        """Read to the end of the script or, inside `$(`, to its `)`."""
        awaited: list[str] = []
        documents: list[tuple[str, bool]] = []
        at_command, unfinished, redirected = True, False, False
        command: Command | None = None
        while self._at < len(self._script):
            if self._take(_BLANK):
                continue
            match = self._take(_OPERATOR)
            if not match:
                start, word = self._at, self._word(depth)
                if at_command and not (depth or awaited):
                    command, redirected = Command(start, []), False
                    self.found.append(command)
                if command and not redirected:
                    command.words.append(word)
                if word in _CLOSERS:
                    command = None
                if at_command:
                    _track_keyword(word, awaited)
                at_command = at_command and word in _BEFORE_COMMAND
                unfinished = word == "!"
                continue
            operator = match[0]
            at_command = operator[0] not in "<>"
            if command and operator == "|" and not documents:
                command.pipe = match.start()
            redirected = True
            if at_command:
                command = None
            if operator == "\n":
                while documents:
                    self._skip_document(*documents.pop(0))
                if not (depth or awaited or unfinished):
                    self.ends.add(self._at)
                continue
            unfinished = operator in ("&&", "||", "|") or (operator[0] == "(" and operator != "(")
            if operator in ("<<", "<<-"):
                if not (delimiter := self._take(_DELIMITER)):
                    raise _Unsure
                documents.append((delimiter[delimiter.lastindex or 0], operator == "<<-"))
            elif operator == "(":
                awaited.append(")")
            elif operator == ")" and awaited[-1:] != ["esac"]:  # there it ends a pattern
                if depth and not awaited and not documents:
                    return
                _close(")", awaited)

    def _word(self, depth: int) -> str:
        start = self._at
        while self._take(_IN_WORD) or self._nested(depth):
            pass
        if self._at == start:
            raise _Unsure
        return self._script[start : self._at].replace("\\\n", "")

    def _nested(self, depth: int) -> bool:
        if depth > _DEEPEST:
            raise _Unsure
        if self._skip("$("):
            self.commands(depth + 1)
            return True
        for opener, inside, closer in (('"', _IN_QUOTES, '"'), ("${", _IN_BRACES, "}")):
            if self._skip(opener):
                while not self._skip(closer):
                    if not (self._take(inside) or self._nested(depth + 1)):
                        raise _Unsure
                return True
        return False

    def _skip_document(self, delimiter: str, indented: bool) -> None:
        while (end := self._script.find("\n", self._at)) >= 0:
            line = self._script[self._at : end]
            continued = self._script[self._at - 2] == "\\"
            self._at = end + 1
            if (line.lstrip("\t") if indented else line) == delimiter:
                if continued:
                    break
                return
        raise _Unsure

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self._budget -= 1
        if self._budget < 0:
            raise _Unsure
        if match := pattern.match(self._script, self._at):
            self._at = match.end()
        return match

    def _skip(self, text: str) -> bool:
        found = self._script.startswith(text, self._at)
        self._at += len(text) * found
        return found


def _track_keyword(word: str, awaited: list[str]) -> None:
    if word in _CLOSERS:
        awaited.append(_CLOSERS[word])
    elif word in _CLOSERS.values():
        _close(word, awaited)
    elif word in ("function", "select", "coproc", "alias"):  # these can bring grammar of their own
        raise _Unsure


def _close(closer: str, awaited: list[str]) -> None:
    if not awaited or awaited.pop() != closer:
        raise _Unsure
