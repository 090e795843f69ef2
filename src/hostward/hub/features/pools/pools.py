"""Keeps each HostPool at its size and its status true, and keeps a pool until it holds no host."""

import contextlib
import time
from collections.abc import Iterator

from hostward.api.hosts import Holder, Host
from hostward.api.meta import Key
from hostward.api.names import CLAIM_FINALIZER, is_moving, is_paused
from hostward.api.pools import HostGrantSpec, HostPool
from hostward.base.clock import now
from hostward.base.supervise import for_each_concurrently
from hostward.base.text import counted
from hostward.hub.features.pools import decide, limits, selection
from hostward.hub.features.pools.allocator import RECOUNT_SECONDS, HostAllocator, new_claim, no_claim
from hostward.hub.runtime.caches import Context, metadata_only, pool_of, pools_on
from hostward.hub.runtime.ids import with_id
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import Cause, save_status
from hostward.kube.controller import Controller
from hostward.kube.errors import Conflict, NotFound
from hostward.kube.finalizers import remove_finalizer

_BATCH = 100
"""Hosts that one write to a tally covers."""
_PASS_SECONDS = 10.0


class PoolReconciler:
    def __init__(self, context: Context, stock: HostAllocator, scope: Scope) -> None:
        self._client = context.client
        self._events = context.events
        self._caches = caches = context.caches
        self._stock = stock
        self._scope = scope
        caches.pools.add_index("team", lambda pool: [pool.namespace])
        caches.pools.add_index("short", lambda pool: ["yes"] if pool.status.replicas < decide.wanted_by(pool) else [])
        self.controller = Controller("pools", self._reconcile, rest=0.1)
        self.controller.watch(caches.pools)
        self.controller.watch(caches.hosts, self._concerned, aspect=_as_pools_see_it)
        self.controller.watch(caches.hosts, lambda host: self._of_team(host.spec.pool), aspect=pool_of)
        self.controller.watch(caches.grants, lambda g: self._of_team(g.spec), aspect=metadata_only)
        self.controller.watch(caches.networks, pools_on)

    def _concerned(self, host: Host) -> list[Key]:
        return pool_of(host) or [pool.key for pool in self._caches.pools.by_index("short", "yes")]

    def _of_team(self, one: Holder | HostGrantSpec | None) -> list[Key]:
        return [pool.key for pool in self._caches.pools.by_index("team", one.namespace)] if one else []

    async def _reconcile(self, key: Key) -> float | None:
        pool = self._caches.pools.get(key.name, key.namespace)
        if pool is None or not self._scope.covers_team(key.namespace) or is_paused(pool):
            return None
        if is_moving(pool):
            if pool.deleting:
                await remove_finalizer(self._client, pool, CLAIM_FINALIZER)
            return None
        if not pool.deleting:
            pool = await with_id(self._client, pool, CLAIM_FINALIZER)
        await self._caches.hosts.catch_up(limits.version_needed(pool))
        await self._shrink(pool)
        pool, more = await self._fill(pool)
        quotas = await self._stock.quotas(pool.namespace)
        search, tally = self._stock.search(pool), limits.pruned_tally(pool, self._caches.hosts.get, now())
        if pool.deleting and not (search.held or (tally and tally.reserved)):
            await remove_finalizer(self._client, pool, CLAIM_FINALIZER)
            return None
        shortage = None
        if more:
            shortage = Cause("Filling", "It is taking more.")
        elif len(search.held) < decide.wanted_by(pool):
            shortage = search.stock_is_closed() or search.why_none_in_stock(self._caches.hosts.all(), quotas)
        conditions = [decide.readiness(search, shortage), decide.within_grants_condition(search, quotas)]
        idle = sum(host.idle for host in search.held)
        await save_status(self._client, pool, conditions, replicas=len(search.held), idle=idle, tally=tally)
        return 0 if more else RECOUNT_SECONDS if shortage or (tally and tally.reserved) else None

    async def _shrink(self, pool: HostPool) -> None:
        held = self._stock.search(pool).held
        if len(held) <= decide.wanted_by(pool) or not self._stock.idle(pool):
            return
        going = selection.surplus(list(held), pool.spec, len(held) - decide.wanted_by(pool))
        if gone := await self._write(going[: 10 * _BATCH], pool, taking=False):
            self._events.normal(pool, "GaveBack", f"Gave back {_named(gone)}.")

    async def _fill(self, pool: HostPool) -> tuple[HostPool, bool]:
        """And whether there may be more to take at once."""
        stock, search = self._stock, self._stock.search(pool)
        if len(search.held) >= decide.wanted_by(pool) or search.stock_is_closed():
            return pool, False
        candidates = stock.unspoken_for(search.from_stock(list(stock.free(pool.namespace))))
        deadline, taken, lost = time.monotonic() + _PASS_SECONDS, list[Host](), False
        while not (late := time.monotonic() > deadline):
            pool, batch, won = await self._take_batch(pool, candidates)
            taken += won
            lost = lost or len(won) < len(batch)  # the next pass sees those hosts as they are now
            if not batch or lost:
                break
        if taken:
            self._events.normal(pool, "Took", f"Took {_named(taken)}.")
        return pool, (late or lost) and len(stock.search(pool).held) < decide.wanted_by(pool)

    async def _take_batch(self, pool: HostPool, candidates: Iterator[Host]) -> tuple[HostPool, list[Host], list[Host]]:
        """Gives the hosts that it tried for, and those that it won."""
        stock = self._stock
        with contextlib.ExitStack() as marks:
            async with stock.turn(pool.namespace):
                quotas, held = await stock.quotas(pool.namespace), stock.search(pool).held
                size = limits.limit_of(pool, held, self._caches.hosts.get, now())
                assert size is not None
                if not (batch := limits.admit(candidates, [size, *quotas], min(_BATCH, size.most - len(held)))):
                    return pool, [], []
                marks.enter_context(stock.speaking_for(batch))
                changes = {"status": {"tally": size.tally_with(batch, now()), "replicas": len(held)}}
                pool = await self._client.patch(pool, changes, status=True)
                await stock.reserve(quotas, batch)
            return pool, batch, await self._write(batch, pool, taking=True)

    async def _write(self, hosts: list[Host], pool: HostPool, *, taking: bool) -> list[Host]:
        """Give those that had not changed meanwhile, once the cache shows them."""
        written = []

        async def write(host: Host) -> None:
            with contextlib.suppress(Conflict, NotFound):
                claim = new_claim(pool) if taking else no_claim(host, pool)
                written.append(await self._client.patch(host, {"spec": claim}))

        await for_each_concurrently(write, hosts)
        await self._caches.hosts.catch_up(*(host.metadata.resource_version for host in written))
        return written


def _as_pools_see_it(host: Host) -> object:
    return metadata_only(host), host.status.facts, host.status.link is None, host.status.footprint_claim_id


def _named(hosts: list[Host]) -> str:
    names = sorted(host.name for host in hosts)
    return f"{counted(len(names), 'host')}: {', '.join(names[:10])}{', ...' if names[10:] else ''}"
