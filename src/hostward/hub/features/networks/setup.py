"""Registers networks: the broker and its routes, the two controllers, and the `dhcp` setting."""

from hostward.api.meta import Key
from hostward.api.network_bindings import NetworkBindingTable
from hostward.hub.features.networks import controller, leases, pool_sync
from hostward.hub.features.networks.broker import Broker
from hostward.hub.features.networks.definition_controller import DefinitionReconciler, dhcp_host_aspect
from hostward.hub.features.networks.dhcp import DhcpSource
from hostward.hub.features.networks.policy import POLICIES
from hostward.hub.features.networks.routes import broker_routes
from hostward.hub.manager import Manager
from hostward.hub.runtime.caches import metadata_only
from hostward.hub.runtime.reconcilers import Reconciler
from hostward.kube.controller import Controller


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    manager.add_indexes(*leases.INDEXES, *controller.INDEXES, *pool_sync.INDEXES)
    broker = Broker(parts.replica, parts.keys, parts.replicas.may_migrate)
    manager.add_routes(broker_routes(broker, parts.callers))
    manager.add_host_setting(DhcpSource(parts.replica, broker.leases))
    _add_network_controller(manager, broker)
    _add_definition_controller(manager, broker)


def _add_network_controller(manager: Manager, broker: Broker) -> None:
    """Add the controller whose key is one team on one network. Such a key can outlive its Network."""
    caches = manager.caches
    networks = controller.NetworkController(manager.parts.leader, broker, manager.parts.scope)
    loop = Controller("networks", networks.reconcile, workers=8, timeout=120, rest=0.1)
    loop.watch(caches.networks, lambda network: [controller.target_of(network).key], aspect=metadata_only)
    loop.watch(caches.hosts, networks.keys_for_host, aspect=controller.host_aspect)
    loop.watch(caches.hosts, networks.keys_for_dhcp_host, aspect=lambda host: host.status.facts.nics)
    loop.watch(caches.pools, lambda pool: networks.keys_for_pool(pool.key), aspect=lambda pool: pool.key)
    loop.watch(caches.brokers, lambda remote: networks.keys_for_broker(remote.name))
    loop.watch(caches.definitions, lambda each: networks.keys_for_definition(each.name), aspect=metadata_only)
    loop.watch(
        caches.of(NetworkBindingTable), lambda each: networks.keys_for_definition(each.name), aspect=_but_for_spent
    )
    loop.watch(caches.leases, lambda lease: networks.keys_for_definition(lease.spec.definition))
    manager.add_controller(loop)


def _add_definition_controller(manager: Manager, broker: Broker) -> None:
    caches = manager.caches
    definitions = DefinitionReconciler(manager.parts.leader, broker)
    loop = manager.add_reconciler(
        "network definitions", caches.definitions, Reconciler(definitions.reconcile), rest=0.2
    )
    loop.watch(caches.definitions, definitions.competing_with, aspect=lambda definition: definition.spec)
    loop.watch(caches.of(NetworkBindingTable))
    loop.watch(caches.leases, lambda lease: [Key("", lease.spec.definition)])
    loop.watch(caches.hosts, definitions.served_by, aspect=dhcp_host_aspect)


def _but_for_spent(table: NetworkBindingTable) -> object:
    """Leave the spent challenges out. A refused request spends one too, and must not start the next request at once."""
    return table.spec.bindings.pools, table.spec.bindings.relay
