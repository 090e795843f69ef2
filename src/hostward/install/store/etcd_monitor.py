"""Watches the embedded etcd's files and size, defragments it, and brings it back from its quota.

It talks to etcd itself and runs from the store's first moment, because whatever starts after it may need to write.
"""

import asyncio
import logging
import time

from hostward.base.errors import describe
from hostward.base.supervise import wait_for_event
from hostward.install.store import damage, disk_space, quota
from hostward.install.store.etcd_api import EtcdApi, EtcdError, Usage, etcd_api
from hostward.install.store.folder import DataFolder
from hostward.install.store.quota import LastRun, Step

log = logging.getLogger(__name__)

_POLL_SECONDS = 2.0
_PAUSE_FACTOR = 4
"""After a defragmentation, the next waits this many times as long as it took, so that etcd mostly serves."""
_DELETE_ADVICE = "Delete objects that you do not need, such as large Secrets or Events. The hub then frees their room."


class EtcdMonitor:
    """Polls etcd, shrinks its database when needed, and says what the operator should know."""

    def __init__(self, folder: DataFolder) -> None:
        self.usage: Usage | None = None
        self.problem = ""
        """Why writes fail, or will be lost."""
        self.warning = ""
        """Why writes may soon fail."""
        self._folder = folder
        self._usage_after_shrink: Usage | None = None
        self._ended_at = self._compacted_at = self._pause_until = 0.0
        self._obstacle = ""
        self._is_ready = False
        self._wake, self._has_checked = asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        async with etcd_api(self._folder) as etcd:
            while True:
                was_ready = self._is_ready
                try:
                    await self._check(etcd)
                except (EtcdError, OSError) as error:  # etcd is starting, or its supervisor reports why it is down
                    log.debug("Cannot look after etcd: %s", describe(error))
                if was_ready:
                    self._has_checked.set()
                await wait_for_event(self._wake, _POLL_SECONDS)

    async def store_is_ready(self) -> None:
        """Look at etcd once more, so that the first writes of the store's user do not meet an old alarm."""
        self._is_ready = True
        self._wake.set()
        await self._has_checked.wait()

    async def _check(self, etcd: EtcdApi) -> None:
        if self._is_ready and (lost := damage.find_while_running(self._folder)):
            self._report(
                problem=f"The hub's store is damaged: {lost}. What it still serves is lost when it stops, so run "
                "`hostward backup FILE` now. Then stop the hub, and restore that backup into an empty folder."
            )
            return
        self.usage = usage = await etcd.usage()
        now = time.monotonic()
        last = (
            LastRun(self._usage_after_shrink, now - self._ended_at, defragmented=not self._obstacle)
            if self._usage_after_shrink
            else None
        )
        step = quota.next_step(usage, last, now - self._compacted_at)
        if step is Step.COMPACT:
            await self._compact(etcd, usage)
        elif step is not Step.NOTHING and now >= self._pause_until:
            if usage.alarmed and not self.problem:
                self._report(problem=f"The hub's store is full, at {quota.describe_size(usage)}. It is making room.")
            await self._run_step(etcd, step, usage)
        self._report_size(self.usage)

    async def _run_step(self, etcd: EtcdApi, step: Step, before: Usage) -> None:
        started = time.monotonic()
        try:
            await self._shrink(etcd, step, before)
        except EtcdError as error:
            self._obstacle = f"It cannot be defragmented ({describe(error)}). See {self._folder.logs / 'etcd.log'}."
            log.warning("Cannot defragment the store: %s", describe(error))
        finally:
            self._usage_after_shrink, self._ended_at = before, time.monotonic()
            self._pause_until = self._ended_at + _PAUSE_FACTOR * (self._ended_at - started)
        self.usage = self._usage_after_shrink = await etcd.usage()

    async def _shrink(self, etcd: EtcdApi, step: Step, before: Usage) -> None:
        if step is Step.MAKE_ROOM:
            await self._compact(etcd, before)
        self._obstacle = self._lack_of_disk(await etcd.usage())
        if self._obstacle:
            return
        await etcd.defragment()
        after = await etcd.usage()
        log.info("Defragmented the store, from %d to %d MiB.", before.size >> 20, after.size >> 20)
        if after.alarmed and after.size < after.quota:
            await etcd.disarm()

    async def _compact(self, etcd: EtcdApi, usage: Usage) -> None:
        self._compacted_at = time.monotonic()
        await etcd.compact(usage.revision)

    def _lack_of_disk(self, usage: Usage) -> str:
        """Return why the disk is too full for a defragmentation, or an empty string.

        A defragmentation writes a copy of the data, and some releases of etcd crash if that does not fit.
        """
        needed_mib = (usage.in_use >> 20) + disk_space.NEEDED_MIB
        if disk_space.free_bytes(self._folder.etcd) >> 20 >= needed_mib:
            return ""
        return f"To defragment it, the hub needs {needed_mib} MiB free on the disk of {self._folder.etcd}. Make room."

    def _report_size(self, usage: Usage) -> None:
        size, advice = quota.describe_size(usage), self._obstacle or _DELETE_ADVICE
        if usage.alarmed:
            self._report(problem=f"The hub's store is full, at {size}, and refuses writes. {advice}")
        elif quota.is_nearly_full(usage):
            self._report(warning=f"The hub's store is nearly full, at {size}. {advice}")
        else:
            self._report()

    def _report(self, *, problem: str = "", warning: str = "") -> None:
        if problem and problem != self.problem:
            log.error("%s", problem)
        elif self.problem and not problem:
            log.info("The hub's store takes writes again.")
        if warning and not self.warning:
            log.warning("%s", warning)
        self.problem, self.warning = problem, warning
