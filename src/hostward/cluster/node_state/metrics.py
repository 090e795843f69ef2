"""Renders the node-state server's /metrics. No label holds a node's name or anything that a client sent."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hostward.cluster.node_state.state import NodeState, State

_PREFIX = "hostward_node_state_"


@dataclass(frozen=True, eq=False)
class MetricsSnapshot(Collector):
    """The server's figures at one scrape."""

    states: Iterable[NodeState]
    answers: Mapping[int, int]
    waiting: int
    malformed_notices: int
    ready: bool
    stale: bool

    def render(self) -> bytes:
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)
        return generate_latest(registry)

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(f"{_PREFIX}ready", "Whether the Nodes have been listed.", self.ready)
        yield GaugeMetricFamily(f"{_PREFIX}stale", "Whether answers may be out of date.", self.stale)
        yield GaugeMetricFamily(f"{_PREFIX}waiting_clients", "Requests that wait for a change of state.", self.waiting)
        yield GaugeMetricFamily(f"{_PREFIX}malformed_notices", "Notices that cannot be read.", self.malformed_notices)
        nodes = GaugeMetricFamily(f"{_PREFIX}nodes", "Nodes by state.", labels=["state"])
        counts = Counter(each.state for each in self.states)
        for state in State:
            nodes.add_metric([state], counts[state])
        going = GaugeMetricFamily(f"{_PREFIX}shutting_down", "Nodes that are going, by who says so.", labels=["source"])
        for source, count in Counter(each.source for each in self.states if each.shutting_down).items():
            going.add_metric([source], count)
        requests = CounterMetricFamily(f"{_PREFIX}requests", "Questions about nodes, by status.", labels=["code"])
        for code, count in self.answers.items():
            requests.add_metric([str(code)], count)
        yield from (nodes, going, requests)
