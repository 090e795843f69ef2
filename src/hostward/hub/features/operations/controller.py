"""Cleans up after requesters that have gone: frees their slots, cancels their operations, and deletes old history.

A requester that still exists frees its own slot and ends its own operations.
"""

from typing import Any

from hostward.api.cluster_locks import ClusterLock, Slot, SlotState
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Resource
from hostward.api.operations import NodeOperation, Requester
from hostward.api.upgrade_runs import UpgradeRun, run_name_of
from hostward.api.upgrades import ClusterUpgrade
from hostward.base.clock import now
from hostward.hub.features.operations.decide import Act, needs_its_machine, next_step, next_step_for_run
from hostward.hub.manager import HubParts
from hostward.hub.operations import state_machine
from hostward.hub.operations.indexes import is_under_way
from hostward.hub.operations.quorum import is_joining, outlasts_holder
from hostward.hub.operations.writer import put, save_lock
from hostward.kube.informer import Informer

REQUESTER_KINDS = (ClusterUpgrade, NodeMaintenance, HostwardMachine)
_POLL_WHILE_SLOT_IS_KEPT = 2.0


class OrphanReconciler:
    """Reconciles ClusterLocks, NodeOperations and UpgradeRuns against the objects that asked for them."""

    def __init__(self, parts: HubParts) -> None:
        self._store, self._caches, self._workloads = parts.leader.client, parts.leader.caches, parts.workloads
        self._requesters: dict[str, Informer[Any]] = {kind.KIND.name: self._caches.of(kind) for kind in REQUESTER_KINDS}

    async def reconcile_lock(self, lock: ClusterLock) -> float | None:
        cluster = self._caches.clusters.get(lock.name, lock.namespace)
        if cluster and not lock.metadata.owner_references:  # some restore tools drop them
            lock = await self._store.patch(lock, {"metadata": {"ownerReferences": [cluster.as_owner()]}})
        needed = [slot for slot in lock.spec.slots if await self._is_needed(slot, lock)]
        await save_lock(self._store, lock, lock.with_slots(*needed))
        return _POLL_WHILE_SLOT_IS_KEPT if any(slot.kept_until for slot in needed) else None

    async def reconcile_operation(self, operation: NodeOperation) -> float | None:
        spec = operation.spec
        has_requester = await self._exists(spec.requester, operation.namespace)
        has_machine = True
        if is_under_way(operation) and needs_its_machine(operation):
            machine = Requester(kind=HostwardMachine.KIND.name, name=spec.machine, id=spec.machine_id)
            has_machine = await self._exists(machine, operation.namespace)
        decision = next_step(operation, now(), has_requester=has_requester, has_machine=has_machine)
        if decision.act is Act.CANCEL:
            gone = f"Machine {spec.machine}" if has_requester else f"{spec.requester.kind} {spec.requester.name}"
            cancelled = state_machine.cancel_orphan(operation.progress, now(), f"{gone} was deleted.")
            await put(self._store, operation, operation.with_progress(cancelled))
        elif decision.act is Act.DELETE:
            await self._store.delete(operation)
        return decision.again

    async def reconcile_run(self, run: UpgradeRun) -> float | None:
        """Delete the record of an upgrade that went without its finalizer."""
        upgrade = self._caches.upgrades.get(run.spec.upgrade, run.namespace)
        if upgrade is None or run_name_of(upgrade) != run.name:  # the cache may be behind
            upgrade = await self._store.get(ClusterUpgrade, run.spec.upgrade, run.namespace)
        decision = next_step_for_run(run, now(), has_upgrade=upgrade is not None and run_name_of(upgrade) == run.name)
        if decision.act is Act.DELETE:
            await self._store.delete(run)
        return decision.again

    async def _is_needed(self, slot: Slot, lock: ClusterLock) -> bool:
        workload = self._workloads.get(lock.key)
        if outlasts_holder(slot, workload.nodes.get(slot.node) if workload else None, now()):
            return True
        if slot.state is SlotState.JOINING:  # read live, since the cache may still show the failure before a retry
            machine = await self._store.get(HostwardMachine, slot.holder.name, lock.namespace)
            return machine is not None and Requester.of(machine) == slot.holder and is_joining(machine)
        return await self._exists(slot.holder, lock.namespace)

    async def _exists(self, requester: Requester, namespace: str) -> bool:
        informer = self._requesters.get(requester.kind)
        if informer is None:  # a newer hub has written this kind, so it is not ours to judge
            return True
        found: Resource | None = informer.get(requester.name, namespace)
        if found is None or Requester.of(found) != requester:  # the cache may be behind
            found = await self._store.get(informer.cls, requester.name, namespace)
        return found is not None and Requester.of(found) == requester
