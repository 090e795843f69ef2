"""Chooses where a check's pods go, and which other pods each one talks to.

The nodes form a ring in the order of their names, and each talks to its two neighbours. So a check's cost grows with
the number of nodes, not with the number of pairs, and a node that is cut off still stands out: it reaches neither.
"""

import bisect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hostward.api.core import Node
from hostward.api.meta import is_condition_true
from hostward.hub.features.checks.objects import Place

MOST_BACKENDS = 3
"""Every node's kube-proxy hears of every backend of the check's Service, so there are few."""


@dataclass(frozen=True)
class Plan:
    """Which nodes a run tests, and where its pods go."""

    tested: tuple[str, ...]
    """The nodes that get results."""
    peers: Mapping[str, tuple[Place, ...]]
    """For each of those that can run a pod, the pods that it talks to."""
    backends: frozenset[Place]
    """The pods behind the check's Service."""

    @property
    def places(self) -> set[Place]:
        return {*map(Place, self.peers), *(peer for peers in self.peers.values() for peer in peers)}


def has_kubelet(node: Node) -> bool:
    """Tell whether a Node reports a kubelet's port and a runtime. A Node that was made by hand has neither."""
    return bool(node.status.daemon_endpoints.kubelet_endpoint.port and node.status.node_info.container_runtime_version)


def is_linux(node: Node) -> bool:
    return node.status.node_info.operating_system in ("", "linux")


def can_run_pod(node: Node | None) -> bool:
    return (
        node is not None and has_kubelet(node) and is_linux(node) and is_condition_true(node.status.conditions, "Ready")
    )


def make_plan(wanted: Sequence[str], nodes: Collection[Node], leaving: Collection[str] = ()) -> Plan:
    """Plan for the wanted nodes, or for all if none is named. The machines of those `leaving` are being deleted."""
    tested = tuple(sorted(set(wanted) or {node.name for node in nodes}))
    usable = {node.name: node for node in nodes if can_run_pod(node) and node.name not in leaving}
    everyone = sorted(usable)
    in_service = [name for name in everyone if not usable[name].spec.unschedulable]  # the others may reboot any moment
    peers = {}
    for name in filter(usable.__contains__, tested):
        neighbours = _neighbours(name, in_service) or _neighbours(name, everyone)
        peers[name] = tuple(map(Place, neighbours)) or (Place(name, second=True),)
    # Not every pod network lets a pod reach itself through a Service, so pods that send nothing are preferred.
    talked_to = sorted({peer for each in peers.values() for peer in each})
    passive = [peer for peer in talked_to if peer.second or peer.node not in peers]
    return Plan(tested, peers, frozenset((passive or talked_to)[:MOST_BACKENDS]))


def _neighbours(name: str, ring: Sequence[str]) -> list[str]:
    if not ring:
        return []
    before = ring[bisect.bisect_left(ring, name) - 1]
    after = ring[bisect.bisect_right(ring, name) % len(ring)]
    return sorted({before, after} - {name})
