"""Reads JSON, with one error for all that can be wrong with it."""

import re
from typing import Any, TypeVar, overload

import msgspec

T = TypeVar("T")
Text = bytes | bytearray | str | msgspec.Raw

NESTING_LIMIT = 24
"""How many lists and objects a free-form value may have inside each other. Python copies and prints by recursion."""
_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[][{}]', re.DOTALL)


@overload
def decode_json(text: Text, *, type: type[T]) -> T: ...
@overload
def decode_json(text: Text, *, type: Any = ...) -> Any: ...
def decode_json(text: Text, *, type: Any = Any) -> Any:
    """Decode JSON, or raise `msgspec.DecodeError`. msgspec itself has two more errors, which are easily missed."""
    try:
        return msgspec.json.decode(text, type=type)  # noqa: TID251
    except UnicodeError:
        raise msgspec.DecodeError("JSON is malformed: it is not UTF-8") from None
    except RecursionError:
        raise msgspec.DecodeError("JSON is nested too deeply") from None


def is_nested_too_deeply(value: object) -> bool:
    """Whether a decoded value has more levels than NESTING_LIMIT, counting its own."""
    level = [value]
    for _ in range(NESTING_LIMIT):
        lists = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        level = [inner for each in lists for inner in each]
    return any(isinstance(each, dict | list) for each in level)


def cut_nesting(text: bytes, levels: int = 100) -> bytes:
    """Put null in place of each list and object that is deeper than `levels`, so that the rest can be decoded."""
    if text.count(b"[") + text.count(b"{") - text.count(b"{}") < levels:
        return text
    pieces, depth, kept_from = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in b"[{":
            depth += 1
            if depth == levels + 1:
                pieces += [text[kept_from : token.start()], b"null"]
        elif token[0] in b"]}":
            if depth == levels + 1:
                kept_from = token.end()
            depth -= 1
    return b"".join((*pieces, text[kept_from:]))
