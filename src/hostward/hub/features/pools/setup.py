"""Registers grants, pools, and the claims by which machines get hosts."""

import functools

from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import CLAIM_FINALIZER
from hostward.hub.features.pools.adoption_routes import HOSTS_BY_BOOT_ID, adoption_routes
from hostward.hub.features.pools.allocator import FREE_HOSTS, IDLE_HOSTS, RECOUNT_SECONDS, HostAllocator
from hostward.hub.features.pools.claims import UNOWNED_NODES_BY_BOOT_ID, WAITING_MACHINES, ClaimReconciler
from hostward.hub.features.pools.grants import reconcile_grant
from hostward.hub.features.pools.policy import POLICIES
from hostward.hub.features.pools.pools import POOLS_BY_TEAM, SHORT_POOLS, PoolReconciler, host_aspect
from hostward.hub.features.pools.release_requests import reconcile_release, release_aspect
from hostward.hub.manager import Manager
from hostward.hub.runtime.caches import metadata_only, pool_of, pools_on
from hostward.hub.runtime.reconcilers import Finalizer, Reconciler


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    manager.add_indexes(FREE_HOSTS, IDLE_HOSTS, HOSTS_BY_BOOT_ID)
    allocator = HostAllocator(parts.leader)
    _setup_claims(manager, allocator)
    _setup_pools(manager, allocator)
    _setup_grants(manager, allocator)
    releases = Reconciler(functools.partial(reconcile_release, parts.leader))
    manager.add_reconciler("releases", manager.caches.hosts, releases, aspect=release_aspect, workers=1)
    manager.add_routes(adoption_routes(manager.caches, parts.callers))


def _setup_claims(manager: Manager, allocator: HostAllocator) -> None:
    parts, caches = manager.parts, manager.caches
    manager.add_indexes(WAITING_MACHINES, UNOWNED_NODES_BY_BOOT_ID)
    claims = ClaimReconciler(parts.leader, allocator, parts.owners, parts.workloads)
    # It has no Finalizer: a machine gets that in the write that records its choice of host, which saves a write.
    reconciler = Reconciler(claims.reconcile, while_paused=claims.let_go_if_moved)
    controller = claims.controller = manager.add_reconciler("claims", caches.machines, reconciler)
    parts.owners.wake_machines(controller)
    controller.watch(caches.hosts, claims.keys_for_host)
    controller.watch(caches.hosts, claims.waiting_in_team_of, aspect=pool_of)
    controller.watch(caches.pools, lambda pool: claims.waiting_machines(pool.namespace), aspect=metadata_only)
    controller.watch(caches.grants, lambda grant: claims.waiting_machines(grant.spec.namespace), aspect=metadata_only)
    controller.watch(caches.networks, lambda network: claims.waiting_machines(network.namespace))
    parts.workloads.subscribe(claims.wake_adoptions)


def _setup_pools(manager: Manager, allocator: HostAllocator) -> None:
    caches = manager.caches
    manager.add_indexes(POOLS_BY_TEAM, SHORT_POOLS)
    pools = PoolReconciler(manager.parts.leader, allocator)

    def pools_of_same_team(host: Host) -> list[Key]:
        return pools.keys_of_team(host.spec.pool.namespace) if host.spec.pool else []

    finalizer = Finalizer(CLAIM_FINALIZER, pools.clean_up, recheck=RECOUNT_SECONDS)
    reconciler = Reconciler(pools.reconcile, finalizer, scoped_by=lambda _: None)
    controller = manager.add_reconciler("pools", caches.pools, reconciler, rest=0.1)
    controller.watch(caches.hosts, pools.keys_for_host, aspect=host_aspect)
    controller.watch(caches.hosts, pools_of_same_team, aspect=pool_of)
    controller.watch(caches.grants, lambda grant: pools.keys_of_team(grant.spec.namespace), aspect=metadata_only)
    controller.watch(caches.networks, pools_on)


def _setup_grants(manager: Manager, allocator: HostAllocator) -> None:
    caches = manager.caches

    def grants_of_holder(host: Host) -> list[Key]:
        return [grant.key for grant in caches.grants_of_team(host.spec.pool.namespace)] if host.spec.pool else []

    reconciler = Reconciler(functools.partial(reconcile_grant, manager.parts.leader, allocator))
    controller = manager.add_reconciler("grants", caches.grants, reconciler, rest=0.5)
    controller.watch(caches.hosts, grants_of_holder, aspect=lambda host: (host.spec.pool, host.labels))
