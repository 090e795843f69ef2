"""Probes each workload cluster, keeps a watch on its Nodes open, and deletes its abandoned Nodes.

A probe can last as long as a time-out. So its result goes to `Workloads`, and other controllers write statuses from
there. Secrets are read when needed and not watched, so that the hub keeps no copy of unrelated ones.
"""

import functools
import time

from hostward.api.cluster_reasons import ClusterEvent, ClusterReason
from hostward.api.clusters import CLUSTER_UID, HostwardCluster
from hostward.api.meta import Key
from hostward.api.names import is_moving, is_paused_on_request, pause_of
from hostward.api.saved_annotations import SAVED, marked_as_saved
from hostward.base.errors import HostwardError, InputError, describe
from hostward.hub.features.clusters.abandoned_nodes import is_abandoned
from hostward.hub.features.clusters.probe_limiter import (
    MAX_CONCURRENT_PROBES,
    ProbeLimiter,
    has_live_install,
    probe_class_of,
)
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ownership import Owners
from hostward.hub.runtime.scope import Scope
from hostward.hub.tunnels.dialer import Tunnels
from hostward.hub.workloads.connect import KubeconfigMissing, connection_to, probe
from hostward.hub.workloads.identity import ClusterChanged
from hostward.hub.workloads.nodes import Reachability, Workloads, probe_inputs
from hostward.kube.controller import Controller

_RECHECK_REACHABLE = 60.0
_RECHECK_WITH_ALTERNATIVES = 15.0
"""This is shorter because only a probe leaves a server, or a tunnel's host, that has gone silent."""
_RECHECK_UNREACHABLE = 5.0
_RECHECK_STARTING = 1.0
_UNIDENTIFIED = (
    " Its login may not get the namespace kube-system, so the hub cannot tell if it is still the same cluster."
)


class ClusterProber:
    """Probes each cluster of the hub's teams.

    It also probes clusters that are paused or lack this hub's watch filter, because machines in scope may be in them.
    It writes nothing to such a cluster.
    """

    def __init__(self, context: Context, workloads: Workloads, owners: Owners, scope: Scope, tunnels: Tunnels) -> None:
        self._context = context
        self._caches = context.caches
        self._workloads = workloads
        self._owners = owners
        self._scope = scope
        self._tunnels = tunnels
        self._limiter = ProbeLimiter()
        self.controller = Controller("reach", self._reconcile, workers=MAX_CONCURRENT_PROBES)

    async def _reconcile(self, key: Key) -> float | None:
        cluster = self._caches.clusters.get(key.name, key.namespace)
        if cluster is None or not self._scope.covers_team(key.namespace):
            self._limiter.forget(key)
            await self._workloads.forget(key)
            return None
        last = self._workloads.reachability(cluster)
        probe_class = probe_class_of(cluster, last, is_installing=self._is_installing(cluster))
        if seconds := self._limiter.wait(key, probe_class, time.monotonic()):
            return seconds  # sleeping here would let one class occupy every worker

        result = await self._probe(cluster)
        if result.reason is ClusterReason.CLUSTER_CHANGED and result != last and self._scope.covers(cluster):
            self._context.events.warning(cluster, result.reason, result.message)
        self._workloads.record(cluster, result)
        if result.ok:
            await self._delete_abandoned_nodes(cluster)

        if not self._caches.init_state_of(cluster).is_initialized:
            return _RECHECK_STARTING if self._is_installing(cluster) else _RECHECK_UNREACHABLE
        if not result.ok:
            return _RECHECK_UNREACHABLE
        workload = self._workloads.get(cluster.key)
        if workload and (workload.connection.tunnel or workload.connection.has_alternatives):
            return _RECHECK_WITH_ALTERNATIVES
        return _RECHECK_REACHABLE

    async def _probe(self, cluster: HostwardCluster) -> Reachability:
        context, workloads = self._context, self._workloads
        # Read before the probe, so that a UID is never recorded from an attempt at `kubeadm init` that was retried.
        is_established = self._is_established(cluster)
        earlier = workloads.get(cluster.key)
        in_use = earlier.client if earlier else None
        try:
            connection = await connection_to(cluster, context.client, context.tunnel_for, in_use)
        except KubeconfigMissing as error:
            await workloads.drop(cluster.key)
            return Reachability(False, ClusterReason.KUBECONFIG_MISSING, describe(error))
        except InputError as error:
            return Reachability(False, ClusterReason.KUBECONFIG_REFUSED, describe(error))
        try:
            workload = await workloads.open(cluster.key, connection)
            version = await probe(workload.client)
            uid = await workload.client.cluster_uid()
        except ClusterChanged as changed:
            await workloads.drop(cluster.key)
            message = f"{changed} {_advice_if_changed(cluster)}"
            return Reachability(False, ClusterReason.CLUSTER_CHANGED, message, cluster_uid=changed.found)
        except HostwardError as error:
            if connection.tunnel or not self._caches.init_state_of(cluster).is_initialized:
                # The open connections may lead to a broken API server, or to an earlier etcd.
                self._tunnels.prefer_other_hosts(cluster.key)
                await workloads.drop(cluster.key)
            reason = ClusterReason.KUBECONFIG_REFUSED if isinstance(error, InputError) else ClusterReason.UNREACHABLE
            return Reachability(False, reason, describe(error))

        if workload.nodes.error and not workload.nodes.synced:  # a new cluster: do not wait out the watch's back-off
            await workloads.drop(cluster.key)
            workload = await workloads.open(cluster.key, connection)
        workload.client.on_changed = functools.partial(self.controller.enqueue, cluster.key)
        if uid and not cluster.expected_uid and is_established:
            annotations = marked_as_saved(cluster.metadata.annotations) | {CLUSTER_UID: uid}
            await context.client.patch(cluster, {"metadata": {"annotations": annotations}})
            workload.client.expected_uid = uid
        message = "The hub can reach its API server." + (_UNIDENTIFIED if uid is None else "")
        return Reachability(True, ClusterReason.REACHABLE, message, version, uid)

    def _is_installing(self, cluster: HostwardCluster) -> bool:
        return has_live_install(cluster, self._caches.machines_in(cluster.key), self._caches.host_held_by)

    def _is_established(self, cluster: HostwardCluster) -> bool:
        """Tell whether to record the cluster's UID. Until its first node has joined, a retry may start it anew."""
        if not self._scope.covers(cluster) or is_paused_on_request(cluster) or is_moving(cluster):
            return False
        if cluster.owner_name:
            owner = self._owners.cluster(cluster.owner_name, cluster.namespace)
            return owner is not None and owner.status.initialization.control_plane_initialized
        return self._caches.init_state_of(cluster).is_initialized

    async def _delete_abandoned_nodes(self, cluster: HostwardCluster) -> None:
        owner = self._owners.cluster(cluster.owner_name, cluster.namespace)
        workload = self._workloads.get(cluster.key)
        if workload is None or not self._scope.covers(cluster) or is_moving(cluster) or pause_of(cluster, owner):
            return
        abandoned = [node for node in workload.nodes.all() if is_abandoned(node, self._caches.hosts.get)]
        for node in abandoned:
            await workload.client.delete(node)
            self._context.events.normal(
                cluster, ClusterEvent.NODE_DELETED, f"Node {node.name} had outlived its machine."
            )


def reachability_inputs(cluster: HostwardCluster) -> object:
    """Give the parts of a cluster whose change calls for a new probe."""
    return probe_inputs(cluster), cluster.expected_uid, cluster.metadata.annotations.keys() - {SAVED}


def _advice_if_changed(cluster: HostwardCluster) -> str:
    return (
        "The hub does nothing there. Restore its etcd from a snapshot, or mend the address, and the hub goes on by "
        f"itself. If it was rebuilt on purpose: {cluster.command('accept')}"
    )
