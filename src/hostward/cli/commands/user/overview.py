"""Reads what hosts have reported of their accounts: from the store or, for a team that may not list Hosts, from the
hub.
"""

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

ReadOverview = Callable[[], Awaitable[AccessOverview]]

_FIRST_LIST_SECONDS = 120.0
_HUB_LAG = 1.0
"""The hub answers from its cache, which gets this long to show what was written before a wait began."""


async def read_overview(store: Store) -> AccessOverview:
    """Read the accounts of all hosts that the caller may see."""
    async with _overview_reader(store, 0) as read:
        return await read()


async def until(store: Store, seconds: float, is_over: Callable[[AccessOverview], Awaitable[bool]]) -> AccessOverview:
    """Poll until `is_over` accepts an overview or the time is up, and give the last one.

    Each is newer than this call.
    """
    deadline = time.monotonic() + seconds
    async with _overview_reader(store, _HUB_LAG) as read:
        while True:
            began = time.monotonic()
            if await is_over(overview := await read()) or began >= deadline:
                return overview
            await asyncio.sleep(min(max(0.05, 4 * (time.monotonic() - began)), 1))


@contextlib.asynccontextmanager
async def _overview_reader(store: Store, lag: float) -> AsyncIterator[ReadOverview]:
    if not (await store.may_list(Host) and await store.may_list(AccessRoster)):
        await asyncio.sleep(lag)
        yield lambda: ask_hub(store, "access", AccessOverview)
        return
    hosts = Informer(store.client, Host)
    rosters = Informer(store.client, AccessRoster)

    async def read() -> AccessOverview:
        views = tuple(host_access(host) for host in hosts.all() if not host.southbound)
        return AccessOverview(hosts=views, rosters={roster.name: roster.spec for roster in rosters.all()})

    async with running(hosts.run(), rosters.run()):
        try:
            await asyncio.wait_for(asyncio.gather(hosts.wait_synced(), rosters.wait_synced()), _FIRST_LIST_SECONDS)
        except TimeoutError:
            raise HostwardError(f"Cannot list the hosts. {hosts.error or rosters.error}") from None
        yield read
