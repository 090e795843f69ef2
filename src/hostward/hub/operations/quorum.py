"""Decides whether a control plane may go down for a while, given the other operations on its cluster. Pure."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from hostward.api.cluster_locks import Slot, SlotState
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.maintenances import MACHINE_DELETED, NodeMaintenance
from hostward.api.meta import is_condition_true
from hostward.api.names import attempt_of
from hostward.api.operations import Requester
from hostward.api.upgrades import ClusterUpgrade
from hostward.hub.workloads.etcd import Member
from hostward.wire.notice import read_notices


class Risk(NamedTuple):
    """Why a control plane may not go down now."""

    message: str
    waits_for: tuple[str, ...]
    """The nodes whose operations are all that is in the way. Empty if an unhealthy member has to be mended first."""


def slots_in_force(stored: Iterable[Slot], nodes: Iterable[Node]) -> list[Slot]:
    """List the slots that count against the quorum, with one more for each control plane's notice that has none.

    So a node stays counted when a restore has lost the slot, or even the maintenance. A deletion's drain never has a
    stored slot, since the deletion asks for one afterwards.
    """
    slots = [slot for slot in stored if slot.counts_against_quorum]
    known = {(slot.node, slot.holder.id) for slot in slots}
    for node in nodes:
        if not node.is_control_plane:
            continue
        for notice in read_notices(node.metadata.annotations).values():
            if notice is None or (node.name, notice.id) in known:
                continue
            holder = Requester(kind=NodeMaintenance.KIND.name, name=notice.maintenance.partition("/")[2], id=notice.id)
            state = SlotState.RESERVED if notice.reason == MACHINE_DELETED else SlotState.ACTIVE
            slots.append(Slot(node=node.name, holder=holder, state=state))
    return slots


def slots_against_deletion(stored: Collection[Slot], nodes: Iterable[Node]) -> list[Slot]:
    """List the slots that a deletion waits for. Other deletions' drains are left out, or each would wait for ever."""
    return [slot for slot in slots_in_force(stored, nodes) if slot in stored or slot.state is SlotState.ACTIVE]


def members_by_nodes(nodes: Iterable[Node]) -> list[Member]:
    """Stand in for etcd's members where those cannot be asked, or run elsewhere."""
    return [Member(node.name, _is_ready(node)) for node in nodes if node.is_control_plane]


def risk_of_downtime(
    node: str, others: Iterable[Slot], nodes: Collection[Node], members: Collection[Member]
) -> Risk | None:
    """Say why `node` may not go down beside the nodes of the `others`, which all count as down."""
    busy = {slot.node: slot for slot in others if slot.node != node}
    if not {each.node for each in members} & {each.name for each in nodes}:  # there are none, or they have other names
        members = members_by_nodes(nodes)
    voters = {each.node: each.healthy and not each.leaving for each in members if each.votes}
    size = sum(each.votes for each in members)  # those that never started have no name, and each of them counts
    if node in voters:
        # A member that reads as unhealthy may still vote, so it is judged too. It does not wait for reserved slots,
        # whose holders are waiting for it to be mended.
        counted = {name: slot for name, slot in busy.items() if voters[node] or slot.is_active}
        if risk := _risk_in(node, voters, size, size // 2 + 1, counted, "etcd would lose its quorum"):
            return risk
    # k3s and RKE2 can run the API on other nodes than etcd.
    removed = {name for name, slot in busy.items() if is_deletion(slot) and name not in voters}
    serving = (each for each in nodes if each.has_role("control-plane", "master") and each.name not in removed)
    servers = {each.name: _is_ready(each) for each in serving}
    if servers.get(node) and voters.get(node, True):
        return _risk_in(node, servers, len(servers), 1, busy, "the cluster would have no API server")
    return None


def _risk_in(
    node: str, health: dict[str, bool], size: int, needed: int, busy: dict[str, Slot], harm: str
) -> Risk | None:
    """Judge one group of nodes, of which `needed` out of `size` must stay up."""
    busy = {name: slot for name, slot in busy.items() if name in health}
    rest = [name for name in health if name != node and name not in busy]
    unhealthy = sorted(name or "one that never started" for name in rest if not health[name])
    left = len(rest) - len(unhealthy)
    if left >= needed:
        return None
    # One or two members can never spare any. They go one at a time, or they could not be rebooted at all.
    if size - 1 < needed and not (busy or unhealthy):
        return None
    message = f"Without {node} {harm}: {left} of {size} would be up."
    if busy:
        message += f" It waits for {described(busy.values())}."
    if unhealthy:
        message += f" First mend or delete: {', '.join(unhealthy)}."
    return Risk(message, () if unhealthy else tuple(sorted(busy)))


def described(slots: Iterable[Slot]) -> str:
    """Name the operations, for a message."""

    return ", and ".join(map(_describe, slots))


def _describe(slot: Slot) -> str:
    if slot.kept_until:
        return f"the reboot of {slot.node}"
    nouns = {HostwardMachine.KIND.name: "the deletion of machine", ClusterUpgrade.KIND.name: "upgrade"}
    return f"{nouns.get(slot.holder.kind, 'maintenance')} {slot.holder.name[:253]} (node {slot.node})"


def is_joining(machine: HostwardMachine) -> bool:
    """Whether a control plane that has a slot to join etcd still needs it. A failed one that is retried does."""
    status = machine.status
    has_failed = status.phase is MachinePhase.FAILED and status.attempt >= attempt_of(machine)
    return not (machine.spec.provider_id or machine.deleting or has_failed)


def is_deletion(slot: Slot) -> bool:
    """Whether a slot that counts against the quorum is that of a machine's deletion."""
    return slot.holder.kind == HostwardMachine.KIND.name


def outlasts_holder(slot: Slot, node: Node | None, now: datetime) -> bool:
    """Whether a reboot may still be coming, which etcd's health does not show yet."""
    has_rebooted = node is not None and node.status.node_info.boot_id != slot.boot_id
    return slot.kept_until is not None and now < slot.kept_until and not has_rebooted


def _is_ready(node: Node) -> bool:
    return is_condition_true(node.status.conditions, "Ready")
