"""Whether a cluster outlives the loss of some of its nodes. `machine delete` and the controller ask the same."""

from collections.abc import Collection, Iterable, Mapping

from hostward.api.core import Node
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import holds
from hostward.hub.status import Why
from hostward.hub.workloads.etcd import Member


def objection(
    going: Collection[str],
    gone: Collection[str],
    nodes: Collection[Node],
    members: Collection[Member],
    endpoints: Mapping[str, Collection[str]],
) -> Why | None:
    """`gone` are the nodes that are being wiped already. The first row that fits decides."""
    gone = {*gone, *(member.node for member in members if member.leaving and member.node not in going)}
    servers = [node for node in nodes if node.has_role("control-plane", "master") and node.name not in gone]
    leaving, staying = [n for n in servers if n.name in going], [n for n in servers if n.name not in going]
    voters = [member for member in members if member.votes]
    left = [member for member in voters if member.node not in going]
    names = ", ".join(sorted(going))
    if (leaving and not staying) or (voters and not left):
        return Why("LastControlPlane", f"Without {names} the cluster would have no control plane.")
    if leaving and not any(holds(node.status.conditions, "Ready") for node in staying):
        return Why("LastControlPlane", f"Without {names} the cluster would have no control plane that is Ready.")
    well = [member for member in left if member.healthy and member.node not in gone]
    if len(left) < len(voters) and len(well) <= len(left) // 2:
        ill = ", ".join(member.node or "one that never started" for member in left if member not in well)
        counts = f"{len(well)} of {len(left)} members would be healthy"
        return Why(
            "QuorumAtRisk", f"Without {names} etcd would lose its quorum: {counts}. First mend or delete: {ill}."
        )
    holders = {each.address: node.name for node in leaving for each in node.status.addresses}
    for name, addresses in endpoints.items():
        if name in holders or (addresses and all(each in holders for each in addresses)):
            holder = holders.get(name) or holders[min(addresses)]
            return Why("HoldsEndpoint", f"The cluster's API is reached at {name}, which is {holder}'s own address.")
    return None


def being_wiped(machines: Iterable[HostwardMachine]) -> set[str]:
    going = (each for each in machines if each.deleting and each.status.phase is MachinePhase.DELETING)
    return {machine.status.node for machine in going if not machine.lets_go}
