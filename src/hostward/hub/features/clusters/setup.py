"""Registers the clusters that the hub makes, with their pod network and its policies."""

from hostward.hub.features.clusters.lifecycle import ClusterLifecycle
from hostward.hub.features.clusters.pod_network import PodNetworkSource
from hostward.hub.features.clusters.policy import POLICIES
from hostward.hub.features.clusters.policy_controller import PolicyEnforcement
from hostward.hub.features.clusters.policy_setting import NetworkPolicySource
from hostward.hub.features.clusters.reachability import reach_controller
from hostward.hub.features.clusters.status import ClusterStatuses
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    manager.add_host_setting(NetworkPolicySource(parts.replica))  # first, so that no pod starts without its policies
    manager.add_host_setting(PodNetworkSource(parts.replica))
    manager.add_controller(ClusterLifecycle(parts.leader, parts.workloads, parts.scope).controller)
    manager.add_controller(PolicyEnforcement(parts.leader, parts.workloads, parts.scope).controller)
    leader, workloads, owners, scope = parts.leader, parts.workloads, parts.owners, parts.scope
    manager.add_controller(reach_controller(leader, workloads, owners, scope, parts.tunnels))
    manager.add_controller(ClusterStatuses(leader, workloads, owners, scope).controller)
