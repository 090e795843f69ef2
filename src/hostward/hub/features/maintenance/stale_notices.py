"""Removes from a Node the notice and the cordon of a maintenance that was deleted without removing them.

If a restore has lost the maintenance, someone may still be working on the node. The notice then stays, under a hold.
"""

from msgspec.structs import replace

from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.holds import Hold, HoldReason, hold_of, message_of, new_hold
from hostward.api.maintenance_reasons import MaintenanceEvent
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key, is_condition_true
from hostward.api.names import id_of, is_paused
from hostward.hub.features.maintenance import notices
from hostward.hub.manager import HubParts
from hostward.hub.runtime.holds import read_hold, save_hold
from hostward.hub.runtime.status import condition, save_status
from hostward.kube.client import Client
from hostward.wire.notice import PREFIX, Notice, read_notices

_HELD = "Held"


class StaleNoticeReconciler:
    """Reconciles the notices on one Node. A key has the cluster's namespace, and the name `CLUSTER/NODE`.

    A key with no node stands for the cluster itself, whose status shows its hold.
    """

    def __init__(self, parts: HubParts) -> None:
        self._client, self._caches, self._events = parts.leader.client, parts.leader.caches, parts.leader.events
        self._workloads, self._scope, self._hub = parts.workloads, parts.scope, parts.hub_id

    def keys_of_cluster(self, cluster: HostwardCluster) -> list[Key]:
        """Give the cluster's own key, and one for each of its Nodes that has a notice or Hostward's cordon."""
        keys = [key_of(cluster.key, "")]
        if workload := self._workloads.get(cluster.key):
            keys += [key_of(cluster.key, node.name) for node in workload.nodes.all() if is_marked(node)]
        return keys

    async def reconcile(self, key: Key) -> None:
        cluster_name, _, node_name = key.name.partition("/")
        cluster = self._caches.clusters.get(cluster_name, key.namespace)
        if cluster is None or not self._scope.covers(cluster) or is_paused(cluster):
            return
        if not node_name:
            await self._show_hold(cluster)
            return
        workload = self._workloads.get(cluster.key)
        node = workload.nodes.get(node_name) if workload else None
        if workload and node:
            await self._withdraw_stale_notices(cluster, workload.client, node)

    async def _withdraw_stale_notices(self, cluster: HostwardCluster, workload: Client, node: Node) -> None:
        for annotation, notice in read_notices(node.metadata.annotations).items():
            if notice is None or notice.hub != self._hub:
                continue
            maintenance = Key(cluster.namespace, notice.maintenance.partition("/")[2])
            if annotation != notices.annotation_of(maintenance) or await self._exists(maintenance, notice):
                continue
            hold = await read_hold(self._client, cluster)
            if hold and _is_from_before_restore(notice, hold, cluster):
                await self._hold_cluster(cluster, hold, node.name)
            else:
                node = await workload.patch(node, notices.changes_for(node, maintenance, None))
                message = f"Node {node.name} had outlived maintenance {maintenance}."
                self._events.normal(cluster, MaintenanceEvent.NOTICE_WITHDRAWN, message)
        if changes := notices.changes_for(node, Key("", ""), None):  # Hostward's cordon, which no notice needs
            await workload.patch(node, changes)

    async def _exists(self, maintenance: Key, notice: Notice) -> bool:
        found = self._caches.maintenances.get(maintenance.name, maintenance.namespace)
        if found is None or id_of(found) != notice.id:  # the cache may be behind
            found = await self._client.get(NodeMaintenance, maintenance.name, maintenance.namespace)
        return found is not None and id_of(found) == notice.id

    async def _hold_cluster(self, cluster: HostwardCluster, hold: Hold, node: str) -> None:
        if hold.reason:
            return
        cause = f"Node {node} was taken out of service after the backup, and stays so, as does any other."
        found = replace(new_hold(HoldReason.DRAINED_SINCE, cause, "To put them back"), restored_at=hold.restored_at)
        await save_hold(self._client, cluster, found)
        self._events.warning(cluster, found.reason, message_of(cluster, found))

    async def _show_hold(self, cluster: HostwardCluster) -> None:
        hold = hold_of(cluster)
        if hold and hold.reason:
            await save_status(self._client, cluster, [condition(_HELD, True, hold.reason, hold.message)])
        elif is_condition_true(cluster.status.conditions, _HELD):
            await save_status(self._client, cluster, [condition(_HELD, False, ClusterReason.RESUMED)])


def key_of(cluster: Key, node: str) -> Key:
    """Give the reconciler's key for a Node."""
    return Key(cluster.namespace, f"{cluster.name}/{node}")


def is_marked(node: Node) -> bool:
    """Whether a Node has a notice, or Hostward's cordon."""
    return any(name.startswith(PREFIX) or name == notices.OUR_CORDON for name in node.metadata.annotations)


def _is_from_before_restore(notice: Notice, hold: Hold, cluster: HostwardCluster) -> bool:
    """If the hold's details are lost, the time at which this store got the cluster stands in for the restore's."""
    restored_at = hold.restored_at or cluster.metadata.creation_timestamp
    return restored_at is not None and notice.since <= restored_at
