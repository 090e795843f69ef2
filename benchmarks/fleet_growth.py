"""Measures whether a host costs more CPU to enrol in a large fleet than in a small one."""

import asyncio
import contextlib
import tempfile

from benchmarks.fleet_hosts import Fleet, loop_for_hosts, until_available, until_idle
from benchmarks.measuring import Result, cpu_seconds, until_no_writes
from hostward.base.supervise import running
from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.store import start_store

SMALL, LARGE = 1000, 10_000
WARM_UP = 20
"""Hosts that each hub enrols first. Otherwise the small fleets would pay the hub's first-use costs ten times."""


def at_size():
    with loop_for_hosts() as runner:
        large, small = runner.run(_alternate())
    each, baseline = (sum(seconds) / (len(seconds) * SMALL) * 1000 for seconds in (large, small))
    return [
        Result(
            f"CPU to enrol in turns, a host of {LARGE:,}",
            each,
            baseline,
            1.2 * baseline,
            "ms",
            f"1.2 x among {SMALL:,}",
        )
    ]


async def _alternate():
    """One hub gets the large fleet in parts. Beside each part, a new hub gets a small fleet of the same size."""
    large, small = [], []
    async with _new_hub() as growing:
        for _ in range(LARGE // SMALL):
            async with _new_hub() as new:
                small.append(await new.enrol(SMALL))
            large.append(await growing.enrol(SMALL))
            print(f"CPU for {SMALL:,} more, at {growing.hosts:,}: {large[-1]:.2f} s; on a new hub: {small[-1]:.2f} s")
    return large, small


class _Enrolling:
    def __init__(self, site, stack):
        self._site, self._stack = site, stack
        self.hosts = 0

    async def enrol(self, count):
        """Enrol more hosts, and return the hub's CPU seconds for that. The hosts stay connected."""
        site, pid = self._site, self._site.hub.process.pid
        fleet = Fleet(site.address(), count, await site.token(uses=count), first=self.hosts)
        self.hosts += count
        before = cpu_seconds(pid)
        await self._stack.enter_async_context(running(fleet.run()))
        await until_available(fleet, site.hub, self.hosts)
        await until_no_writes(site.client)
        return cpu_seconds(pid) - before


@contextlib.asynccontextmanager
async def _new_hub():
    """Provide a new hub. It starts and stops in a thread, since the other hub's hosts share this event loop."""
    plain = contextlib.ExitStack()
    try:
        home = plain.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))
        store = await asyncio.to_thread(lambda: plain.enter_context(start_store(f"{home}/store")))
        hub = plain.enter_context(Hub(home, store.kubeconfig)).launch()
        await asyncio.to_thread(hub.wait_until_ready)
        await until_idle(hub)
        async with site_on(hub) as site, contextlib.AsyncExitStack() as stack:
            await (enrolling := _Enrolling(site, stack)).enrol(WARM_UP)
            yield enrolling
    finally:
        await asyncio.to_thread(plain.close)
