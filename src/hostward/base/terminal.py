"""Keeps control characters off the terminal, whichever part of a command prints them."""

import contextlib
import io
import sys
from collections.abc import Iterator
from typing import Any, TextIO, cast

from hostward.base.text import escaped


class _EscapingStream:
    """A text stream that writes each control character as an escape, and is otherwise the stream that it wraps."""

    def __init__(self, stream: TextIO) -> None:
        self.wrapped = stream

    def write(self, text: str) -> int:
        self.wrapped.write(escaped(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.wrapped, name)


@contextlib.contextmanager
def escaping_output() -> Iterator[None]:
    """For entry points: escape control characters in all that the block prints."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot show is no reason to fail
    out, err = (cast(TextIO, _EscapingStream(stream)) for stream in (sys.stdout, sys.stderr))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        yield


def unescaped(stream: TextIO) -> TextIO:
    """Give the real stream, for our own colours and progress bars. The caller escapes text from elsewhere."""
    return cast(TextIO, getattr(stream, "wrapped", stream))
