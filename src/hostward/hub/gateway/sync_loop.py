"""Runs a pass for a connection whenever it is woken, at a rate that cannot crowd the other connections out."""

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
_PASSES_PER_ITERATION = 100
"""In one iteration of the event loop. One changed user wakes every connection. If all were served in one iteration,
nothing else would run for seconds, and the leader's lease could not be renewed."""
_RETRY = Backoff(first=0.1, cap=10, jitter=0.5)


class SyncLoop:
    """Runs the passes of all connections of one replica."""

    def __init__(self) -> None:
        self._per_iteration = asyncio.Semaphore(_PASSES_PER_ITERATION)

    async def run(self, session: Session[Any], one_pass: Callable[[], Job]) -> None:
        """Call `one_pass` now and after each wake-up.

        Failures are retried with a back-off, and only a refusal ends it.
        """
        failures = 0
        pace = TokenBucket(PASSES_A_SECOND, PASSES_IN_A_BURST)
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
            async with self._per_iteration:
                await asyncio.sleep(0)
