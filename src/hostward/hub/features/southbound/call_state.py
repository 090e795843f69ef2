"""Remembers each agent's recent calls in one replica. That only saves work and ends loops, so losing it is harmless."""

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
"""How many calls of one host may reach the store in a second. Further calls wait."""
BURST = 100
CONFIRM_BACKOFF_SECONDS = 600.0
"""Seconds for which an installed host that keeps failing to confirm its install is not asked again."""


class CallState:
    """What this replica remembers of one agent's calls."""

    def __init__(self) -> None:
        self.code: int | None = None
        """The last report that was answered."""
        self.routine: int | None = None
        """The report that is known to need no answer and no write, until something changes."""
        self.stuck_in: int | None = None
        """The state that the agent reports while it keeps asking for commands that it was refused."""
        self.last_run_due = 0.0
        """When an install that has failed twice may run for the last time."""
        self._refused = False
        self._confirming = False
        self._failed_confirmations = 0
        self._backoff_until = 0.0
        self._lock = asyncio.Lock()
        self._pace = TokenBucket(CALLS_A_SECOND, BURST)

    @contextlib.asynccontextmanager
    async def serialised(self) -> AsyncIterator[None]:
        """Run one call of the agent at a time, at a limited rate."""
        async with self._lock:
            await asyncio.sleep(self._pace.reserve(time.monotonic()))
            yield

    def asked(self) -> None:
        """Note a request for commands.

        It counts as refused until it is served, since its deadline may cut the call off.
        """
        self._refused = True
        self.routine = None

    def served(self, *, confirmation: bool) -> None:
        """Note that commands were sent. `confirmation` says that they only confirm an earlier install."""
        self._refused = False
        self.stuck_in = None
        self._confirming = confirmation

    def heard(self, code: int) -> None:
        """Note a heartbeat."""
        self.routine = None
        if self.code is None:  # so a hub that starts does not read every host
            self.code = code
        self._refused = self._refused and code in (Report.REGISTERING, Report.DEREGISTERING)
        self.stuck_in = code if self._refused else None
        if code == Report.ACTIVE:
            self._confirming = False
            self._failed_confirmations = 0
            self._backoff_until = 0.0

    def gives_up_confirming(self, now: float) -> bool:
        """Note that an installed host is INACTIVE. True if it has failed to confirm too often, and backs off."""
        failed, self._confirming = self._confirming, False
        self._failed_confirmations += failed
        if failed and self._failed_confirmations >= RUN_LIMIT:
            self._backoff_until = now + CONFIRM_BACKOFF_SECONDS
            return True
        return False

    def is_backing_off(self, now: float) -> bool:
        return now < self._backoff_until


class CallStates(dict[str, CallState]):
    """The CallState of each host, by name. No report stays routine once its host, machine or task has changed."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        caches.hosts.subscribe(self._host_changed)
        caches.machines.subscribe(self._machine_changed)
        caches.tasks.subscribe(self._task_changed)

    def __missing__(self, name: str) -> CallState:
        return self.setdefault(name, CallState())

    def _host_changed(self, old: Host | None, new: Host | None) -> None:
        if old:
            self._invalidate(old.name)
            if new is None or new.spec.claim_id != old.spec.claim_id:
                self.pop(old.name, None)

    def _machine_changed(self, old: HostwardMachine | None, new: HostwardMachine | None) -> None:
        if machine := new or old:
            for key in self._caches.hosts_of_machine(machine):
                self._invalidate(key.name)

    def _task_changed(self, old: HostTask | None, new: HostTask | None) -> None:
        if task := new or old:
            self._invalidate(task.spec.host)

    def _invalidate(self, name: str) -> None:
        if name in self:
            self[name].routine = None
