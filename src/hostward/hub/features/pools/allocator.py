"""The writes by which hosts are taken and given back, shared by pools and by machines."""

import asyncio
import contextlib
import itertools
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from hostward.api.hosts import Host, HostWipe
from hostward.api.pools import HostPool
from hostward.api.selectors import Selector
from hostward.base.clock import now
from hostward.hub.features.pools import limits, selection
from hostward.hub.features.pools.decide import HostSearch
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context

RECOUNT_SECONDS = 15.0
"""Seconds until a shortage is explained again. What could end it brings a pass at once."""


def new_claim_id() -> str:
    return secrets.token_hex(5)


def new_claim(pool: HostPool) -> dict[str, Any]:
    return {"pool": tenancy.holder(pool), "lastPool": None, "claimID": new_claim_id(), "dirty": True}


def no_claim(host: Host, pool: HostPool | None) -> dict[str, Any]:
    """If the host is dirty it stays so, and no one can take it. The pool may be gone by the time of the clean-up."""
    if not host.spec.dirty:
        return {"pool": None, "machine": None, "lastPool": None}
    wipe = HostWipe.VOLUMES if pool and pool.spec.wipe_volumes else None
    return {"pool": None, "machine": None, "lastPool": host.spec.pool, "wipe": wipe}


class HostAllocator:
    """The store's compare-and-swap is what makes a claim safe. The locks and marks here only save lost races."""

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._caches = caches = context.caches
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._spoken_for: dict[str, str] = {}
        """Hosts that a claim from here has gone to, by the version that it replaces: the cache may still show it."""
        caches.hosts.add_index("free", lambda host: [] if selection.obstacle(host) else [host.kept_for])
        caches.hosts.add_index("idle", lambda host: [str(host.spec.pool.key)] if host.spec.pool and host.idle else [])

    def search(self, pool: HostPool, selector: Selector | None = None) -> HostSearch:
        caches = self._caches
        held = caches.hosts_of_pool(pool.key)
        if not all(tenancy.belongs_to(host, pool) for host in self.idle(pool)):
            held = [host for host in held if tenancy.belongs_to(host, pool)]
        grants, networks = caches.grants_of_team(pool.namespace), caches.networks_of_pool(pool.key)
        return HostSearch(pool, grants, held, networks, selector or Selector(), caches.served_by)

    def free(self, team: str) -> Iterable[Host]:
        """Those that are kept for the team come first, since no other can use them."""
        return itertools.chain(self._caches.hosts.by_index("free", team), self._caches.hosts.by_index("free", ""))

    def idle(self, pool: HostPool) -> Collection[Host]:
        return self._caches.hosts.by_index("idle", str(pool.key))

    def unspoken_for(self, hosts: Iterable[Host]) -> Iterator[Host]:
        return (host for host in hosts if self._spoken_for.get(host.name) != host.metadata.resource_version)

    @contextlib.contextmanager
    def speaking_for(self, hosts: Collection[Host]) -> Iterator[None]:
        self._spoken_for.update({host.name: host.metadata.resource_version for host in hosts})
        try:
            yield
        except BaseException:
            for host in hosts:
                self._spoken_for.pop(host.name, None)
            raise

    def turn(self, team: str) -> contextlib.AbstractAsyncContextManager[None]:
        """To be held from reading a team's quotas until they are written. A team with none need not queue."""
        limited = any(grant.spec.max_hosts is not None for grant in self._caches.grants_of_team(team))
        return self._turns[team] if limited else contextlib.nullcontext()

    async def quotas(self, team: str) -> list[limits.Limit]:
        """They are of the caches as they are on return."""
        hosts, grants = self._caches.hosts, self._caches.grants_of_team(team)
        while behind := [version for version in map(limits.version_needed, grants) if not hosts.has_seen(version)]:
            await hosts.catch_up(*behind)
        held = self._caches.hosts_of_team(team)
        return list(filter(None, (limits.limit_of(grant, held, hosts.get, now()) for grant in grants)))

    async def reserve(self, quotas: Iterable[limits.Limit], hosts: Collection[Host]) -> None:
        for quota in quotas:
            if tally := quota.tally_with(hosts, now()):
                grant = await self._client.patch(quota.owner, {"status": {"tally": tally}}, status=True)
                await self._caches.grants.catch_up(grant.metadata.resource_version)
