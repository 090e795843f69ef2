"""Makes the writes by which pools and machines take hosts and give them back."""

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
from hostward.kube.cache import Index

RECOUNT_SECONDS = 15.0
"""Seconds until the message about a shortage is refreshed. Any change that could end the shortage starts a pass."""


FREE_HOSTS = Index(Host, lambda host: [] if selection.obstacle(host) else [host.kept_for])
"""The hosts that a pool could take now, by the team that they are kept for. An empty string is any team."""
IDLE_HOSTS = Index(Host, lambda host: [host.spec.pool.key] if host.spec.pool and host.idle else [])
"""The hosts that a pool holds and no machine does, by pool."""


def new_claim_id() -> str:
    """Draw the id of a new claim. It names the claim's tasks, and the record of installed files on the host."""
    return secrets.token_hex(5)


def new_claim(pool: HostPool) -> dict[str, Any]:
    """Give the change to a Host's spec by which a pool takes it."""
    return {"pool": tenancy.holder(pool), "lastPool": None, "claimID": new_claim_id(), "dirty": True}


def released_claim(host: Host, pool: HostPool | None) -> dict[str, Any]:
    """Give the change to a Host's spec by which it is given back.

    A dirty host stays dirty, so no team can take it. The pool's `wipeVolumes` is copied to the Host, since the pool
    may be gone by the time of the clean-up.
    """
    if not host.spec.dirty:
        return {"pool": None, "machine": None, "lastPool": None}
    wipe = HostWipe.VOLUMES if pool and pool.spec.wipe_volumes else None
    return {"pool": None, "machine": None, "lastPool": host.spec.pool, "wipe": wipe}


class HostAllocator:
    """Finds the hosts that can be claimed, and reserves them against quotas.

    The store's compare-and-swap is what makes a claim safe. The locks and marks here only save lost races.
    """

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._caches = context.caches
        self._quota_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._claims_in_flight: dict[str, str] = {}
        """The hosts that this hub has just claimed, each with its earlier version, which the cache may still show."""

    def search(self, pool: HostPool, selector: Selector | None = None) -> HostSearch:
        """Gather what a pool's search for hosts depends on."""
        caches = self._caches
        held = caches.hosts_of_pool(pool.key)
        if not all(tenancy.belongs_to(host, pool) for host in self.idle(pool)):
            held = [host for host in held if tenancy.belongs_to(host, pool)]
        grants, networks = caches.grants_of_team(pool.namespace), caches.networks_of_pool(pool.key)
        return HostSearch(pool, grants, held, networks, selector or Selector(), caches.served_by)

    def free(self, team: str) -> Iterable[Host]:
        """Give the hosts that a team could take.

        Those that are kept for it come first, since no other team can use them.
        """
        return itertools.chain(self._caches.hosts.lookup(FREE_HOSTS, team), self._caches.hosts.lookup(FREE_HOSTS, ""))

    def idle(self, pool: HostPool) -> Collection[Host]:
        return self._caches.hosts.lookup(IDLE_HOSTS, pool.key)

    def without_claim_in_flight(self, hosts: Iterable[Host]) -> Iterator[Host]:
        """Leave out the hosts that this hub has claimed, and that the cache still shows as free."""
        return (host for host in hosts if self._claims_in_flight.get(host.name) != host.metadata.resource_version)

    @contextlib.contextmanager
    def marking_in_flight(self, hosts: Collection[Host]) -> Iterator[None]:
        """Mark hosts as being claimed. The marks are dropped if the claim fails."""
        self._claims_in_flight.update({host.name: host.metadata.resource_version for host in hosts})
        try:
            yield
        except BaseException:
            for host in hosts:
                self._claims_in_flight.pop(host.name, None)
            raise

    def quota_lock(self, team: str) -> contextlib.AbstractAsyncContextManager[None]:
        """Give the lock to hold from reading a team's quotas until they are written.

        A team with no quota needs none.
        """
        limited = any(grant.spec.max_hosts is not None for grant in self._caches.grants_of_team(team))
        return self._quota_locks[team] if limited else contextlib.nullcontext()

    async def quotas(self, team: str) -> list[limits.Limit]:
        """Give the limits of a team's grants, once the cache of hosts is new enough to count them."""
        hosts, grants = self._caches.hosts, self._caches.grants_of_team(team)
        while behind := [version for version in map(limits.version_needed, grants) if not hosts.has_seen(version)]:
            await hosts.catch_up(*behind)
        held = self._caches.hosts_of_team(team)
        return list(filter(None, (limits.limit_of(grant, held, hosts.get, now()) for grant in grants)))

    async def reserve(self, quotas: Iterable[limits.Limit], hosts: Collection[Host]) -> None:
        """Record the hosts in the tally of each grant that covers them, before they are claimed."""
        for quota in quotas:
            if tally := quota.tally_with(hosts, now()):
                grant = await self._client.patch(quota.owner, {"status": {"tally": tally}}, status=True)
                await self._caches.grants.catch_up(grant.metadata.resource_version)
