"""NodePodRange: the pod addresses of one node on the default pod network.

The workload cluster assigns the range. The hub keeps a copy so that every replica can tell each host the routes to the
others, also while the cluster cannot be reached.

A range does not follow `clusterctl move`. That leaves the hub's own clusters behind, and would delete their ranges.
"""

import hashlib
from typing import Annotated

from msgspec import Meta

from hostward.api.machines import HostwardMachine
from hostward.api.meta import Model
from hostward.api.names import CLAIM
from hostward.api.schema import Column, OwnResource, Writer, own_kind

LEGACY_POD_RANGE = "hostward.dev/pod-range"
"""Annotation on a machine: its range as 0.1.0 stored it, `CIDR via IP`. The hub copies it, and then removes it."""


class NodePodRangeSpec(Model):
    """Which addresses belong to the node's pods, and where traffic for them is sent."""

    cluster: str
    """The HostwardCluster."""
    machine: str
    """The HostwardMachine."""
    cidr: Annotated[str, Meta(max_length=18)]
    """The Node's `spec.podCIDR`."""
    node_address: Annotated[str, Meta(max_length=15)]
    """The Node's internal IPv4 address."""
    node: str = ""
    """The Node."""
    adopted: bool = False
    """Whether the machine adopted the node. Such a node can outlive its machine, and then keeps its range."""


class NodePodRange(OwnResource):
    """The pod addresses of one node on the default pod network. Only the hub writes these."""

    KIND = own_kind("NodePodRange", namespaced=True)
    WRITER = Writer.HUB
    COLUMNS = (
        Column("Cluster", ".spec.cluster"),
        Column("Node", ".spec.node"),
        Column("CIDR", ".spec.cidr"),
        Column("Address", ".spec.nodeAddress"),
    )
    spec: NodePodRangeSpec


def pod_range_name(machine: HostwardMachine) -> str:
    """Name a machine's NodePodRange. The name covers the claim, so a later machine of the same name has another."""
    claim = f"{machine.name}/{machine.metadata.annotations.get(CLAIM, '')}"
    return f"{machine.name[:200].rstrip('.-')}-{hashlib.sha256(claim.encode()).hexdigest()[:8]}"


def new_pod_range(machine: HostwardMachine, node: str, cidr: str, node_address: str) -> NodePodRangeSpec:
    """Describe the range of a machine's node. Values are cut to the schema's limits, since a team may have set them."""
    return NodePodRangeSpec(
        cluster=machine.cluster_name,
        machine=machine.name,
        node=node,
        cidr=cidr[:18],
        node_address=node_address[:15],
        adopted=machine.spec.adopt is not None,
    )


def pod_range_of(machine: HostwardMachine, stored: NodePodRange | None) -> NodePodRangeSpec | None:
    """Give a machine's range. Its annotation counts only until it has a NodePodRange, so an old manifest is ignored."""
    if stored:
        return stored.spec
    cidr, separator, address = machine.metadata.annotations.get(LEGACY_POD_RANGE, "").partition(" via ")
    return new_pod_range(machine, machine.status.node, cidr, address) if separator else None
