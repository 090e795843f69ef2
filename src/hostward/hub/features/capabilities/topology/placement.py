"""Finds the machine, host, pool and networks behind each node of a cluster."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.api.networks import Network
from hostward.api.pools import HostPool
from hostward.hub.features.capabilities.topology.inventory import Inventory
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Caches


@dataclass(frozen=True)
class Placement:
    """A machine, the host that it has claimed, and that host's pool and networks."""

    machine: HostwardMachine
    host: Host
    pool: HostPool | None = None
    networks: tuple[Network, ...] = ()


def placements_in(caches: Caches, cluster: Key) -> Iterator[Placement]:
    """Yield a cluster's placements.

    They come from the hosts' claims, since a team can write anything on its machines.
    """
    for host in caches.hosts_of_team(cluster.namespace):
        if (placement := placement_of(caches, host)) and placement.machine.cluster_name == cluster.name:
            yield placement


def placement_of(caches: Caches, host: Host) -> Placement | None:
    """Give a host's placement, or None if no machine has claimed it."""
    machine = caches.machine_named_by(host)
    pool = caches.pool_named_by(host)
    if not (machine and tenancy.has_claimed(machine, host)):
        return None
    networks = caches.networks_of_pool(pool.key) if pool else ()
    return Placement(machine, host, pool, tuple(each for each in networks if each.address_of(host)))


def by_node(inventory: Inventory, placements: Collection[Placement]) -> dict[str, Placement]:
    """Match placements with Nodes, by provider id or else by name.

    A Node with some other provider id is not the machine's, unless the machine adopted it: that Node keeps its own id.
    """
    nodes = inventory.of_kind("Node")
    node_by_provider_id = {node.provider_id: node.name for node in nodes if node.provider_id}
    with_provider_id = {node.name for node in nodes if node.provider_id}
    found = {}
    for placement in placements:
        name = node_by_provider_id.get(placement.machine.spec.provider_id or "")
        known = placement.machine.status.node
        if name or (known and (known not in with_provider_id or placement.machine.spec.adopt is not None)):
            found[name or known] = placement
    return found
