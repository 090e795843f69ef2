"""Registers the clean-up of NodeOperations, of UpgradeRuns and of slots."""

from hostward.api.cluster_locks import ClusterLock
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key, Resource
from hostward.api.operations import NodeOperation, Requester
from hostward.api.upgrade_runs import UpgradeRun, run_name_of
from hostward.hub.features.operations.controller import REQUESTER_KINDS, OrphanReconciler
from hostward.hub.features.operations.policy import POLICIES
from hostward.hub.manager import Manager
from hostward.hub.operations.indexes import OPERATIONS_BY_RUN, UNDER_WAY_BY_MACHINE, is_under_way
from hostward.hub.operations.quorum import is_joining
from hostward.hub.runtime.reconcilers import Reconciler
from hostward.kube.cache import Index

_OPERATIONS_BY_REQUESTER = Index(NodeOperation, lambda each: [(each.namespace, each.spec.requester)])
_LOCKS_BY_HOLDER = Index(ClusterLock, lambda lock: [(lock.namespace, slot.holder) for slot in lock.spec.slots])


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    caches = manager.caches
    locks, operations = caches.of(ClusterLock), caches.of(NodeOperation)
    manager.add_policies(*POLICIES)
    manager.add_indexes(OPERATIONS_BY_RUN, UNDER_WAY_BY_MACHINE, _OPERATIONS_BY_REQUESTER, _LOCKS_BY_HOLDER)

    def locks_of(holder: Resource) -> list[Key]:
        return [lock.key for lock in locks.lookup(_LOCKS_BY_HOLDER, (holder.namespace, Requester.of(holder)))]

    def operations_of(requester: Resource) -> list[Key]:
        found = operations.lookup(_OPERATIONS_BY_REQUESTER, (requester.namespace, Requester.of(requester)))
        return [operation.key for operation in found]

    def operations_on(machine: HostwardMachine) -> list[Key]:
        return [operation.key for operation in operations.lookup(UNDER_WAY_BY_MACHINE, machine.key)]

    orphans = OrphanReconciler(manager.parts)
    slots = manager.add_reconciler(
        "slots",
        locks,
        Reconciler(orphans.reconcile_lock, scoped_by=lambda lock: caches.clusters.get(lock.name, lock.namespace)),
    )
    history = manager.add_reconciler(
        "operations",
        operations,
        Reconciler(
            orphans.reconcile_operation, scoped_by=lambda each: caches.clusters.get(each.spec.cluster, each.namespace)
        ),
        aspect=lambda operation: (operation.metadata.uid, is_under_way(operation)),
    )
    runs = manager.add_reconciler(
        "upgrade-runs",
        caches.of(UpgradeRun),
        Reconciler(orphans.reconcile_run, scoped_by=lambda run: caches.upgrades.get(run.spec.upgrade, run.namespace)),
        aspect=lambda run: run.metadata.uid,
    )
    runs.watch(caches.upgrades, lambda upgrade: [Key(upgrade.namespace, run_name_of(upgrade))], aspect=Requester.of)
    for kind in REQUESTER_KINDS:
        slots.watch(caches.of(kind), locks_of, aspect=Requester.of)
        history.watch(caches.of(kind), operations_of, aspect=Requester.of)
    slots.watch(caches.machines, locks_of, aspect=is_joining)
    history.watch(caches.machines, operations_on, aspect=Requester.of)
