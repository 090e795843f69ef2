"""Collects the end of a step's output with secrets redacted, and picks out the lines that report a wait."""

import re
from collections.abc import Callable, Iterable

from hostward.wire.protocol import OUTPUT_LIMIT

WAIT_MARK = "hostward-wait:"
"""A script that waits for something outside the host prints this mark and the cause, at least once a minute.

It prints the mark alone when the wait is over.
"""

_WAIT_LINE = re.compile(rb"^%b(.*)\n" % WAIT_MARK.encode(), re.MULTILINE)
_CAUSE_LIMIT = 160


class Output:
    """The output of one step. `on_wait` is called with each cause that the step reports."""

    def __init__(self, secrets: Iterable[str] = (), on_wait: Callable[[str], None] = lambda cause: None) -> None:
        self._on_wait = on_wait
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        # The margin keeps whole any secret that reaches into the part that is shown.
        self._keep = OUTPUT_LIMIT + max((len(secret.encode()) for secret in self._secrets), default=0)
        self._tail = b""

    def write(self, data: bytes) -> None:
        for cause in _WAIT_LINE.findall(data):
            self.set_wait(cause.decode(errors="replace"))
        self._tail = (self._tail + _WAIT_LINE.sub(b"", data))[-self._keep :]

    def set_wait(self, cause: str) -> None:
        """Report what the step is waiting for. An empty cause ends the wait."""
        for secret in self._secrets:
            cause = cause.replace(secret, "[redacted]")
        cause = cause.strip().encode(errors="backslashreplace").decode()
        self._on_wait(cause if len(cause) <= _CAUSE_LIMIT else f"...{cause[3 - _CAUSE_LIMIT :]}")

    def write_line(self, line: str) -> None:
        self.write(line.encode(errors="backslashreplace") + b"\n")

    def text(self) -> str:
        data = self._tail
        for secret in self._secrets:  # blanked at its own length, so that the margin stays where it is
            data = data.replace(secret.encode(), b"\0" * len(secret.encode()))
        shown = data[-OUTPUT_LIMIT:].decode(errors="replace").split("\0")
        pieces = [piece for index, piece in enumerate(shown) if piece or index in (0, len(shown) - 1)]
        return "[redacted]".join(pieces)[-OUTPUT_LIMIT:]
