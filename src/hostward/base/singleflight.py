"""Makes one request for all the callers that want the same answer at the same moment."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
R = TypeVar("R")


class _Flight(Generic[R]):
    """The requests for one key. They are numbered in the order in which they start."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.started = 0
        self.answered = 0
        self.answer: R


class Singleflight(Generic[K, R]):
    """Shares answers among the concurrent callers with one key. It keeps nothing once the last caller has returned.

    A request that fails or is cancelled affects only its own caller, and the next caller makes the request again.
    """

    def __init__(self) -> None:
        self._flights: weakref.WeakValueDictionary[K, _Flight[R]] = weakref.WeakValueDictionary()

    async def share(self, key: K, request: Callable[[], Awaitable[R]]) -> R:
        """Give the answer to any request for this key that is under way, or else make one."""
        flight = self._flights.setdefault(key, _Flight())
        return await _answer(flight, request, newer_than=0, delay=None)

    async def share_fresh(
        self, key: K, request: Callable[[], Awaitable[R]], *, delay: Callable[[], float] | None = None
    ) -> R:
        """Give the answer to a request that starts after this call, so that it shows every earlier write.

        `delay` gives the seconds to wait before a request starts. Callers that come meanwhile share that request.
        """
        flight = self._flights.setdefault(key, _Flight())
        return await _answer(flight, request, newer_than=flight.started, delay=delay)


async def _answer(
    flight: _Flight[R], request: Callable[[], Awaitable[R]], *, newer_than: int, delay: Callable[[], float] | None
) -> R:
    async with flight.lock:
        if flight.answered <= newer_than:
            await asyncio.sleep(delay() if delay else 0)
            flight.started += 1
            flight.answer = await request()
            flight.answered = flight.started
        return flight.answer
