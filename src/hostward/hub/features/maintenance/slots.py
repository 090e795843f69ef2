"""Takes and frees the slot that a maintenance of a control plane needs.

A reboot reserves its slot before the notice, and asks again once the node is drained, since a member of etcd may have
died in between. Any other maintenance hands its node to someone else, so its slot is active from the start.
An upgrade's maintenance takes no slot of its own: it makes the upgrade's slot for that node active.
"""

from dataclasses import replace
from datetime import timedelta

from msgspec import structs

from hostward.api.cluster_locks import ClusterLock, Slot, SlotState
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.maintenance_reasons import MaintenanceReason as Reason
from hostward.api.maintenances import MaintenancePhase as Phase
from hostward.api.maintenances import NodeMaintenance
from hostward.api.names import ALLOW_OUTAGE, FORCE_DELETE, command_line
from hostward.api.operations import OUT_OF_SERVICE, NodeOperation, Requester
from hostward.api.upgrades import ClusterUpgrade
from hostward.base.clock import now
from hostward.hub.features.maintenance.decide import Decision, Observed
from hostward.hub.features.maintenance.reboot_job import Reboot
from hostward.hub.operations.quorum import Risk
from hostward.hub.operations.slots import assess, free_slots, put_slot, read_lock
from hostward.kube.client import Client

_WHILE_AT_RISK = 5.0
_REBOOT_SHOWS_WITHIN = timedelta(minutes=5)
"""After this long, a host that took a reboot has stopped its etcd, and etcd's own health keeps others waiting."""


async def with_slot(
    store: Client, workload: Client, cluster: HostwardCluster, observed: Observed, decision: Decision
) -> Decision:
    """Get the slot that `decision` needs. If it cannot be had, give a decision to wait instead."""
    maintenance, node = observed.maintenance, observed.node
    if not (node and decision.notice and needs_slot(maintenance, node)) or maintenance.has_ended:
        return decision
    reboot, has_notice = observed.reboot, observed.notice is not None
    is_requested = reboot is not None and reboot.is_requested
    state = SlotState.RESERVED if reboot and not (decision.reboot or is_requested) else SlotState.ACTIVE
    lock = await read_lock(store, cluster)
    stored = _slot_of(maintenance, lock)
    if stored and stored.state in (SlotState.ACTIVE, state):
        return decision
    operation = reboot.operation.name if reboot else ""
    slot = stored or Slot(
        node=node.name, holder=Requester.of(maintenance), state=SlotState.RESERVED, operation=operation
    )
    if stored is None and has_notice and decision.reboot and not is_requested:
        # Others take a notice with no slot for a node that is down, so two such reboots would wait for each other.
        await put_slot(store, lock, slot)
        lock = await read_lock(store, cluster)
    # A maintenance that has its notice and no slot began before the slot was lost. It is recorded, and not judged
    # again.
    if not has_notice or decision.reboot:
        risk = await risk_for(maintenance, lock, workload, only_active=has_notice)
        if risk:
            return _waiting(maintenance, decision, risk, has_begun=has_notice)
    await put_slot(store, lock, structs.replace(slot, state=state))
    return decision


def _slot_of(maintenance: NodeMaintenance, lock: ClusterLock) -> Slot | None:
    of_upgrade = (slot for slot in lock.spec.slots if slot.maintenance == maintenance.name)
    return lock.slot_of(maintenance) or next(of_upgrade, None)


def needs_slot(maintenance: NodeMaintenance, node: Node) -> bool:
    """Whether the node is a control plane. A deletion's drain needs no slot: the deletion takes one later."""
    owners = {owner.kind for owner in maintenance.metadata.owner_references}
    return node.is_control_plane and (maintenance.spec.reboot or HostwardMachine.KIND.name not in owners)


async def risk_for(
    maintenance: NodeMaintenance, lock: ClusterLock, workload: Client, *, only_active: bool
) -> Risk | None:
    """Say why the maintenance's node may not go down now, unless its owner has accepted an outage."""
    if ALLOW_OUTAGE in maintenance.metadata.annotations:
        return None
    return await assess(workload, lock, maintenance.spec.node, only_active=only_active)


async def free_if_done(
    store: Client, lock: ClusterLock | None, maintenance: NodeMaintenance, decision: Decision
) -> None:
    """Free the slot once the node is as it was found. `lock` may be cached, since its changes bring a pass."""
    if lock and decision.notice is None and maintenance.has_ended:
        await free_slots(store, lock, maintenance)


async def keep_for_reboot(
    store: Client, cluster: HostwardCluster, maintenance: NodeMaintenance, reboot: Reboot
) -> None:
    """Make the slot outlast a maintenance that is being ended, since that does not call its reboot back."""
    boot_id = reboot.operation.progress.boot_id
    if boot_id is None or maintenance.has_ended:
        return
    lock = await read_lock(store, cluster)
    stored = lock.slot_of(maintenance)
    if stored and not stored.kept_until:
        await put_slot(store, lock, structs.replace(stored, boot_id=boot_id, kept_until=now() + _REBOOT_SHOWS_WITHIN))


async def is_needed_by_deleted_upgrade(store: Client, cluster: HostwardCluster, maintenance: NodeMaintenance) -> bool:
    """Whether the maintenance must keep its cordon, because its upgrade is still waiting for the node.

    A foreground deletion of an upgrade deletes its maintenances at once, whatever finalizers the upgrade has.
    """
    is_of_upgrade = any(owner.kind == ClusterUpgrade.KIND.name for owner in maintenance.metadata.owner_references)
    if not is_of_upgrade or FORCE_DELETE in maintenance.metadata.annotations:
        return False
    slot = _slot_of(maintenance, await read_lock(store, cluster))
    if slot is None or not slot.operation:
        return False
    upgrade = await store.get(ClusterUpgrade, slot.holder.name, maintenance.namespace)
    if upgrade is None or not upgrade.deleting:
        return False
    operation = await store.get(NodeOperation, slot.operation, maintenance.namespace)
    return operation is not None and operation.progress.state in OUT_OF_SERVICE


def _waiting(maintenance: NodeMaintenance, decision: Decision, risk: Risk, *, has_begun: bool) -> Decision:
    spec = maintenance.spec
    words = ["maintenance", "start", spec.node, "--cluster", spec.cluster, "--name", maintenance.name, "--allow-outage"]
    if spec.reboot:
        words.append("--reboot")
    message = f"{risk.message}\nTo go on all the same: {command_line(maintenance.namespace, *words)}"
    waiting = replace(decision, reboot=False) if has_begun else Decision(Phase.PENDING, Reason.QUORUM_AT_RISK, message)
    return replace(
        waiting, reason=Reason.QUORUM_AT_RISK, message=message, waits_for=risk.waits_for, again=_WHILE_AT_RISK
    )
