"""Registers grants, pools, and the claims by which machines get hosts."""

from hostward.hub.features.pools.adoption_routes import adoption_routes
from hostward.hub.features.pools.allocator import HostAllocator
from hostward.hub.features.pools.claims import ClaimReconciler
from hostward.hub.features.pools.grants import grant_controller
from hostward.hub.features.pools.policy import POLICIES
from hostward.hub.features.pools.pools import PoolReconciler
from hostward.hub.features.pools.release_requests import release_controller
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    leader, allocator = parts.leader, HostAllocator(parts.leader)
    manager.add_controller(ClaimReconciler(leader, allocator, parts.owners, parts.scope, parts.workloads).controller)
    manager.add_controller(PoolReconciler(leader, allocator, parts.scope).controller)
    manager.add_controller(grant_controller(leader, allocator))
    manager.add_controller(release_controller(leader))
    manager.add_routes(adoption_routes(manager.caches, parts.callers))
