"""Takes and frees the slots in a cluster's ClusterLock.

A control plane's slot is won in three steps: read the lock live, look at the cluster's nodes and at etcd, and write on
the version that was read. Of two operations that ask at once, one write conflicts, and that operation decides again
with the other's slot in sight. The slot is written before anything is done to the node, and freed only afterwards.
"""

import logging
from collections.abc import Collection

from hostward.api.cluster_locks import ClusterLock, Slot
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.meta import Resource
from hostward.api.operations import Requester
from hostward.base.errors import describe
from hostward.hub.operations.quorum import Risk, risk_of_downtime, slots_in_force
from hostward.hub.operations.writer import save_lock
from hostward.hub.workloads.etcd import Etcd, Member
from hostward.kube.client import Client
from hostward.kube.errors import Conflict, Forbidden, KubeError

log = logging.getLogger(__name__)


async def read_lock(store: Client, cluster: HostwardCluster) -> ClusterLock:
    """Read a cluster's lock live. If it has none, give an empty one that the first write creates."""
    lock = await store.get(ClusterLock, cluster.name, cluster.namespace)
    if lock is None:
        return ClusterLock.empty(cluster)
    if any(owner.uid != cluster.metadata.uid for owner in lock.metadata.owner_references):
        # The garbage collector is about to delete an earlier cluster's lock, or `cluster` is itself the earlier one.
        raise Conflict(409, "Conflict", f"The lock of cluster {cluster.key} belongs to another cluster of that name.")
    return lock


async def put_slot(store: Client, lock: ClusterLock, slot: Slot) -> None:
    """Store a slot in place of any that its holder has for that node. Raises Conflict if the lock has changed."""
    if slot in lock.spec.slots:
        return
    others = (each for each in lock.spec.slots if (each.holder, each.node) != (slot.holder, slot.node))
    try:
        await save_lock(store, lock, lock.with_slots(*others, slot))
    except Forbidden as error:
        if not error.is_namespace_terminating:  # a team that is being deleted can have no lock, and must still end
            raise


async def free_slots(store: Client, lock: ClusterLock, holder: Resource) -> None:
    """Free all slots of one holder. Raises Conflict if the lock has changed."""
    requester = Requester.of(holder)
    await save_lock(store, lock, lock.with_slots(*(each for each in lock.spec.slots if each.holder != requester)))


async def assess(workload: Client, lock: ClusterLock, node: str, *, only_active: bool) -> Risk | None:
    """Ask the cluster whether `node` may go down now.

    The holder of a reserved slot passes `only_active`. Other reserved slots will ask again, and then see this one.
    """
    nodes = await control_planes(workload)
    others = [slot for slot in slots_in_force(lock.spec.slots, nodes) if slot.is_active or not only_active]
    members = await _members(workload, nodes, {slot.node for slot in others}) if len(nodes) > 1 else []
    return risk_of_downtime(node, others, nodes, members)


async def control_planes(workload: Client) -> list[Node]:
    """List the Nodes that run the API or etcd."""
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
