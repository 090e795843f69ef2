"""Removes from a Node the notice and the cordon of a maintenance that was deleted without removing them.

If a restore has lost the maintenance, someone may still be working on the node. The notice then stays, under a hold.
"""

from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.holds import Hold, HoldReason, hold_of, message_of, new_hold
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key, is_condition_true
from hostward.api.names import id_of, is_paused
from hostward.hub.features.maintenance import notices
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.holds import read_hold, save_hold
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import condition, save_status
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.controller import Controller
from hostward.wire.notice import PREFIX, read_notices

_HELD = "Held"


def stale_notice_controller(context: Context, workloads: Workloads, scope: Scope, hub: str) -> Controller:
    """Make the controller. Each key has a cluster's namespace, and the name `CLUSTER/NODE`."""
    caches = context.caches

    def node_changed(cluster: Key, node: Node) -> None:
        if _is_marked(node):
            controller.enqueue(Key(cluster.namespace, f"{cluster.name}/{node.name}"))

    def nodes_of(cluster: HostwardCluster) -> list[Key]:
        """Give a key for each Node with a notice, and one with no node that stands for the cluster."""
        workload = workloads.get(cluster.key)
        nodes = workload.nodes.all() if workload else ()
        marked = (node.name for node in nodes if _is_marked(node))
        return [Key(cluster.namespace, f"{cluster.name}/{name}") for name in ("", *marked)]

    async def hold_for(cluster: HostwardCluster, hold: Hold, node: str) -> None:
        if not hold.reason:
            cause = f"Node {node} was taken out of service after the backup, and stays so, as does any other."
            found = replace(new_hold(HoldReason.DRAINED_SINCE, cause, "To put them back"), restored_at=hold.restored_at)
            await save_hold(context.client, cluster, found)
            context.events.warning(cluster, found.reason, message_of(cluster, found))

    async def show_hold(cluster: HostwardCluster) -> None:
        if (hold := hold_of(cluster)) and hold.reason:
            await save_status(context.client, cluster, [condition(_HELD, True, hold.reason, hold.message)])
        elif is_condition_true(cluster.status.conditions, _HELD):
            await save_status(context.client, cluster, [condition(_HELD, False, "Resumed")])

    async def reconcile(key: Key) -> None:
        cluster_name, _, node_name = key.name.partition("/")
        cluster = caches.clusters.get(cluster_name, key.namespace)
        if cluster and not node_name and scope.covers(cluster) and not is_paused(cluster):
            return await show_hold(cluster)
        workload = workloads.get(cluster.key) if cluster and scope.covers(cluster) and not is_paused(cluster) else None
        if not (cluster and workload and (node := workload.nodes.get(node_name))):
            return None
        for name, notice in read_notices(node.metadata.annotations).items():
            owner = Key(key.namespace, notice.maintenance.partition("/")[2] if notice else "")
            if not (notice and notice.hub == hub and name == notices.annotation_of(owner)):
                continue
            found = caches.maintenances.get(owner.name, owner.namespace)
            if found is None or id_of(found) != notice.id:  # the cache may be behind
                found = await context.client.get(NodeMaintenance, owner.name, owner.namespace)
            if found and id_of(found) == notice.id:
                continue
            hold = await read_hold(context.client, cluster)
            # If the hold's details are lost, the time at which this store got the cluster stands in for the restore's.
            restored_at = (hold.restored_at or cluster.metadata.creation_timestamp) if hold else None
            if hold and restored_at and notice.since <= restored_at:
                await hold_for(cluster, hold, node_name)
            else:
                node = await workload.client.patch(node, notices.changes_for(node, owner, None))
                context.events.normal(cluster, "NoticeWithdrawn", f"Node {node_name} had outlived maintenance {owner}.")
        if changes := notices.changes_for(node, Key("", ""), None):  # our mark, with no notice that needs the cordon
            await workload.client.patch(node, changes)
        return None

    controller = Controller("notices", reconcile)
    controller.watch(
        caches.maintenances,
        lambda m: [Key(m.namespace, f"{m.spec.cluster}/{m.spec.node}")],
        aspect=lambda m: m.metadata.uid,
    )
    controller.watch(caches.clusters, nodes_of, aspect=hold_of)
    workloads.subscribe(node_changed)
    return controller


def _is_marked(node: Node) -> bool:
    return any(name.startswith(PREFIX) or name == notices.OUR_CORDON for name in node.metadata.annotations)
