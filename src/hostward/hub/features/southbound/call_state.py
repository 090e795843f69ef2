"""What one replica remembers of each agent. It only saves work and ends loops, so losing it is harmless."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.tasks import HostTask
from hostward.base.limiters import TokenBucket
from hostward.hub.features.southbound.decide import Report
from hostward.hub.features.southbound.runs import RUN_LIMIT
from hostward.hub.runtime.caches import Caches

CALLS_A_SECOND = 10
"""Of one host's calls that reach the store. Further ones wait."""
BURST = 100
CONFIRM_BACKOFF_SECONDS = 600.0
"""Seconds for which an installed host that keeps failing to confirm its install is not asked again."""


class CallState:
    def __init__(self) -> None:
        self.code: int | None = None
        """The last report that was answered."""
        self.routine: int | None = None
        """The same, while it is known to need nothing."""
        self.stuck_in: int | None = None
        """The state in which it says that it is still asking for its commands, after it was refused them."""
        self.last_run_due = 0.0
        """When an install that has failed twice may run for the last time."""
        self._refused = False
        self._confirming = False
        self._failed_confirmations = 0
        self._rests_until = 0.0
        self._lock = asyncio.Lock()
        self._pace = TokenBucket(CALLS_A_SECOND, BURST)

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._lock:
            await asyncio.sleep(self._pace.reserve(time.monotonic()))
            yield

    def asked(self) -> None:
        """It counts as refused until it is served, since its deadline may cut the call off."""
        self._refused, self.routine = True, None

    def served(self, *, confirmation: bool) -> None:
        self._refused, self.stuck_in = False, None
        self._confirming = confirmation

    def heard(self, code: int) -> None:
        self.routine = None
        if self.code is None:  # so a hub that starts does not read every host
            self.code = code
        self._refused = self._refused and code in (Report.REGISTERING, Report.DEREGISTERING)
        self.stuck_in = code if self._refused else None
        if code == Report.ACTIVE:
            self._confirming, self._failed_confirmations, self._rests_until = False, 0, 0.0

    def gives_up_confirming(self, now: float) -> bool:
        """Call for an installed host that is INACTIVE. True when a rest begins."""
        failed, self._confirming = self._confirming, False
        self._failed_confirmations += failed
        if failed and self._failed_confirmations >= RUN_LIMIT:
            self._rests_until = now + CONFIRM_BACKOFF_SECONDS
            return True
        return False

    def rests(self, now: float) -> bool:
        return now < self._rests_until


class CallStates(dict[str, CallState]):
    """By host name. No report stays routine once its host, machine or task has changed."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        caches.hosts.subscribe(self._host_changed)
        caches.machines.subscribe(self._machine_changed)
        caches.tasks.subscribe(self._task_changed)

    def __missing__(self, name: str) -> CallState:
        return self.setdefault(name, CallState())

    def _host_changed(self, old: Host | None, new: Host | None) -> None:
        if old:
            self._look_again(old.name)
            if new is None or new.spec.claim_id != old.spec.claim_id:
                self.pop(old.name, None)

    def _machine_changed(self, old: HostwardMachine | None, new: HostwardMachine | None) -> None:
        if machine := new or old:
            for key in self._caches.hosts_of_machine(machine):
                self._look_again(key.name)

    def _task_changed(self, old: HostTask | None, new: HostTask | None) -> None:
        if task := new or old:
            self._look_again(task.spec.host)

    def _look_again(self, name: str) -> None:
        if name in self:
            self[name].routine = None
