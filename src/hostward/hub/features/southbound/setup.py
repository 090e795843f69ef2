"""Registers the port for Intel's cluster agents, and the heartbeats of their hosts."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, Metric

from hostward.hub.features.southbound.policy import POLICIES
from hostward.hub.features.southbound.server import SouthboundOptions, SouthboundServer
from hostward.hub.gateway.heartbeats import GRACE, Heartbeats
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    options = manager.provided(SouthboundOptions)
    # These run with no southbound port too, or a hub that once had one would leave its hosts online for ever.
    heartbeats = Heartbeats(parts.replica, parts.replicas, options.grace if options else GRACE)
    manager.call_when_synced(heartbeats.open)
    manager.add_controller(heartbeats.controller, on_every_replica=True)
    if options is None:
        manager.add_metrics(lambda: _call_counts(None))
        return
    server = SouthboundServer(parts.replica, manager.tasks, heartbeats, options)
    manager.add_listener(lambda: server.listening(parts.bind_address))
    manager.add_metrics(lambda: _call_counts(server))


def _call_counts(server: SouthboundServer | None) -> Iterator[Metric]:
    calls = CounterMetricFamily("hostward_southbound_calls", "Southbound calls.", labels=["method", "code"])
    if server:
        for labels, count in server.calls.items():
            calls.add_metric(labels, count)
    yield calls
