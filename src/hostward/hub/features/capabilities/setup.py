"""Registers capabilities: their settings, the data that they collect, and their routes."""

from prometheus_client.core import CounterMetricFamily

from hostward.hub.features.capabilities.controller import CapabilityReconciler
from hostward.hub.features.capabilities.data_store import CapabilityDataStore
from hostward.hub.features.capabilities.decide import why_agent_unavailable
from hostward.hub.features.capabilities.policy import POLICIES
from hostward.hub.features.capabilities.routes import CapabilityService, capability_routes
from hostward.hub.features.capabilities.settings import CapabilitySource
from hostward.hub.features.capabilities.topology.queries import Topologies
from hostward.hub.manager import Manager
from hostward.hub.runtime.reconcilers import Reconciler


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    for capability in parts.capabilities:
        manager.add_cluster_setting(CapabilitySource(parts.replica, capability))

    capabilities = CapabilityReconciler(parts.leader, parts.capabilities)
    reconciler = Reconciler(capabilities.reconcile, scoped_by=lambda _: None)
    controller = manager.add_reconciler("capabilities", manager.caches.capabilities, reconciler)
    controller.watch(manager.caches.capabilities, lambda capability: capabilities.keys_in(capability.cluster_key))
    controller.watch(
        manager.caches.clusters,
        lambda cluster: capabilities.keys_in(cluster.key),
        aspect=lambda cluster: why_agent_unavailable(cluster.key, cluster),
    )

    data = manager.cluster_data = CapabilityDataStore(parts.replica, parts.capabilities, parts.replica_name)
    manager.add_controller(data.controller, on_every_replica=True)
    manager.add_metrics(
        lambda: [CounterMetricFamily("hostward_capability_bytes", "Data from cluster agents.", data.received)]
    )

    topologies = Topologies(manager.caches, data)
    manager.provide(topologies)
    service = CapabilityService(parts.replica, parts.capabilities, topologies, parts.replica_name)
    manager.add_routes(capability_routes(service, parts.callers))
