"""Requests that are held until their node is in some state."""

import asyncio
import functools

from hostward.base.fair_limiter import FairLimiter
from hostward.cluster.node_state.state import NodeState, State

_Held = asyncio.Future[NodeState | None]


class NoPlace(Exception):
    """As many are being held as may be."""


class Waiters:
    def __init__(self, most: int) -> None:
        self.count = 0
        self._places = FairLimiter(most)
        self._held: dict[tuple[str, State], set[_Held]] = {}

    async def wait(self, name: str, wanted: State, seconds: float, address: str) -> NodeState | None:
        """Give the state that ended the wait, though it may have passed since; or None. Cancelling leaves nothing.

        It ends early if its place goes to another address.
        """
        loop = asyncio.get_running_loop()
        held: _Held = loop.create_future()
        give_way = functools.partial(_release, held, None)
        if not self._places.take(address, give_way):
            raise NoPlace
        timer = loop.call_later(seconds, give_way)
        alike = self._held.setdefault((name, wanted), set())
        alike.add(held)
        self.count += 1
        try:
            return await held
        finally:
            timer.cancel()
            self.count -= 1
            self._places.leave(address, give_way)
            alike.remove(held)
            if not alike:
                del self._held[name, wanted]

    def tell(self, state: NodeState) -> None:
        for held in self._held.get((state.name, state.state), ()):
            _release(held, state)

    def release_all(self) -> None:
        for alike in self._held.values():
            for held in alike:
                _release(held, None)


def _release(held: _Held, state: NodeState | None) -> None:
    if not held.done():
        held.set_result(state)
