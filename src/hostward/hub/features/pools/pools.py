"""Keeps each HostPool at its size and its status true, and keeps a pool until it holds no host."""

import contextlib
import time
from collections.abc import Iterator

from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import is_moving
from hostward.api.pools import HostPool, PoolEvent, PoolReason
from hostward.base.clock import now
from hostward.base.supervise import for_each_concurrently
from hostward.base.text import counted
from hostward.hub.features.pools import decide, limits, selection
from hostward.hub.features.pools.allocator import RECOUNT_SECONDS, HostAllocator, new_claim, released_claim
from hostward.hub.runtime.caches import Context, metadata_only, pool_of
from hostward.hub.runtime.status import Cause, save_status
from hostward.kube.cache import Index
from hostward.kube.errors import Conflict, NotFound

_BATCH = 100
"""Hosts that one write to a tally covers."""
_PASS_SECONDS = 10.0


POOLS_BY_TEAM = Index(HostPool, lambda pool: [pool.namespace])
SHORT_POOLS = Index(HostPool, lambda pool: [True] if pool.status.replicas < decide.wanted_by(pool) else [])
"""The pools that hold fewer hosts than they want."""


class PoolReconciler:
    """Takes hosts for a pool and gives them back, and writes the pool's status."""

    def __init__(self, context: Context, allocator: HostAllocator) -> None:
        self._client = context.client
        self._events = context.events
        self._caches = context.caches
        self._allocator = allocator

    def keys_for_host(self, host: Host) -> list[Key]:
        """Give the pool that holds a host or, for a free host, every pool that is short."""
        return pool_of(host) or [pool.key for pool in self._caches.pools.lookup(SHORT_POOLS, True)]

    def keys_of_team(self, namespace: str) -> list[Key]:
        return [pool.key for pool in self._caches.pools.lookup(POOLS_BY_TEAM, namespace)]

    async def clean_up(self, pool: HostPool) -> bool:
        """Give back a deleted pool's idle hosts, and say whether the pool may go."""
        if is_moving(pool):  # its hosts stay held, by the pool in the other store
            return True
        await self._caches.hosts.catch_up(limits.version_needed(pool))
        await self._shrink(pool)
        tally = limits.pruned_tally(pool, self._caches.hosts.get, now())
        if self._allocator.search(pool).held or (tally and tally.reserved):
            await self._save_status(pool, is_filling=False)
            return False
        return True

    async def reconcile(self, pool: HostPool) -> float | None:
        if is_moving(pool):
            return None
        await self._caches.hosts.catch_up(limits.version_needed(pool))
        await self._shrink(pool)
        pool, is_filling = await self._fill(pool)
        return await self._save_status(pool, is_filling=is_filling)

    async def _save_status(self, pool: HostPool, *, is_filling: bool) -> float | None:
        """Write the pool's status, and give the seconds until its next pass."""
        quotas = await self._allocator.quotas(pool.namespace)
        search = self._allocator.search(pool)
        tally = limits.pruned_tally(pool, self._caches.hosts.get, now())
        shortage = None
        if is_filling:
            shortage = Cause(PoolReason.FILLING, "It is taking more.")
        elif len(search.held) < decide.wanted_by(pool):
            shortage = search.why_cannot_take() or search.why_none_free(self._caches.hosts.all(), quotas)
        conditions = [decide.readiness(search, shortage), decide.within_grants_condition(search, quotas)]
        idle = sum(host.idle for host in search.held)
        await save_status(self._client, pool, conditions, replicas=len(search.held), idle=idle, tally=tally)
        if is_filling:
            return 0
        return RECOUNT_SECONDS if shortage or (tally and tally.reserved) else None

    async def _shrink(self, pool: HostPool) -> None:
        """Give back the idle hosts that the pool no longer wants."""
        held = self._allocator.search(pool).held
        if len(held) <= decide.wanted_by(pool) or not self._allocator.idle(pool):
            return
        going = selection.surplus(list(held), pool.spec, len(held) - decide.wanted_by(pool))
        if gone := await self._write(going[: 10 * _BATCH], pool, taking=False):
            self._events.normal(pool, PoolEvent.GAVE_BACK, f"Gave back {_named(gone)}.")

    async def _fill(self, pool: HostPool) -> tuple[HostPool, bool]:
        """Take hosts for a limited time. Gives the pool as it is now, and whether there may be more to take at once."""
        allocator, search = self._allocator, self._allocator.search(pool)
        if len(search.held) >= decide.wanted_by(pool) or search.why_cannot_take():
            return pool, False
        candidates = allocator.without_claim_in_flight(search.free_candidates(list(allocator.free(pool.namespace))))
        deadline = time.monotonic() + _PASS_SECONDS
        taken: list[Host] = []
        stopped_early = True
        while time.monotonic() <= deadline:
            pool, batch, won = await self._take_batch(pool, candidates)
            taken += won
            if not batch:
                stopped_early = False
                break
            if len(won) < len(batch):  # the next pass sees the lost hosts as they are now
                break
        if taken:
            self._events.normal(pool, PoolEvent.TOOK, f"Took {_named(taken)}.")
        return pool, stopped_early and len(allocator.search(pool).held) < decide.wanted_by(pool)

    async def _take_batch(self, pool: HostPool, candidates: Iterator[Host]) -> tuple[HostPool, list[Host], list[Host]]:
        """Reserve and claim one batch of hosts. Gives the pool, the hosts that it tried for, and those that it won."""
        allocator = self._allocator
        with contextlib.ExitStack() as marks:
            async with allocator.quota_lock(pool.namespace):
                quotas, held = await allocator.quotas(pool.namespace), allocator.search(pool).held
                size = limits.limit_of(pool, held, self._caches.hosts.get, now())
                assert size is not None
                if not (batch := limits.admit(candidates, [size, *quotas], min(_BATCH, size.most - len(held)))):
                    return pool, [], []
                marks.enter_context(allocator.marking_in_flight(batch))
                changes = {"status": {"tally": size.tally_with(batch, now()), "replicas": len(held)}}
                pool = await self._client.patch(pool, changes, status=True)
                await allocator.reserve(quotas, batch)
            return pool, batch, await self._write(batch, pool, taking=True)

    async def _write(self, hosts: list[Host], pool: HostPool, *, taking: bool) -> list[Host]:
        """Claim or give back hosts. Gives those that had not changed meanwhile, once the cache shows the writes."""
        written = []

        async def write(host: Host) -> None:
            with contextlib.suppress(Conflict, NotFound):
                claim = new_claim(pool) if taking else released_claim(host, pool)
                written.append(await self._client.patch(host, {"spec": claim}))

        await for_each_concurrently(write, hosts)
        await self._caches.hosts.catch_up(*(host.metadata.resource_version for host in written))
        return written


def host_aspect(host: Host) -> object:
    """Give the parts of a host whose change matters to a pool."""
    return metadata_only(host), host.status.facts, host.status.link is None, host.status.footprint_claim_id


def _named(hosts: list[Host]) -> str:
    names = sorted(host.name for host in hosts)
    return f"{counted(len(names), 'host')}: {', '.join(names[:10])}{', ...' if names[10:] else ''}"
