"""Bounds the writes that are under way when a changed user concerns thousands of hosts.

A host that finds no desk free does not wait inside its pass, where it would hold memory and hold up its next
revocation. Only its name queues, and it is woken when its turn has come.
"""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import Callable, Iterator

from hostward.hub.gateway.protocols import SettingDeferred

DESKS = 64
"""Twice the requests that a client makes at once, so that it always has the next."""
_LOOK_SECONDS = 0.05


class Desks:
    def __init__(self, count: int = DESKS) -> None:
        self._listeners: list[Callable[[str], None]] = []
        self._free = count
        self._waiting: OrderedDict[str, None] = OrderedDict()
        self._timer: asyncio.TimerHandle | None = None

    def on_turn(self, wake: Callable[[str], None]) -> None:
        self._listeners.append(wake)

    @contextlib.contextmanager
    def taken_by(self, host: str) -> Iterator[None]:
        """Raises NotYet if none is free."""
        if not self._free:
            self._waiting.setdefault(host)
            self._look_later()
            raise SettingDeferred
        self._waiting.pop(host, None)
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1
            self._call(1)

    def _call(self, count: int) -> None:
        for _ in range(min(count, len(self._waiting))):
            host, _ = self._waiting.popitem(last=False)
            for wake in self._listeners:
                wake(host)

    def _look_later(self) -> None:
        """One that is called may have gone, or have nothing to write any more. It then calls no other."""

        def look() -> None:
            self._timer = None
            self._call(self._free)
            self._look_later()

        if self._waiting and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_LOOK_SECONDS, look)
