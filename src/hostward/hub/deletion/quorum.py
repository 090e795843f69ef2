"""Decides whether a cluster outlives the deletion of some nodes, for `machine delete` and the controller. Pure."""

from collections.abc import Collection, Iterable, Mapping

from hostward.api.cluster_locks import Slot
from hostward.api.core import Node
from hostward.api.init_locks import InitState
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import is_condition_true
from hostward.base.text import first_few
from hostward.hub.operations.quorum import described, is_deletion, members_by_nodes, slots_against_deletion
from hostward.hub.runtime.status import Cause
from hostward.hub.workloads.etcd import Member

OTHER_DELETION = MachineReason.WAITING_FOR_CONTROL_PLANE
"""The reason of a deletion that has only another deletion in its way. That ends by itself, so no command refuses it."""


def objection(
    going: Collection[str],
    gone: Collection[str],
    nodes: Collection[Node],
    members: Collection[Member],
    endpoints: Mapping[str, Collection[str]],
    slots: Collection[Slot] = (),
    first_node: str = "",
    machines: Collection[HostwardMachine] = (),
) -> Cause | None:
    """Say why the nodes `going` may not go.

    `gone` are being wiped already, `slots` and `machines` are the cluster's, and `first_node` ran `kubeadm init`.
    """
    return (
        _objection(going, gone, nodes, members, endpoints)
        or _objection_by_unresolved_name(going, nodes, endpoints, first_node)
        or _objection_by_outdated_proxies({*going, *gone}, nodes, machines)
        or _objection_by_slots(going, gone, nodes, members, slots)
    )


def first_node_of(init: InitState, machines: Iterable[HostwardMachine]) -> str:
    """Name the node that ran `kubeadm init`, if the hub provisioned the cluster and that machine still exists."""
    return next((machine.status.node for machine in machines if init.lock.is_held_by(machine)), "")


def _objection_by_unresolved_name(
    going: Collection[str], nodes: Collection[Node], endpoints: Mapping[str, Collection[str]], first_node: str
) -> Cause | None:
    """Keep the first control plane if the endpoint is a name that only its site can resolve.

    The name led to that node when the cluster was started, and may still lead nowhere else. A node that is down
    serves no endpoint, so it may go.
    """
    unresolved = next((name for name, addresses in endpoints.items() if not addresses), None)
    is_up = any(node.name == first_node and is_condition_true(node.status.conditions, "Ready") for node in nodes)
    if not (unresolved and is_up and first_node in going):
        return None
    cause = f"The cluster's API is reached at {unresolved}, which cannot be resolved from here."
    risk = f"It may lead only to {first_node}, which started the cluster. Check that it leads to another control plane."
    return Cause(MachineReason.HOLDS_ENDPOINT, f"{cause} {risk}")


def _objection_by_outdated_proxies(
    going: Collection[str], nodes: Collection[Node], machines: Collection[HostwardMachine]
) -> Cause | None:
    """Keep the control planes if a node that works knows no others, as when its agent has been offline."""
    staying = [node for node in nodes if node.name not in going and is_condition_true(node.status.conditions, "Ready")]
    servers = {node.internal_ipv4 for node in staying if node.is_control_plane}
    known = {machine.status.node: machine.status.api_proxy.servers for machine in machines}
    cut_off = sorted(node.name for node in staying if known.get(node.name) and servers.isdisjoint(known[node.name]))
    if not cut_off:
        return None
    cause = f"The API proxy of {first_few(cut_off, 5)} knows no control plane that would be left."
    return Cause(
        MachineReason.HOLDS_ENDPOINT, f"{cause} First bring the agent there online, so that it learns of them."
    )


def _objection_by_slots(
    going: Collection[str],
    gone: Collection[str],
    nodes: Collection[Node],
    members: Collection[Member],
    slots: Collection[Slot],
) -> Cause | None:
    """Judge the deletion again, with the nodes of other operations counted as down."""
    others = [slot for slot in slots_against_deletion(slots, nodes) if slot.node not in going]
    members = members or members_by_nodes(nodes)
    own = [member for member in members if member.node in going]
    # Taking an unhealthy member out never brings the quorum closer, and may be what the others wait for.
    if not others or (own and not any(member.healthy for member in own)):
        return None
    if _objection(going, {*gone, *(slot.node for slot in others)}, nodes, members, {}) is None:
        return None
    names, waits = ", ".join(sorted(going)), f"First {described(others)} must end."
    if all(map(is_deletion, others)):
        return Cause(OTHER_DELETION, f"Control planes leave etcd one at a time. {waits}")
    return Cause(
        MachineReason.QUORUM_AT_RISK, f"Without {names}, too few control planes would be up for etcd's quorum. {waits}"
    )


def _objection(
    going: Collection[str],
    gone: Collection[str],
    nodes: Collection[Node],
    members: Collection[Member],
    endpoints: Mapping[str, Collection[str]],
) -> Cause | None:
    """Judge the deletion by itself. The first rule that applies decides."""
    gone = {*gone, *(member.node for member in members if member.leaving and member.node not in going)}
    servers = [node for node in nodes if node.has_role("control-plane", "master") and node.name not in gone]
    leaving = [node for node in servers if node.name in going]
    staying = [node for node in servers if node.name not in going]
    voters = [member for member in members if member.votes]
    left = [member for member in voters if member.node not in going]
    names = ", ".join(sorted(going))
    if (leaving and not staying) or (voters and not left):
        return Cause(MachineReason.LAST_CONTROL_PLANE, f"Without {names} the cluster would have no control plane.")
    if leaving and not any(is_condition_true(node.status.conditions, "Ready") for node in staying):
        return Cause(
            MachineReason.LAST_CONTROL_PLANE, f"Without {names} the cluster would have no control plane that is Ready."
        )
    healthy = [member for member in left if member.healthy and member.node not in gone]
    if len(left) < len(voters) and len(healthy) <= len(left) // 2:
        unhealthy = ", ".join(member.node or "one that never started" for member in left if member not in healthy)
        counts = f"{len(healthy)} of {len(left)} members would be healthy"
        return Cause(
            MachineReason.QUORUM_AT_RISK,
            f"Without {names} etcd would lose its quorum: {counts}. First mend or delete: {unhealthy}.",
        )
    holders = {each.address: node.name for node in leaving for each in node.status.addresses}
    for name, addresses in endpoints.items():
        if name in holders or (addresses and all(each in holders for each in addresses)):
            holder = holders.get(name) or holders[min(addresses)]
            return Cause(
                MachineReason.HOLDS_ENDPOINT,
                f"The cluster's API is reached at {name}, which is {holder}'s own address.",
            )
    return None


def being_wiped(machines: Iterable[HostwardMachine]) -> set[str]:
    """Name the nodes whose deletion is past its drain, and that therefore count as gone."""
    going = (each for each in machines if each.deleting and each.status.phase is MachinePhase.DELETING)
    return {machine.status.node for machine in going if not machine.lets_go}
