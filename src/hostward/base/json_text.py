"""Reading JSON, with one error for all that can be wrong with it."""

from typing import Any, TypeVar, overload

import msgspec

T = TypeVar("T")
Text = bytes | bytearray | str | msgspec.Raw


@overload
def decode_json(text: Text, *, type: type[T]) -> T: ...
@overload
def decode_json(text: Text, *, type: Any = ...) -> Any: ...
def decode_json(text: Text, *, type: Any = Any) -> Any:
    """Raises `msgspec.DecodeError`, a ValueError. msgspec itself has two more errors, which are easily missed."""
    try:
        return msgspec.json.decode(text, type=type)  # noqa: TID251
    except UnicodeError:
        raise msgspec.DecodeError("JSON is malformed: it is not UTF-8") from None
    except RecursionError:
        raise msgspec.DecodeError("JSON is nested too deeply") from None
