"""Registers the clusters that the hub makes, with their pod network and its policies."""

from hostward.api.api_servers import ApiServerSet
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.init_locks import ClusterInitLock
from hostward.api.machines import HOST_CLAIMED
from hostward.api.meta import Key, find_condition
from hostward.api.pod_ranges import NodePodRange, pod_range_name
from hostward.hub.features.clusters.abandoned_nodes import is_abandoned
from hostward.hub.features.clusters.lifecycle import ClusterLifecycle
from hostward.hub.features.clusters.pod_network import PodNetworkSource
from hostward.hub.features.clusters.pod_ranges import (
    ADOPTED_RANGES_BY_NODE,
    INSTALLING_MACHINES_BY_NODE,
    RANGES_BY_CLUSTER,
    PodRangeCollector,
    PodRangeRecorder,
)
from hostward.hub.features.clusters.policy import POLICIES
from hostward.hub.features.clusters.policy_controller import PolicyEnforcement
from hostward.hub.features.clusters.policy_setting import NetworkPolicySource
from hostward.hub.features.clusters.reachability import ClusterProber, reachability_inputs
from hostward.hub.features.clusters.status import CLUSTERS_BY_OWNER, OWNED_CLUSTERS_BY_TEAM, ClusterStatuses
from hostward.hub.manager import Manager
from hostward.hub.runtime.caches import cluster_of, metadata_only
from hostward.hub.runtime.reconcilers import Reconciler


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    manager.add_host_setting(NetworkPolicySource(parts.replica))  # first, so that no pod starts without its policies
    manager.add_host_setting(PodNetworkSource(parts.replica))
    manager.add_indexes(CLUSTERS_BY_OWNER, OWNED_CLUSTERS_BY_TEAM, RANGES_BY_CLUSTER, ADOPTED_RANGES_BY_NODE)
    manager.add_indexes(INSTALLING_MACHINES_BY_NODE)
    _add_prober(manager)
    _add_statuses(manager)
    _add_lifecycle(manager)
    _add_pod_ranges(manager)
    _add_policy_enforcement(manager)


def _add_prober(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    controller = ClusterProber(parts.leader, parts.workloads, parts.owners, parts.scope, parts.tunnels).controller

    def node_changed(cluster: Key, node: Node) -> None:
        if is_abandoned(node, caches.hosts.get):
            controller.enqueue(cluster)

    controller.watch(caches.clusters, aspect=reachability_inputs)
    controller.watch(caches.of(ClusterInitLock))
    controller.watch(caches.of(ApiServerSet))
    parts.workloads.subscribe(node_changed)
    manager.add_controller(controller)


def _add_statuses(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    statuses = ClusterStatuses(parts.leader, parts.workloads, parts.owners)
    reconciler = Reconciler(statuses.reconcile, while_paused=statuses.reconcile)
    controller = manager.add_reconciler("clusters", caches.clusters, reconciler)

    def host_changed(old: Host | None, new: Host | None) -> None:
        for cluster in statuses.clusters_affected_by(old, new):
            controller.enqueue(cluster)

    controller.watch(
        caches.capi_clusters,
        lambda owner: [each.key for each in caches.clusters.lookup(CLUSTERS_BY_OWNER, owner.key)],
        aspect=lambda owner: owner.spec,
    )
    controller.watch(
        caches.grants,
        lambda grant: [each.key for each in caches.clusters.lookup(OWNED_CLUSTERS_BY_TEAM, grant.spec.namespace)],
        aspect=metadata_only,
    )
    caches.hosts.subscribe(host_changed)
    parts.workloads.subscribe_to_reachability(controller.enqueue)


def _add_lifecycle(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    lifecycle = ClusterLifecycle(parts.leader, parts.workloads)
    controller = manager.add_reconciler(
        "cluster lifecycle",
        caches.clusters,
        Reconciler(lifecycle.reconcile, while_paused=lifecycle.reconcile_paused),
        aspect=lambda each: (each.spec, each.deleting, each.metadata.annotations),
        workers=8,
    )

    controller.watch(caches.of(ClusterInitLock))
    controller.watch(caches.of(ApiServerSet))
    controller.watch(
        caches.machines,
        cluster_of,
        aspect=lambda each: (each.spec, each.status.host, find_condition(each.status.conditions, HOST_CLAIMED)),
    )
    controller.watch(
        caches.hosts, caches.cluster_of_host, aspect=lambda host: (host.spec.machine, host.status.facts.nics)
    )
    parts.workloads.subscribe_to_reachability(controller.enqueue)


def _add_pod_ranges(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    ranges = caches.of(NodePodRange)

    def machines_on_default_network(cluster: HostwardCluster) -> list[Key]:
        return [each.key for each in caches.machines_in(cluster.key)] if cluster.has_default_network else []

    recorder = manager.add_reconciler(
        "pod ranges",
        caches.machines,
        Reconciler(PodRangeRecorder(parts.leader, parts.workloads).reconcile),
        aspect=lambda each: (each.spec.provider_id, each.status.node, each.metadata.annotations, each.metadata.labels),
    )
    recorder.watch(ranges, lambda each: [Key(each.namespace, each.spec.machine)])
    recorder.watch(caches.clusters, machines_on_default_network, aspect=lambda each: each.metadata.uid)

    unused = PodRangeCollector(parts.leader, parts.workloads)
    reconciler = Reconciler[NodePodRange](
        unused.reconcile,
        scoped_by=lambda each: caches.clusters.get(each.spec.cluster, each.namespace),
        forget=unused.forget,
    )
    collector = manager.add_reconciler("unused pod ranges", ranges, reconciler)
    collector.watch(caches.machines, lambda each: [Key(each.namespace, pod_range_name(each))], aspect=pod_range_name)

    def node_changed(key: Key, node: Node) -> None:
        cluster = caches.clusters.get(key.name, key.namespace)
        if cluster is None or not cluster.has_default_network:
            return
        for machine in caches.machines_of_node(node):
            recorder.enqueue(machine.key)
        for machine in caches.machines.lookup(INSTALLING_MACHINES_BY_NODE, (key, node.name)):
            recorder.enqueue(machine.key)
        for pod_range in ranges.lookup(ADOPTED_RANGES_BY_NODE, (key, node.name)):
            collector.enqueue(pod_range.key)

    parts.workloads.subscribe(node_changed)


def _add_policy_enforcement(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    enforcement = PolicyEnforcement(parts.leader, parts.workloads)
    controller = manager.add_reconciler(
        "network policies",
        caches.clusters,
        Reconciler(enforcement.reconcile, forget=enforcement.forget),
        aspect=lambda each: (each.spec, each.status.network_policy, each.metadata.annotations),
    )
    controller.watch(
        caches.machines,
        cluster_of,
        aspect=lambda each: (each.spec.provider_id, each.status.phase, each.status.enforcer),
    )
    controller.watch(caches.of(NodePodRange), lambda each: [Key(each.namespace, each.spec.cluster)])
    controller.watch(caches.of(ClusterInitLock))
    parts.workloads.subscribe_to_reachability(controller.enqueue)
