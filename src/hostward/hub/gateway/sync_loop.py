"""When each connection is brought up to date: whenever it is woken, but never so as to crowd the others out."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from hostward.base.backoff import Backoff
from hostward.base.errors import HostwardError, describe
from hostward.base.limiters import TokenBucket
from hostward.base.supervise import Job, wait_for_event
from hostward.hub.gateway.protocols import AgentRefused
from hostward.hub.gateway.session import Session
from hostward.kube.errors import Conflict

log = logging.getLogger(__name__)

PASSES_A_SECOND = 5
PASSES_IN_A_BURST = 50
"""For one agent. A pass may write what it has reported, and without a bound one agent could fill the store."""
_PASSES_IN_ONE_TURN = 100
"""Of the event loop. One changed user wakes every connection. Were all served in one turn, nothing else would run for
seconds, and a lease takes many turns to renew."""
_RETRY = Backoff(first=0.1, cap=10, jitter=0.5)


class SyncLoop:
    def __init__(self) -> None:
        self._turnstile = asyncio.Semaphore(_PASSES_IN_ONE_TURN)

    async def keep_making(self, session: Session[Any], one_pass: Callable[[], Job]) -> None:
        failures, pace = 0, TokenBucket(PASSES_A_SECOND, PASSES_IN_A_BURST)
        while True:
            try:
                await one_pass()
                failures = 0
            except AgentRefused:
                raise
            except HostwardError as error:
                failures += 1
                if failures == (6 if isinstance(error, Conflict) else 2):
                    log.warning("%s has to wait: %s", session, describe(error))
            await wait_for_event(session.woken, _RETRY.delay(failures) if failures else None)
            if wait := pace.reserve(time.monotonic()):
                await asyncio.sleep(wait)
            async with self._turnstile:
                await asyncio.sleep(0)
