"""Registers grants, pools, and the claims by which machines get hosts."""

from hostward.hub.features.pools.adoption_routes import adoption_routes
from hostward.hub.features.pools.allocator import HostAllocator
from hostward.hub.features.pools.claims import Claims
from hostward.hub.features.pools.grants import grant_controller
from hostward.hub.features.pools.pools import Pools
from hostward.hub.features.pools.releases import release_controller
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    parts = manager.parts
    leader, allocator = parts.leader, HostAllocator(parts.leader)
    manager.add_controller(Claims(leader, allocator, parts.owners, parts.scope, parts.workloads).controller)
    manager.add_controller(Pools(leader, allocator, parts.scope).controller)
    manager.add_controller(grant_controller(leader, allocator))
    manager.add_controller(release_controller(leader))
    manager.add_routes(adoption_routes(manager.caches, parts.callers))
