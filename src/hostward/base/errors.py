"""Errors that are meant for a person: one line with the cause and, where there is one, the next step."""

import contextlib
import re
import sys
from collections.abc import Iterator

_UNENDED_LINE = re.compile(r"(?<=\w)\n(?=[A-Z])")


class HostwardError(Exception):
    """The work failed. A command prints the message, with no traceback, and exits with `exit_code`."""

    exit_code = 1


class InputError(HostwardError):
    """What the user gave is wrong, and trying again with the same will not help."""

    exit_code = 2


class PartialError(HostwardError):
    """Some of the work was done and some was not."""

    exit_code = 3


def describe(error: BaseException) -> str:
    """Give one line for any exception, also for those whose own message is empty."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, TimeoutError) and not str(error):
        return "timed out"
    return " ".join(str(error).split()) or type(error).__name__


def _as_sentences(error: Exception) -> str:
    """Join a message's lines so that a command at the end of one does not run into the next."""
    if not isinstance(error, HostwardError):
        return describe(error)
    return " ".join(_UNENDED_LINE.sub(". ", str(error)).split()) or describe(error)


@contextlib.contextmanager
def exit_on_error(*, debug: bool) -> Iterator[None]:
    """For entry points: turn any exception into one line and an exit code."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if debug:
            raise
        expected = isinstance(error, HostwardError | OSError)
        hint = "" if expected else f" ({type(error).__name__}; this is a bug, and HOSTWARD_DEBUG=1 shows where)"
        print(f"Error: {_as_sentences(error)}{hint}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, HostwardError) else 1)
