"""Keeps requests waiting until their node is in some state."""

import asyncio
import functools

from hostward.base.fair_limiter import FairLimiter
from hostward.cluster.node_state.state import NodeState, State

_Waiter = asyncio.Future[NodeState | None]


class TooManyWaiters(Exception):
    """The limit of waiting requests has been reached."""


class Waiters:
    """The waiting requests. Their limit is shared out fairly among the callers' addresses."""

    def __init__(self, limit: int) -> None:
        self.count = 0
        self._limiter = FairLimiter(limit)
        self._waiters: dict[tuple[str, State], set[_Waiter]] = {}

    async def wait(self, name: str, wanted: State, seconds: float, address: str) -> NodeState | None:
        """Wait for a node to be in a state, and give that state, though it may have passed since.

        Gives None when the time is up, or earlier if the request is evicted for that of another address.
        """
        loop = asyncio.get_running_loop()
        waiter: _Waiter = loop.create_future()
        release = functools.partial(_release, waiter, None)
        if not self._limiter.take(address, release):
            raise TooManyWaiters
        timer = loop.call_later(seconds, release)
        waiters = self._waiters.setdefault((name, wanted), set())
        waiters.add(waiter)
        self.count += 1
        try:
            return await waiter
        finally:
            timer.cancel()
            self.count -= 1
            self._limiter.leave(address, release)
            waiters.remove(waiter)
            if not waiters:
                del self._waiters[name, wanted]

    def notify(self, state: NodeState) -> None:
        """End the waits for this state of this node."""
        for waiter in self._waiters.get((state.name, state.state), ()):
            _release(waiter, state)

    def release_all(self) -> None:
        """End every wait, with no result."""
        for waiters in self._waiters.values():
            for waiter in waiters:
                _release(waiter, None)


def _release(waiter: _Waiter, state: NodeState | None) -> None:
    if not waiter.done():
        waiter.set_result(state)
