"""Turns a decision about a running upgrade into writes, in an order that is safe if the hub dies. Pure."""

import dataclasses

from msgspec.structs import replace

from hostward.api.checks import ClusterCheck
from hostward.api.cluster_locks import ClusterLock, Slot, SlotState
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Resource
from hostward.api.names import attempt_of
from hostward.api.operations import ACTIVE, NodeOperation, OperationState, Requester
from hostward.api.upgrades import UpgradeType
from hostward.hub.features.upgrades.decide import Decision, Observed
from hostward.hub.features.upgrades.job import maintenance_name, new_operation
from hostward.hub.features.upgrades.members import Member
from hostward.hub.operations.writes import OperationWrites, Put, Writes, writes_for


def writes_of(observed: Observed, decision: Decision) -> Writes:
    """Give the writes that carry out a decision. A node has its slot before it starts, and until after it is back."""
    operations, needed, slots = [], set[str](), []
    stored_slots = {slot.operation: slot for slot in observed.lock.spec.slots}
    for member in observed.members:
        if member.machine is None or not (member.name in decision.changes or member.name in observed.children):
            continue
        progress, children = decision.changes.get(member.name, member.progress), observed.children_of(member)
        operation = member.operation or new_operation(observed.upgrade, member.machine, member.name)
        if member.selected:
            writes = writes_for(operation, progress, observed.job_for(member), children)
            operations.append(_with_new_version(observed, member, writes))
            needed |= writes.children
            has_slot = member.is_active or progress.state in ACTIVE
        elif member.host and children.task and children.task.is_upgrading_node:
            # A deleted machine's node stays cordoned while its task runs.
            needed.add(maintenance_name(observed.upgrade, member.host))
            has_slot = True
        else:
            has_slot = False
        if has_slot:
            slots.append(_slot_for(observed, member, operation.name, stored_slots.get(operation.name)))

    lock = _new_lock(observed, decision, slots)
    deletions = [each for each in observed.owned if each.name not in needed and not each.deleting]
    return Writes(
        lock=Put.change(observed.lock, lock) if lock != observed.lock else None,
        operations=[writes for writes in operations if writes.puts],
        deletions=deletions,
        rests_on=_operations_that_lose(observed, lock, deletions),
    )


def _operations_that_lose(observed: Observed, lock: ClusterLock, deletions: list[Resource]) -> list[NodeOperation]:
    """List the operations whose slot is freed or downgraded, or whose maintenance or check is deleted."""
    lost_slots = set(observed.lock.spec.slots) - set(lock.spec.slots)
    nodes, names = {slot.node for slot in lost_slots}, {slot.operation for slot in lost_slots}
    for child in deletions:
        if isinstance(child, NodeMaintenance):
            nodes.add(child.spec.node)
        elif isinstance(child, ClusterCheck):
            nodes.update(child.spec.nodes)
    return [
        member.operation or new_operation(observed.upgrade, member.machine, member.name)
        for member in observed.members
        if member.machine and (member.name in nodes or (member.operation and member.operation.name in names))
    ]


def _slot_for(observed: Observed, member: Member, operation: str, stored: Slot | None) -> Slot:
    """A node that starts again has to pass the quorum check again, so it does not keep an active slot."""
    if stored and member.is_active:
        return stored
    return Slot(
        node=member.name,
        holder=Requester.of(observed.upgrade),
        state=SlotState.ADMITTED,
        operation=operation,
        maintenance=maintenance_name(observed.upgrade, member.host) if member.host else "",
    )


def _new_lock(observed: Observed, decision: Decision, slots: list[Slot]) -> ClusterLock:
    lock, holder = observed.lock, Requester.of(observed.upgrade)
    assert lock.spec.upgrade is not None
    upgrade_lock = replace(lock.spec.upgrade, at_risk=decision.at_risk, attempt=attempt_of(observed.upgrade))
    wanted = [*(slot for slot in lock.spec.slots if slot.holder != holder), *slots]
    if set(wanted) != set(lock.spec.slots):
        lock = lock.with_slots(*wanted)
    return lock.with_upgrade(upgrade_lock)


def _with_new_version(observed: Observed, member: Member, writes: OperationWrites) -> OperationWrites:
    """Give an upgraded machine its new version first, since nothing looks at an operation once it has succeeded."""
    spec, machine = observed.upgrade.spec, member.machine
    has_succeeded = writes.operation.progress.state is OperationState.SUCCEEDED
    if not (has_succeeded and spec.type is UpgradeType.KUBERNETES and machine and machine.spec.version):
        return writes
    upgraded = replace(machine, spec=replace(machine.spec, version=spec.target_version))
    return dataclasses.replace(writes, puts=[Put(machine, upgraded), *writes.puts])
