"""Keeps a watch open on each workload cluster, finds out whether it can be reached, and deletes its abandoned Nodes.

Secrets are read when needed and not watched, so the hub holds no copy of those that are none of its business.
An attempt can take as long as a time-out, so it holds up no status: the result is kept in `Workloads`.
"""

import time

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.founding import is_unfounded, why_unreadable
from hostward.api.meta import Key
from hostward.api.names import is_moving, pause_of
from hostward.api.upgrade_marks import LOCK
from hostward.base.errors import HostwardError, InputError, describe
from hostward.hub.caches import Context
from hostward.hub.features.machines.reach_lanes import (
    AT_ONCE,
    REACHED,
    REFUSED,
    UNREACHABLE,
    Lanes,
    is_being_made,
    lane_of,
)
from hostward.hub.features.machines.stale_nodes import is_abandoned
from hostward.hub.owners import Owners
from hostward.hub.scope import Scope
from hostward.hub.tunnels.dialling import Tunnels
from hostward.hub.workloads.connect import KubeconfigMissing, probe, way_to
from hostward.hub.workloads.nodes import KUBECONFIG_MISSING, Reach, Workloads, question
from hostward.kube.controller import Controller

_WHILE_WELL = 60.0
_WHILE_TUNNELLED = 15.0
"""It is this check that finds a host which has gone silent."""
_WHILE_UNWELL = 5.0
_WHILE_STARTING = 1.0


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

    async def attempt(cluster: HostwardCluster) -> Reach:
        try:
            way = await way_to(cluster, context.client, context.tunnel_for)
        except KubeconfigMissing as error:
            await workloads.drop(cluster.key)
            return Reach(False, KUBECONFIG_MISSING, describe(error))
        try:
            workload = await workloads.open(cluster.key, way)
            version = await probe(workload.client)
        except HostwardError as error:
            if way.tunnel or why_unreadable(cluster) or is_unfounded(cluster):
                # Its connections may lead to a sick server, or to an earlier etcd.
                tunnels.move_on(cluster.key)
                await workloads.drop(cluster.key)
            return Reach(False, REFUSED if isinstance(error, InputError) else UNREACHABLE, describe(error))
        if workload.nodes.error and not workload.nodes.synced:  # a new cluster: do not sit out the watch's back-off
            await workloads.drop(cluster.key)
            await workloads.open(cluster.key, way)
        return Reach(True, REACHED, "The hub can reach its API server.", version)

    async def reconcile(key: Key) -> float | None:
        cluster = clusters.get(key.name, key.namespace)
        if cluster is None or not scope.covers_team(key.namespace):
            lanes.forget(key)
            await workloads.forget(key)
            return None
        lane = lane_of(cluster, workloads.reach(cluster), being_made=being_made(cluster))
        if wait := lanes.wait(key, lane, time.monotonic()):
            return wait  # not slept here, where a crowd in one lane would hold every worker
        reach = await attempt(cluster)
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
    controller.watch(clusters, aspect=lambda cluster: (question(cluster), cluster.metadata.annotations.keys() - {LOCK}))
    workloads.subscribe(node_changed)
    return controller
