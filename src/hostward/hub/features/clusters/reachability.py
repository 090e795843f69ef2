"""Keeps a watch open on each workload cluster, finds out whether it can be reached, and deletes its abandoned Nodes.

Secrets are read when needed and not watched, so the hub holds no copy of those that are none of its business.
An attempt can take as long as a time-out, so it holds up no status: the result is kept in `Workloads`.
"""

import functools
import time

from hostward.api.clusters import CLUSTER_CHANGED, CLUSTER_UID, HostwardCluster
from hostward.api.core import Node
from hostward.api.founding import is_unfounded, why_unreadable
from hostward.api.meta import Key
from hostward.api.names import is_moving, is_paused_on_request, pause_of
from hostward.api.saved_annotations import SAVED, marked_as_saved
from hostward.api.upgrade_marks import LOCK
from hostward.base.errors import HostwardError, InputError, describe
from hostward.hub.features.clusters.abandoned_nodes import is_abandoned
from hostward.hub.features.clusters.probe_limiter import (
    AT_ONCE,
    REACHED,
    REFUSED,
    UNREACHABLE,
    Lanes,
    is_being_made,
    lane_of,
)
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ownership import Owners
from hostward.hub.runtime.scope import Scope
from hostward.hub.tunnels.dialer import Tunnels
from hostward.hub.workloads.connect import KubeconfigMissing, connection_to, probe
from hostward.hub.workloads.identity import ClusterChanged
from hostward.hub.workloads.nodes import KUBECONFIG_MISSING, Reachability, Workloads, probe_inputs
from hostward.kube.controller import Controller

_WHILE_WELL = 60.0
_WHILE_TUNNELLED = 15.0
"""It is this check that finds a host which has gone silent."""
_WHILE_UNWELL = 5.0
_WHILE_STARTING = 1.0
_UNIDENTIFIED = (
    " Its login may not get the namespace kube-system, so the hub cannot tell if it is still the same cluster."
)


def reach_controller(
    context: Context, workloads: Workloads, owners: Owners, scope: Scope, tunnels: Tunnels
) -> Controller:
    clusters, hosts = context.caches.clusters, context.caches.hosts
    lanes = Lanes()

    def node_changed(cluster: Key, node: Node) -> None:
        if is_abandoned(node, hosts.get):
            controller.enqueue(cluster)

    def being_made(cluster: HostwardCluster) -> bool:
        return is_being_made(cluster, context.caches.machines_in(cluster.key), context.caches.host_held_by)

    def is_established(cluster: HostwardCluster) -> bool:
        """Whether to note which cluster it is. Until its first node is up for good, a retry may start it anew."""
        if not scope.covers(cluster) or is_paused_on_request(cluster) or is_moving(cluster):
            return False
        if cluster.owner_name:
            owner = owners.cluster(cluster.owner_name, cluster.namespace)
            return owner is not None and owner.status.initialization.control_plane_initialized
        return not (why_unreadable(cluster) or is_unfounded(cluster))

    async def attempt(cluster: HostwardCluster) -> Reachability:
        try:
            way = await connection_to(cluster, context.client, context.tunnel_for)
        except KubeconfigMissing as error:
            await workloads.drop(cluster.key)
            return Reachability(False, KUBECONFIG_MISSING, describe(error))
        try:
            workload = await workloads.open(cluster.key, way)
            version, uid = await probe(workload.client), await workload.client.cluster_uid()
        except ClusterChanged as changed:
            await workloads.drop(cluster.key)
            return Reachability(False, CLUSTER_CHANGED, f"{changed} {_ways_on(cluster)}", cluster_uid=changed.found)
        except HostwardError as error:
            if way.tunnel or why_unreadable(cluster) or is_unfounded(cluster):
                # Its connections may lead to a sick server, or to an earlier etcd.
                tunnels.prefer_other_hosts(cluster.key)
                await workloads.drop(cluster.key)
            return Reachability(False, REFUSED if isinstance(error, InputError) else UNREACHABLE, describe(error))
        if workload.nodes.error and not workload.nodes.synced:  # a new cluster: do not sit out the watch's back-off
            await workloads.drop(cluster.key)
            workload = await workloads.open(cluster.key, way)
        workload.client.on_changed = functools.partial(controller.enqueue, cluster.key)
        if uid and not cluster.expected_uid and is_established(cluster):
            notes = marked_as_saved(cluster.metadata.annotations) | {CLUSTER_UID: uid}
            await context.client.patch(cluster, {"metadata": {"annotations": notes}})
            workload.client.expected_uid = uid
        message = "The hub can reach its API server." + (_UNIDENTIFIED if uid is None else "")
        return Reachability(True, REACHED, message, version, uid)

    async def reconcile(key: Key) -> float | None:
        cluster = clusters.get(key.name, key.namespace)
        if cluster is None or not scope.covers_team(key.namespace):
            lanes.forget(key)
            await workloads.forget(key)
            return None
        lane = lane_of(cluster, workloads.reachability(cluster), being_made=being_made(cluster))
        if wait := lanes.wait(key, lane, time.monotonic()):
            return wait  # not slept here, where a crowd in one lane would hold every worker
        reach, before = await attempt(cluster), workloads.reachability(cluster)
        if reach.reason == CLUSTER_CHANGED and reach != before and scope.covers(cluster):
            context.events.warning(cluster, reach.reason, reach.message)
        workloads.record(cluster, reach)
        held_still = is_moving(cluster) or pause_of(cluster, owners.cluster(cluster.owner_name, cluster.namespace))
        if reach.ok and scope.covers(cluster) and not held_still and (workload := workloads.get(key)):
            for node in [node for node in workload.nodes.all() if is_abandoned(node, hosts.get)]:
                await workload.client.delete(node)
                context.events.normal(cluster, "NodeDeleted", f"Node {node.name} had outlived its machine.")
        if why_unreadable(cluster) or is_unfounded(cluster):
            return _WHILE_STARTING if being_made(cluster) else _WHILE_UNWELL
        return _WHILE_UNWELL if not reach.ok else _WHILE_TUNNELLED if cluster.spec.access == "tunnel" else _WHILE_WELL

    controller = Controller("reach", reconcile, workers=AT_ONCE)
    controller.watch(clusters, aspect=_what_bears_on_reach)
    workloads.subscribe(node_changed)
    return controller


def _what_bears_on_reach(cluster: HostwardCluster) -> object:
    return probe_inputs(cluster), cluster.expected_uid, cluster.metadata.annotations.keys() - {LOCK, SAVED}


def _ways_on(cluster: HostwardCluster) -> str:
    return (
        "The hub does nothing there. Restore its etcd from a snapshot, or mend the address, and the hub goes on by "
        f"itself. If it was rebuilt on purpose: {cluster.command('accept')}"
    )
