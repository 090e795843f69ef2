"""Keeps each HostGrant's count true, and says when its team holds more than it allows."""

from hostward.api.names import is_moving, is_paused
from hostward.api.pools import HostGrant
from hostward.base.clock import now
from hostward.hub.features.pools import decide, limits
from hostward.hub.features.pools.allocator import RECOUNT_SECONDS, HostAllocator
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import save_status


async def reconcile_grant(context: Context, allocator: HostAllocator, queued: HostGrant) -> float | None:
    """Count the hosts that the team holds under a grant, and drop the reservations that have ended."""
    caches = context.caches
    async with allocator.quota_lock(queued.spec.namespace):
        grant = caches.grants.get(queued.name)  # a claim may have written it while this waited for the lock
        if grant is None or is_paused(grant) or is_moving(grant):
            return None
        held = limits.covered(grant.spec.selector, caches.hosts_of_team(grant.spec.namespace))
        tally = limits.pruned_tally(grant, caches.hosts.get, now())
        ready = decide.grant_readiness(grant, held)
        grant = await save_status(context.client, grant, [ready], hosts=len(held), tally=tally)
        await caches.grants.catch_up(grant.metadata.resource_version)
    return RECOUNT_SECONDS if tally and tally.reserved else None
