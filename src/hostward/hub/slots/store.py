"""Reads and writes a cluster's slots.

A slot is won in three steps: read the cluster live, look at its nodes and at etcd, and write on the version that was
read. Of two operations that ask at once, one write conflicts, and that operation decides again with the other's slot in
sight. The slot is written before anything is done to the node, and freed only afterwards.
"""

import logging
from collections.abc import Collection, Iterable

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.meta import Resource
from hostward.api.slots import Slot, SlotHolder
from hostward.base.errors import describe
from hostward.hub.slots.decide import Risk, risk_of_downtime, slots_in_force
from hostward.hub.workloads.etcd import Etcd, Member
from hostward.kube.client import Client
from hostward.kube.errors import Conflict, KubeError

log = logging.getLogger(__name__)


def slot_of(operation: Resource, cluster: HostwardCluster) -> Slot | None:
    holder = SlotHolder.of(operation)
    return next((slot for slot in cluster.status.slots if slot.holder == holder), None)


async def read_live(store: Client, cluster: HostwardCluster) -> HostwardCluster:
    live = await store.get(HostwardCluster, cluster.name, cluster.namespace)
    if live is None:
        raise Conflict(409, "Conflict", f"Cluster {cluster.key} has been deleted since it was read.")
    return live


async def put_slot(store: Client, cluster: HostwardCluster, slot: Slot) -> None:
    """Give the holder this slot, in place of any that it has. Raises Conflict if the cluster has changed."""
    if slot not in cluster.status.slots:
        await write_slots(
            store, cluster, [*(each for each in cluster.status.slots if each.holder != slot.holder), slot]
        )


async def free_slot(store: Client, cluster: HostwardCluster, operation: Resource) -> None:
    if slot := slot_of(operation, cluster):
        await write_slots(store, cluster, [each for each in cluster.status.slots if each != slot])


async def write_slots(store: Client, cluster: HostwardCluster, slots: Iterable[Slot]) -> None:
    await store.patch(cluster, {"status": {"slots": list(slots) or None}}, status=True)


async def assess(workload: Client, cluster: HostwardCluster, node: str, *, only_active: bool) -> Risk | None:
    """Ask the cluster whether `node` may go down now.

    The holder of a reserved slot passes `only_active`. Other reserved slots will ask again, and then see its own.
    """
    nodes = await control_planes(workload)
    others = [slot for slot in slots_in_force(cluster.status.slots, nodes) if slot.is_active or not only_active]
    members = await _members(workload, nodes, {slot.node for slot in others}) if len(nodes) > 1 else []
    return risk_of_downtime(node, others, nodes, members)


async def control_planes(workload: Client) -> list[Node]:
    found: dict[str, Node] = {}
    for role in ("control-plane", "master", "etcd"):
        found |= {node.name: node for node in await workload.list(Node, labels=f"node-role.kubernetes.io/{role}")}
    return list(found.values())


async def _members(workload: Client, nodes: Collection[Node], busy: Collection[str]) -> list[Member]:
    """If no member answers, the Nodes have to do. The API server has just answered, so etcd has its quorum."""
    try:
        return await Etcd(workload, nodes, busy).members()
    except KubeError as error:
        log.info("etcd at %s cannot be asked, so its Nodes are judged: %s", workload.access.server, describe(error))
        return []
