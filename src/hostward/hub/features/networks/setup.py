"""Registers networks: the broker and its routes, the controllers, and the `dhcp` setting."""

from hostward.hub.features.networks.broker import Broker
from hostward.hub.features.networks.controller import Networks
from hostward.hub.features.networks.definitions import Definitions
from hostward.hub.features.networks.dhcp import DhcpSource
from hostward.hub.features.networks.policy import POLICIES
from hostward.hub.features.networks.routes import broker_routes
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    broker = Broker(parts.replica, parts.keys)
    manager.add_routes(broker_routes(broker, parts.callers))
    manager.add_host_setting(DhcpSource(parts.replica, broker.leases))
    manager.add_controller(Networks(parts.leader, broker, parts.scope).controller)
    manager.add_controller(Definitions(parts.leader, broker).controller)
