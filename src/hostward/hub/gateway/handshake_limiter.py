"""Bounds on callers that have not yet been admitted, so that a flood of them cannot starve the rest."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from urllib.parse import unquote

from hostward.base.fair_limiter import FairLimiter
from hostward.base.limiters import TokenBucket
from hostward.hub.gateway.protocols import AgentRefused
from hostward.wire import link_pb2 as pb

AT_ONCE = 512
AT_ONCE_FROM_ONE_ADDRESS = 128
ATTEMPTS_A_SECOND = 20
"""From one address. An attempt that is admitted is not counted."""
BURST = 200
_REMEMBERED_ADDRESSES = 4096


def address_of(peer: str) -> str:
    """The IP address in gRPC's name for a caller."""
    return unquote(peer).partition(":")[2].rpartition(":")[0].strip("[]")


class HandshakeLimiter:
    def __init__(self, counted: str = "handshakes") -> None:
        self._counted = counted
        self._places = FairLimiter(AT_ONCE)
        self._failures: dict[str, TokenBucket] = {}
        self._shut_until: dict[str, float] = {}

    @contextlib.asynccontextmanager
    async def entered(self, address: str) -> AsyncIterator[None]:
        """Hold a place during a handshake, which is refused half way if it must give that to another address.

        Leaving by an exception counts against the address.
        """
        if time.monotonic() < self._shut_until.get(address, 0):
            raise AgentRefused(
                pb.Refusal.BUSY, f"This address is over the limit of {ATTEMPTS_A_SECOND} failures a second."
            )
        stay = asyncio.timeout(None)

        def give_way() -> None:
            stay.reschedule(0)

        if self._places.held_by(address) >= AT_ONCE_FROM_ONE_ADDRESS or not self._places.take(address, give_way):
            raise self._full()
        try:
            async with stay:
                yield
        except BaseException as error:
            self._count_failure(address)
            if isinstance(error, TimeoutError) and stay.expired():
                raise self._full() from None
            raise
        finally:
            self._places.leave(address, give_way)

    def _full(self) -> AgentRefused:
        limits = f"{AT_ONCE}, and {AT_ONCE_FROM_ONE_ADDRESS} from one address"
        return AgentRefused(pb.Refusal.BUSY, f"The hub is at its limit of {self._counted} at once: {limits}.")

    def _count_failure(self, address: str) -> None:
        if len(self._failures) >= _REMEMBERED_ADDRESSES:
            self._failures.clear()
            self._shut_until.clear()
        now, failures = time.monotonic(), self._failures.setdefault(address, TokenBucket(ATTEMPTS_A_SECOND, BURST))
        self._shut_until[address] = now + failures.reserve(now)
