"""Takes and frees the slot that a maintenance of a control plane needs.

A reboot reserves its slot before the notice, and asks again once the node is drained, since a member of etcd may have
died in between. Any other maintenance hands its node to someone else, so its slot is active from the start.
"""

from dataclasses import replace
from datetime import timedelta

from msgspec import structs

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import BOOT_BEFORE, NodeMaintenance
from hostward.api.maintenances import MaintenancePhase as Phase
from hostward.api.names import ALLOW_OUTAGE, command_line
from hostward.api.slots import Slot, SlotHolder, SlotState
from hostward.base.clock import now
from hostward.hub.features.maintenance.decide import Decision, Seen, has_ended
from hostward.hub.slots.decide import QUORUM_AT_RISK, Risk
from hostward.hub.slots.store import assess, free_slot, put_slot, read_live, slot_of
from hostward.kube.client import Client

_WHILE_AT_RISK = 5.0
_REBOOT_SHOWS_WITHIN = timedelta(minutes=5)
"""After this long, a host that took a reboot has stopped its etcd, and etcd's own health keeps others waiting."""


async def with_slot(
    store: Client, workload: Client, cluster: HostwardCluster, seen: Seen, decision: Decision
) -> Decision:
    """Get the slot that `decision` needs. If it cannot be had, give a decision to wait instead."""
    maintenance, node = seen.maintenance, seen.node
    if not (node and decision.notice and needs_slot(maintenance, node)) or has_ended(maintenance):
        return decision
    is_asked_for = decision.reboot or BOOT_BEFORE in maintenance.metadata.annotations
    state = SlotState.ACTIVE if is_asked_for or not maintenance.spec.reboot else SlotState.RESERVED
    wanted = Slot(node=node.name, holder=SlotHolder.of(maintenance), state=state)
    cluster = await read_live(store, cluster)
    held = slot_of(maintenance, cluster)
    if held and (held.is_active or not wanted.is_active):
        return decision
    if held is None and seen.notice and decision.reboot and BOOT_BEFORE not in maintenance.metadata.annotations:
        # Others take a notice with no slot for a node that is down, so two such reboots would wait for each other.
        await put_slot(store, cluster, structs.replace(wanted, state=SlotState.RESERVED))
        cluster = await read_live(store, cluster)
    # One that has its notice and no slot was begun before a restore lost that. It is recorded, and not judged again.
    if seen.notice is None or decision.reboot:
        risk = await risk_for(maintenance, cluster, workload, only_active=seen.notice is not None)
        if risk:
            return _waiting(maintenance, decision, risk, has_begun=seen.notice is not None)
    await put_slot(store, cluster, wanted)
    return decision


def needs_slot(maintenance: NodeMaintenance, node: Node) -> bool:
    """A deletion's drain needs none: the deletion takes its own slot afterwards, by a rule of its own."""
    owners = {owner.kind for owner in maintenance.metadata.owner_references}
    return node.is_control_plane and (maintenance.spec.reboot or HostwardMachine.KIND.name not in owners)


async def risk_for(
    maintenance: NodeMaintenance, cluster: HostwardCluster, workload: Client, *, only_active: bool
) -> Risk | None:
    if ALLOW_OUTAGE in maintenance.metadata.annotations:
        return None
    return await assess(workload, cluster, maintenance.spec.node, only_active=only_active)


async def free_if_done(store: Client, cluster: HostwardCluster, seen: Seen, decision: Decision) -> None:
    """Free the slot once the node is as it was found. `cluster` is from the cache, whose changes bring another pass."""
    if decision.notice is None and has_ended(seen.maintenance) and slot_of(seen.maintenance, cluster):
        await free_slot(store, await read_live(store, cluster), seen.maintenance)


async def keep_for_reboot(store: Client, cluster: HostwardCluster, maintenance: NodeMaintenance) -> None:
    """Have the slot outlast a maintenance that is being ended, since that does not call its reboot back."""
    boot_id = maintenance.metadata.annotations.get(BOOT_BEFORE)
    if boot_id is None or has_ended(maintenance):
        return
    cluster = await read_live(store, cluster)
    if (held := slot_of(maintenance, cluster)) and not held.kept_until:
        await put_slot(store, cluster, structs.replace(held, boot_id=boot_id, kept_until=now() + _REBOOT_SHOWS_WITHIN))


def _waiting(maintenance: NodeMaintenance, decision: Decision, risk: Risk, *, has_begun: bool) -> Decision:
    spec = maintenance.spec
    words = ["maintenance", "start", spec.node, "--cluster", spec.cluster, "--name", maintenance.name, "--allow-outage"]
    if spec.reboot:
        words.append("--reboot")
    message = f"{risk.message}\nTo go on all the same: {command_line(maintenance.namespace, *words)}"
    waiting = replace(decision, reboot=False) if has_begun else Decision(Phase.PENDING, QUORUM_AT_RISK, message)
    return replace(waiting, reason=QUORUM_AT_RISK, message=message, waits_for=risk.waits_for, again=_WHILE_AT_RISK)
