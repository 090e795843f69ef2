"""Finds every unknown field and wrong value in one document of a kubeadm file.

No message quotes a value, since such a file may hold tokens and keys.
"""

import difflib
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from hostward.api.releases import NEWEST_CHECKED_MINOR
from hostward.base.bounded_yaml import Map
from hostward.base.text import looks_like_name
from hostward.bootstrap.kubeadm_schema import (
    DURATION,
    SCHEMAS,
    Either,
    Integer,
    ListOf,
    MapOf,
    Required,
    Shape,
    Since,
    Text,
)

_EXAMPLE_TOKEN = "abcdef.0123456789abcdef"
"""What `kubeadm config print init-defaults` prints. kubeadm would let anyone who knows it join the cluster."""
_PLAIN = {str: "text", bool: "true or false, with no quotes", float: "a number, with no quotes", dict: "a mapping"}
_LONGEST_MATCHED = 4096


class Problem(NamedTuple):
    """One mistake in a kubeadm file, with its line number."""

    line: int
    message: str


def field_problems(document: Map, kind: str, minor: int | None, skipped: Collection[str]) -> list[Problem]:
    """Check a document for Kubernetes 1.`minor`, or for any checked version if that is None.

    `skipped` are the paths of fields that the caller has dealt with.
    """
    return list(
        _Checker(kind, minor, {"apiVersion", "kind", *skipped}).check(document, SCHEMAS[kind], "", document.line)
    )


@dataclass(frozen=True)
class _Checker:
    kind: str
    minor: int | None
    skipped: Collection[str]

    def check(self, value: Any, shape: Shape, path: str, line: int) -> Iterator[Problem]:
        if value is None:  # kubeadm reads null as a field that is left out
            return
        if isinstance(shape, Since) and self.minor is not None and self.minor < shape.minor:
            yield Problem(line, f"{path} needs Kubernetes 1.{shape.minor} or newer.")
        elif isinstance(shape, Since | Required):
            yield from self.check(value, shape.shape, path, line)
        elif isinstance(shape, dict) and isinstance(value, Map):
            yield from self._fields(value, shape, path)
        elif isinstance(shape, MapOf) and isinstance(value, Map):
            for key, item in value.items():
                yield from self.check(item, shape.value, f"{path}.{_shown(key)}", value.lines[key])
        elif isinstance(shape, ListOf) and isinstance(value, list):
            for index, item in enumerate(value):
                if item is None:
                    yield Problem(line, f"{path}[{index}] is empty. Remove it.")
                yield from self.check(item, shape.item, f"{path}[{index}]", getattr(item, "line", line))
        elif not _fits(value, shape):
            yield Problem(line, f"{path} must be {_expected(shape)}.{_hint(value, shape)}")
        elif value == _EXAMPLE_TOKEN and path.endswith(".token"):
            yield Problem(line, f"{path} is kubeadm's published example, with which anyone could join. Leave it out.")

    def _fields(self, value: Map, shapes: dict[str, Shape], path: str) -> Iterator[Problem]:
        prefix = f"{path}." if path else ""
        may_be_newer = self.minor is not None and self.minor > NEWEST_CHECKED_MINOR
        for name, item in value.items():
            if prefix + name in self.skipped:
                continue
            if name in shapes:
                yield from self.check(item, shapes[name], prefix + name, value.lines[name])
            elif not may_be_newer:
                message = f"the {self.kind} has no field {prefix}{_shown(name)}.{_suggestion(name, shapes)}"
                yield Problem(value.lines[name], message)
        for name, shape in shapes.items():
            if isinstance(shape, Required) and value.get(name) in (None, ""):
                yield Problem(value.line, f"{path} lacks its {name}.")


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _fits(value: Any, shape: Shape) -> bool:
    if isinstance(shape, Either):
        return _fits(value, shape.first) or _fits(value, shape.second)
    if isinstance(shape, Integer):
        bound: int = 2 ** (shape.bits - 1)
        return _is_number(value) and value == int(value) and -bound <= value < bound
    if isinstance(shape, Text):
        if not isinstance(value, str) or len(value) > _LONGEST_MATCHED:
            return False
        is_left_out = value == "" and shape is not DURATION
        return is_left_out or bool(re.fullmatch(shape.pattern, value))
    if shape is float:
        return _is_number(value)
    return isinstance(shape, type) and isinstance(value, shape)


def _expected(shape: Shape) -> str:
    if isinstance(shape, Either):
        return _expected(shape.first)
    if isinstance(shape, Text):
        return shape.expected
    if isinstance(shape, Integer):
        return f"a whole number that fits in {shape.bits} bits, with no quotes"
    if isinstance(shape, ListOf):
        return "a list"
    return _PLAIN[shape] if isinstance(shape, type) else "a mapping"


def _hint(value: Any, shape: Shape) -> str:
    if shape is str and isinstance(value, bool | int | float):
        return " Put it in quotes."
    is_old_form = isinstance(shape, ListOf) and isinstance(shape.item, dict) and set(shape.item) == {"name", "value"}
    if is_old_form and isinstance(value, dict):
        return ' Write each flag as: - {name: NAME, value: "VALUE"}'
    return ""


def _suggestion(name: str, known: Collection[str]) -> str:
    by_lower_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower()[:64], by_lower_case, n=1, cutoff=0.8)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""


def _shown(key: str) -> str:
    """Hide a key that looks like content which a slip of indentation has turned into a key."""
    return key if looks_like_name(key) or re.fullmatch(r"[A-Za-z]{1,15}", key) else "(the key on this line)"
