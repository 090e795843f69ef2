"""Moves the state of release 0.1.0's upgrades from annotations to UpgradeRuns, NodeOperations and ClusterLocks.

Each annotation is migrated by itself, in two writes: its typed object is created unless that exists, and then the
annotation is removed. So the hub may die between any two writes, a restore may bring annotations in any order, and an
old export that brings one back changes nothing. The controller acts on a cluster only when nothing is left to migrate.

Paused objects are not written to, so they keep their annotations until the pause ends. So does an object whose
annotation names an upgrade that does not exist, because a restore may still bring that upgrade.
"""

import contextlib
from collections.abc import Sequence

from hostward.api.cluster_locks import ClusterLock
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key, ObjectMeta, Resource
from hostward.api.names import is_paused
from hostward.api.operations import ACTIVE, RECORDED, NodeOperation
from hostward.api.upgrade_runs import UpgradeRun, UpgradeRunSpec, run_id_of, run_name_of
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.upgrades import legacy
from hostward.hub.features.upgrades.job import new_operation
from hostward.hub.features.upgrades.runs import UpgradeWithRun
from hostward.hub.operations.writer import put, save_lock
from hostward.hub.runtime.caches import Context
from hostward.kube.cache import Index
from hostward.kube.client import Client
from hostward.kube.errors import AlreadyExists


def _legacy_run_of(machine: HostwardMachine) -> list[Key]:
    found = legacy.progress_on(machine)
    return [Key(machine.namespace, found[0])] if found else []


MACHINES_BY_LEGACY_RUN = Index(HostwardMachine, _legacy_run_of)


async def migrate(
    context: Context, entries: Sequence[UpgradeWithRun], cluster: HostwardCluster | None, lock: ClusterLock | None
) -> bool:
    """Migrate what is left of one cluster's upgrades, and say whether anything was written."""
    wrote = False
    for entry in entries:
        if is_paused(entry.upgrade):
            continue
        if cluster and lock:
            wrote |= await _migrate_machines(context, entry)
            wrote |= await _migrate_lock(context.client, entry, cluster, lock)
        wrote |= await _migrate_run(context.client, entry)
    return wrote


async def save_run(store: Client, entry: UpgradeWithRun, run: UpgradeRunSpec) -> UpgradeWithRun:
    """Store an upgrade's UpgradeRun, and then mark the upgrade as having one."""
    upgrade = entry.upgrade
    metadata = ObjectMeta(name=run_name_of(upgrade), namespace=upgrade.namespace)
    record = await put(store, entry.record, UpgradeRun(metadata=metadata, spec=run))
    if not entry.is_marked_as_recorded or legacy.RUN in upgrade.metadata.annotations:
        annotations = {RECORDED: run_id_of(upgrade), legacy.RUN: None}
        upgrade = await store.patch(upgrade, {"metadata": {"annotations": annotations}})
    return UpgradeWithRun(upgrade, record)


async def _migrate_run(store: Client, entry: UpgradeWithRun) -> bool:
    """This also finishes a `save_run` that was cut off."""
    upgrade, record = entry.upgrade, entry.record
    has_begun = entry.run.started_at is not None or entry.run.outcome is not None
    is_complete = record is not None and entry.is_marked_as_recorded
    if not has_begun or entry.is_record_missing or upgrade.deleting:
        return False
    if is_complete and legacy.RUN not in upgrade.metadata.annotations:
        return False
    await save_run(store, entry, entry.run)
    return True


async def _migrate_lock(store: Client, entry: UpgradeWithRun, cluster: HostwardCluster, lock: ClusterLock) -> bool:
    old = legacy.lock_on(cluster)
    if old is None or not entry.has_lock(old):
        return False
    if lock.spec.upgrade is None:
        await save_lock(store, lock, lock.with_upgrade(old))
    await _remove_annotation(store, cluster, legacy.LOCK)
    return True


async def _migrate_machines(context: Context, entry: UpgradeWithRun) -> bool:
    store, upgrade = context.client, entry.upgrade
    operations = context.caches.of(NodeOperation)
    wrote = False

    async def migrate_machine(machine: HostwardMachine) -> None:
        nonlocal wrote
        found = legacy.progress_on(machine)
        assert found is not None
        operation = new_operation(upgrade, machine, machine.status.node or machine.name).with_progress(found[1])
        # An ended upgrade has no node out of service, so only an old export can say that it has.
        is_outdated = entry.run.outcome is not None and operation.progress.state in ACTIVE
        if not is_outdated and operations.get(operation.name, operation.namespace) is None:
            wrote = True
            with contextlib.suppress(AlreadyExists):
                stored = await store.create(operation)
                await operations.catch_up(stored.metadata.resource_version)  # or the next pass would miss a failure
        if not is_paused(machine) and (is_outdated or operations.get(operation.name, operation.namespace)):
            wrote = True
            await _remove_annotation(store, machine, legacy.PROGRESS)

    machines = context.caches.machines.lookup(MACHINES_BY_LEGACY_RUN, Key(upgrade.namespace, run_id_of(upgrade)))
    await for_each_concurrently(migrate_machine, list(machines))
    return wrote


async def _remove_annotation(store: Client, resource: Resource, name: str) -> None:
    await store.patch(resource, {"metadata": {"annotations": {name: None}}}, checked=False)
