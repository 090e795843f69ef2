"""A step's time limit, which pauses while the step waits for disk space or for the network."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

_WAIT_EXPIRES_AFTER = 60.0
"""A wait that is not reported again within this many seconds is over, so a step that hangs in a wait still ends."""


class TimeLimit:
    """An `asyncio.timeout` that can be paused."""

    def __init__(self, seconds: float) -> None:
        self._timeout = asyncio.timeout(seconds)
        self._applies = False
        self._left: float | None = None

    @property
    def expired(self) -> bool:
        return self._timeout.expired()

    @property
    def is_running(self) -> bool:
        return self._applies and not self.expired

    @contextlib.asynccontextmanager
    async def applied(self) -> AsyncIterator[None]:
        async with self._timeout:
            self._applies = True
            try:
                yield
            finally:
                self._applies = False

    def set_waiting(self, waiting: bool) -> None:
        """Pause the limit, extend the pause, or resume the limit."""
        now = asyncio.get_running_loop().time()
        left = (self._timeout.when() or now) - now if self._left is None else self._left
        self._timeout.reschedule(now + left + (_WAIT_EXPIRES_AFTER if waiting else 0))
        self._left = left if waiting else None
