"""Keeps each HostGrant's count true, and says when its team holds more than it allows."""

from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import is_moving, is_paused
from hostward.base.clock import now
from hostward.hub.features.pools import decide, limits
from hostward.hub.features.pools.allocator import RECOUNT_SECONDS, HostAllocator
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import save_status
from hostward.kube.controller import Controller


def grant_controller(context: Context, stock: HostAllocator) -> Controller:
    caches = context.caches

    async def reconcile(key: Key) -> float | None:
        if (grant := caches.grants.get(key.name)) is None:
            return None
        async with stock.turn(grant.spec.namespace):
            grant = caches.grants.get(key.name)
            if grant is None or is_paused(grant) or is_moving(grant):
                return None
            held = limits.covered(grant.spec.selector, caches.hosts_of_team(grant.spec.namespace))
            ready, tally = decide.grant_readiness(grant, held), limits.pruned_tally(grant, caches.hosts.get, now())
            grant = await save_status(context.client, grant, [ready], hosts=len(held), tally=tally)
            await caches.grants.catch_up(grant.metadata.resource_version)
        return RECOUNT_SECONDS if tally and tally.reserved else None

    def of_team(host: Host) -> list[Key]:
        return [grant.key for grant in caches.grants_of_team(host.spec.pool.namespace)] if host.spec.pool else []

    controller = Controller("grants", reconcile, rest=0.5)
    controller.watch(caches.grants)
    controller.watch(caches.hosts, of_team, aspect=lambda host: (host.spec.pool, host.labels))
    return controller
