"""What a step has to say: the end of what it printed, and what it waits for."""

import re
from collections.abc import Callable, Iterable

from hostward.wire.protocol import OUTPUT_LIMIT

WAIT_MARK = "hostward-wait:"
"""A script that waits for something outside the host prints a line of this and the cause, at least once a minute; and
this alone when the wait is over."""

_WAIT_LINE = re.compile(rb"^%b(.*)\n" % WAIT_MARK.encode(), re.MULTILINE)
_CAUSE_LIMIT = 160


class Output:
    def __init__(self, secrets: Iterable[str] = (), on_wait: Callable[[str], None] = lambda cause: None) -> None:
        self._on_wait = on_wait
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        # The margin keeps whole any secret that reaches into the part that is shown.
        self._keep = OUTPUT_LIMIT + max((len(secret.encode()) for secret in self._secrets), default=0)
        self._tail = b""

    def write(self, data: bytes) -> None:
        for cause in _WAIT_LINE.findall(data):
            self.waits(cause.decode(errors="replace"))
        self._tail = (self._tail + _WAIT_LINE.sub(b"", data))[-self._keep :]

    def waits(self, cause: str) -> None:
        """An empty cause ends the wait."""
        for secret in self._secrets:
            cause = cause.replace(secret, "[redacted]")
        cause = cause.strip().encode(errors="backslashreplace").decode()
        self._on_wait(cause if len(cause) <= _CAUSE_LIMIT else f"...{cause[3 - _CAUSE_LIMIT :]}")

    def say(self, line: str) -> None:
        self.write(line.encode(errors="backslashreplace") + b"\n")

    def text(self) -> str:
        data = self._tail
        for secret in self._secrets:  # blanked at its own length, so that the margin stays where it is
            data = data.replace(secret.encode(), b"\0" * len(secret.encode()))
        shown = data[-OUTPUT_LIMIT:].decode(errors="replace").split("\0")
        pieces = [piece for index, piece in enumerate(shown) if piece or index in (0, len(shown) - 1)]
        return "[redacted]".join(pieces)[-OUTPUT_LIMIT:]
