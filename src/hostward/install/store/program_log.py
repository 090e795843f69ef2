"""Keeps the output of one program of the store: in a rotated file, or in memory while that cannot be written."""

import contextlib
import re
import threading
from pathlib import Path

LOG_LIMIT = 5 * 2**20
"""Bytes in a program's log before it becomes NAME.log.1, taking the place of the one before."""

_END_BYTES = 65536
_GO_STACK = re.compile(r"^(goroutine [0-9]+ .*|.*\n\t\S+:[0-9]+( .*)?)$", re.MULTILINE)
"""A panic's stack trace, which would push the cause out of sight."""


class ProgramLog:
    """The log of one program. A reader thread adds to it while the event loop reads it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._end = b""
        self._unwritten = bytearray()

    def begin_run(self) -> None:
        self._end = b""

    def add(self, output: bytes) -> None:
        """Append output. This never raises, since a full disk must not block the program on its pipe."""
        self._end = (self._end + output)[-_END_BYTES:]
        with self._lock:
            self._unwritten += output[: LOG_LIMIT - len(self._unwritten)]  # the cause comes first, so that is kept
        self.flush()

    def flush(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            if self._unwritten and self.path.exists() and self.path.stat().st_size + len(self._unwritten) > LOG_LIMIT:
                self.path.replace(f"{self.path}.1")
            while self._unwritten:
                with self.path.open("ab", buffering=0) as file:
                    del self._unwritten[: file.write(self._unwritten)]

    def end_of_run(self) -> list[str]:
        """Return the last lines of the latest run, without Go's stack traces."""
        text = _GO_STACK.sub("", self._end.decode(errors="replace"))
        return [line for line in text.splitlines() if line.strip()]
