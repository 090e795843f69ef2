"""Registers the clusters' sets of API servers, the setting of the nodes' proxies, and the spreading of DNS pods."""

from hostward.api.api_servers import ApiServerSet
from hostward.api.hosts import Host
from hostward.api.init_locks import ClusterInitLock
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.hub.features.failover.controller import FailoverReconciler
from hostward.hub.features.failover.dns import DnsSpreader
from hostward.hub.features.failover.policy import POLICIES
from hostward.hub.features.failover.proxy_setting import ApiProxySource
from hostward.hub.manager import Manager
from hostward.hub.runtime.caches import cluster_of
from hostward.hub.runtime.reconcilers import Reconciler


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    manager.add_host_setting(ApiProxySource(manager.parts.replica))
    _add_server_sets(manager)
    _add_dns_spreading(manager)


def _add_dns_spreading(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    spreader = DnsSpreader(parts.leader, parts.workloads)
    reconciler = Reconciler(spreader.reconcile, forget=spreader.forget)
    controller = manager.add_reconciler("DNS pods", caches.clusters, reconciler, aspect=lambda each: each.metadata.uid)

    def cluster_of_control_plane(machine: HostwardMachine) -> list[Key]:
        return cluster_of(machine) if machine.is_control_plane else []

    controller.watch(caches.of(ApiServerSet))
    controller.watch(caches.machines, cluster_of_control_plane, aspect=lambda each: each.ready_reason)


def _add_server_sets(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    controller = manager.add_reconciler(
        "fail-over",
        caches.clusters,
        Reconciler(FailoverReconciler(parts.leader).reconcile),
        aspect=lambda each: (each.spec, each.metadata.uid, each.metadata.annotations),
    )

    controller.watch(caches.of(ClusterInitLock))
    controller.watch(caches.of(ApiServerSet))
    controller.watch(caches.machines, cluster_of, aspect=_machine_inputs)
    controller.watch(caches.hosts, caches.cluster_of_host, aspect=_host_inputs)


def _machine_inputs(machine: HostwardMachine) -> object:
    status = machine.status
    return (
        machine.spec,
        machine.metadata.annotations,
        machine.deleting,
        status.phase,
        status.node_address,
        status.control_plane,
    )


def _host_inputs(host: Host) -> object:
    return host.spec.machine, host.status.facts.nics, host.status.facts.link_address, host.status.link is None
