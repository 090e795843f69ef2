"""Getting what hosts have reported: from the store or, for a team that may not list Hosts, from the hub."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from hostward.api.host_access import AccessOverview, host_access
from hostward.api.hosts import Host
from hostward.api.rosters import AccessRoster
from hostward.base.errors import HostwardError
from hostward.base.supervise import running
from hostward.cli.hub_port import ask_hub
from hostward.cli.store import Store
from hostward.kube.informer import Informer

Look = Callable[[], Awaitable[AccessOverview]]

_FIRST_LIST = 120.0
_HUB_LAG = 1.0
"""The hub answers from its cache, which gets this long to show what was written before a wait began."""


async def read_overview(store: Store) -> AccessOverview:
    async with _looking(store, 0) as look:
        return await look()


async def until(store: Store, seconds: float, is_over: Callable[[AccessOverview], Awaitable[bool]]) -> AccessOverview:
    """The first overview that `is_over` accepts, or the one when the time is up. Each is newer than this call."""
    deadline = time.monotonic() + seconds
    async with _looking(store, _HUB_LAG) as look:
        while True:
            began = time.monotonic()
            if await is_over(overview := await look()) or began >= deadline:
                return overview
            await asyncio.sleep(min(max(0.05, 4 * (time.monotonic() - began)), 1))


@contextlib.asynccontextmanager
async def _looking(store: Store, lag: float) -> AsyncIterator[Look]:
    if not (await store.may_list(Host) and await store.may_list(AccessRoster)):
        await asyncio.sleep(lag)
        yield lambda: ask_hub(store, "access", AccessOverview)
        return
    hosts, rosters = Informer(store.client, Host), Informer(store.client, AccessRoster)

    async def look() -> AccessOverview:
        views = tuple(host_access(host) for host in hosts.all() if not host.southbound)
        return AccessOverview(hosts=views, rosters={roster.name: roster.spec for roster in rosters.all()})

    async with running(hosts.run(), rosters.run()):
        try:
            await asyncio.wait_for(asyncio.gather(hosts.wait_synced(), rosters.wait_synced()), _FIRST_LIST)
        except TimeoutError:
            raise HostwardError(f"Cannot list the hosts. {hosts.error or rosters.error}") from None
        yield look
