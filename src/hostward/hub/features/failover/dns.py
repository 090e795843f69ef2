"""Moves one CoreDNS pod away if all of them are on one node of a cluster that is meant to outlive any host.

kubeadm starts both while the first control plane is the only node, and Kubernetes never spreads pods later. The loss of
that host would take the cluster's DNS away for five minutes.
"""

from collections.abc import Collection

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.meta import Key, is_condition_true
from hostward.hub.runtime.caches import Context
from hostward.hub.workloads.nodes import Workloads
from hostward.hub.workloads.pods import Pod, evict
from hostward.kube.errors import KubeError

_CONTROL_PLANES_TO_OUTLIVE_ONE = 3
_RECHECK_SECONDS = 600.0
_RECHECK_WHILE_UNSETTLED = 30.0


def pod_to_move(pods: Collection[Pod], nodes: Collection[Node]) -> Pod | None:
    """Choose one of the DNS pods, if they are all Ready on one node and another node can take it."""
    in_use = {pod.spec.node_name for pod in pods}
    if len(pods) < 2 or len(in_use) > 1 or not all(pod.ready for pod in pods):
        return None
    others = (node for node in nodes if node.name not in in_use and not node.spec.unschedulable)
    if not any(is_condition_true(node.status.conditions, "Ready") for node in others):
        return None
    return max(pods, key=lambda pod: pod.name)


class DnsSpreader:
    """Evicts the pod, and leaves its new place to kubeadm's anti-affinity rule."""

    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._caches = context.caches
        self._workloads = workloads
        self._last_tried: dict[Key, set[str]] = {}
        """The pods at each cluster's last eviction. While one of them runs, the scheduler's choice stands."""

    def forget(self, cluster: Key) -> None:
        self._last_tried.pop(cluster, None)

    async def reconcile(self, cluster: HostwardCluster) -> float | None:
        servers = self._caches.api_servers_of(cluster)
        if (
            cluster.deleting
            or sum(each.joined and not each.leaving for each in servers) < _CONTROL_PLANES_TO_OUTLIVE_ONE
        ):
            return None
        workload, reachability = self._workloads.get(cluster.key), self._workloads.reachability(cluster)
        if not (workload and workload.nodes.synced and reachability and reachability.ok):
            return _RECHECK_WHILE_UNSETTLED
        try:
            pods = await workload.client.list(Pod, "kube-system", labels="k8s-app=kube-dns")
            uids = {each.metadata.uid for each in pods}
            pod = pod_to_move(pods, workload.nodes.all())
            if pod and uids.isdisjoint(self._last_tried.get(cluster.key, ())):
                await evict(workload.client, pod)
                self._last_tried[cluster.key] = uids
        except KubeError:  # such as a disruption budget's refusal
            return _RECHECK_WHILE_UNSETTLED
        return _RECHECK_SECONDS if all(each.ready for each in pods) else _RECHECK_WHILE_UNSETTLED
