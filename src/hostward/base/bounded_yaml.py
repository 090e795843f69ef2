"""Reads YAML from anyone, with bounds on its depth and on what its aliases expand to.

An error never quotes the text, which may hold secrets. Values are read as PyYAML's safe loader reads them, except that
keys and dates stay text and a repeated key is refused.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import yaml

from hostward.base.errors import InputError
from hostward.base.text import exact_size, looks_like_name

MAX_DEPTH = 100
MAX_VALUES = 50_000
_LONGEST_NUMBER = 100  # PyYAML takes quadratic time over one in base 60
_TAG = "tag:yaml.org,2002:"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Map(dict[str, Any]):
    """A mapping that knows the line of each of its keys."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}
        self.octal: set[str] = set()
        """The keys whose values were written as octal numbers."""
        self.spelling: dict[str, str] = {}
        """How each value that was read as a number or a boolean was written."""


def load_yaml(text: str, what: str, limit: int, line_of: Callable[[int], int] = int) -> Any:
    """Read one document whose text, with aliases expanded, is at most `limit` characters. `what` opens each error.

    For text that was made from a template, `line_of` turns the number of a line into that of its source.
    """
    try:
        return _Reader(text, what, limit, line_of).document()
    except yaml.MarkedYAMLError as error:
        where = f" (line {line_of(error.problem_mark.line + 1)})" if error.problem_mark else ""
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may meet a limit of its own first
            raise InputError(f"{what} is nested deeper than the limit of {MAX_DEPTH} levels{where}.") from None
        problem = "" if _LOADER is yaml.SafeLoader else f": {error.problem}"  # only libyaml's messages quote nothing
        raise InputError(f"{what} is not valid YAML{where}{problem}.") from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError(f"{what} is not valid YAML: it holds a control character.") from None


def name_of(key: str, otherwise: str = "a key") -> str:
    """Name a key in an error, unless it looks like content that a slip of indentation has turned into a key."""
    return f"`{key}`" if looks_like_name(key) else otherwise


class _Anchored(NamedTuple):
    value: Any
    values: int
    characters: int
    height: int
    is_octal: bool


class _Reader:
    """Builds values straight from the parser's events, so that it stops at the first one past a limit."""

    def __init__(self, text: str, what: str, limit: int, line_of: Callable[[int], int]) -> None:
        self._loader: Any = _LOADER(text)
        self._what = what
        self._limit = limit
        self._line_of = line_of
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> Any:
        self._loader.get_event()
        found = None
        while self._loader.check_event(yaml.DocumentStartEvent):
            start = self._loader.get_event()
            value = self._value(self._loader.get_event(), 0)
            self._loader.get_event()
            if value is not None and found is not None:
                raise self._refusal(start, "holds a second YAML document")
            found = found if value is None else value
        return found

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            anchored = self._anchors.get(event.anchor or "")
            if anchored is None:
                raise self._refusal(event, "has an alias with no finished anchor before it")
            self._count(event, anchored.values, anchored.characters, depth + anchored.height)
            return anchored.value
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, 1, len(event.value), depth)
            value = self._scalar(event)
        else:
            self._count(event, 1, 0, depth + 1)
            if event.tag not in (None, "!", f"{_TAG}map", f"{_TAG}seq"):
                raise self._refusal(event, "has a YAML tag that is not supported")
            is_map = isinstance(event, yaml.MappingStartEvent)
            value = self._map(event, depth + 1) if is_map else self._list(depth + 1)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = _Anchored(value, *size, self._is_octal(event))
        self._deepest = max(self._deepest, deepest)
        return value

    def _list(self, depth: int) -> list[Any]:
        items = []
        while not isinstance(event := self._loader.get_event(), yaml.SequenceEndEvent):
            items.append(self._value(event, depth))
        return items

    def _map(self, start: Any, depth: int) -> Map:
        result = Map(self._line(start))
        merged: list[Any] = []
        while not isinstance(event := self._loader.get_event(), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._refusal(event, "has a key that is not plain text")
            self._count(event, 1, len(event.value), depth)
            written = self._loader.get_event()
            value = self._value(written, depth)
            if event.value == "<<" and event.implicit[0]:
                others = value if isinstance(value, list) else [value]
                if not all(isinstance(other, Map) for other in others):
                    raise self._refusal(event, "merges something that is not a mapping")
                merged += others
            elif event.value in result:
                raise self._refusal(event, f"has {name_of(event.value)} twice")
            else:
                result[event.value] = value
                result.lines[event.value] = self._line(event)
                if isinstance(written, yaml.ScalarEvent) and isinstance(value, int | float):
                    result.spelling[event.value] = written.value
                if self._is_octal(written):
                    result.octal.add(event.value)
        for other in merged:
            result.octal |= other.octal - result.keys()
            for key in other:
                result.setdefault(key, other[key])
                result.lines.setdefault(key, other.lines[key])
        return result

    def _is_octal(self, event: Any) -> bool:
        if isinstance(event, yaml.AliasEvent):
            return self._anchors[event.anchor or ""].is_octal
        return isinstance(event, yaml.ScalarEvent) and bool(re.fullmatch(r"0[0-7_]+", event.value))

    def _scalar(self, event: Any) -> Any:
        tag = event.tag
        if tag in (None, "!"):
            tag = self._loader.resolve(yaml.ScalarNode, event.value, event.implicit)
        kind = tag.removeprefix(_TAG)
        if kind in ("str", "timestamp", "value", "merge"):
            return event.value
        if kind not in ("null", "bool", "int", "float", "binary"):
            raise self._refusal(event, "has a YAML tag that is not supported")
        if kind in ("int", "float") and len(event.value) > _LONGEST_NUMBER:
            raise self._refusal(event, f"has a number longer than the limit of {_LONGEST_NUMBER} digits")
        try:
            return self._loader.yaml_constructors[_TAG + kind](self._loader, yaml.ScalarNode(tag, event.value))
        except (yaml.YAMLError, ValueError, LookupError):
            raise self._refusal(event, f"has a value that is not a valid {kind}") from None

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._refusal(event, f"is nested deeper than the limit of {MAX_DEPTH} levels")
        if self._values > MAX_VALUES:
            raise self._refusal(event, f"has more than the limit of {MAX_VALUES:,} values, with aliases expanded")
        if self._characters > self._limit:
            raise self._refusal(event, f"is larger than the limit of {exact_size(self._limit)}, with aliases expanded")

    def _refusal(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self._what} {problem} (line {self._line(event)}).")

    def _line(self, event: Any) -> int:
        return self._line_of(event.start_mark.line + 1)
