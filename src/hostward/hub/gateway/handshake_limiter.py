"""Limits callers that have not yet been admitted, so that a flood of them cannot starve the rest."""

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
    """Give the IP address in gRPC's name for a caller."""
    return unquote(peer).partition(":")[2].rpartition(":")[0].strip("[]")


class HandshakeLimiter:
    """Limits the handshakes under way, in all and from one address, and each address's failures a second."""

    def __init__(self, noun: str = "handshakes") -> None:
        self._noun = noun
        self._slots = FairLimiter(AT_ONCE)
        self._failures: dict[str, TokenBucket] = {}
        self._blocked_until: dict[str, float] = {}

    @contextlib.asynccontextmanager
    async def entered(self, address: str) -> AsyncIterator[None]:
        """Take a slot for the length of a handshake, or raise AgentRefused.

        The handshake is refused half way if another address needs the slot. Leaving by an exception counts as a failure
        of the address.
        """
        if time.monotonic() < self._blocked_until.get(address, 0):
            raise AgentRefused(
                pb.Refusal.BUSY, f"This address is over the limit of {ATTEMPTS_A_SECOND} failures a second."
            )
        deadline = asyncio.timeout(None)

        def evict() -> None:
            deadline.reschedule(0)

        if self._slots.held_by(address) >= AT_ONCE_FROM_ONE_ADDRESS or not self._slots.take(address, evict):
            raise self._at_limit()
        try:
            async with deadline:
                yield
        except BaseException as error:
            self._count_failure(address)
            if isinstance(error, TimeoutError) and deadline.expired():
                raise self._at_limit() from None
            raise
        finally:
            self._slots.leave(address, evict)

    def _at_limit(self) -> AgentRefused:
        limits = f"{AT_ONCE}, and {AT_ONCE_FROM_ONE_ADDRESS} from one address"
        return AgentRefused(pb.Refusal.BUSY, f"The hub is at its limit of {self._noun} at once: {limits}.")

    def _count_failure(self, address: str) -> None:
        if len(self._failures) >= _REMEMBERED_ADDRESSES:
            self._failures.clear()
            self._blocked_until.clear()
        now = time.monotonic()
        failures = self._failures.setdefault(address, TokenBucket(ATTEMPTS_A_SECOND, BURST))
        self._blocked_until[address] = now + failures.reserve(now)
