"""Which host each node of a cluster is on."""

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
class Place:
    machine: HostwardMachine
    host: Host
    pool: HostPool | None = None
    networks: tuple[Network, ...] = ()


def places_of(caches: Caches, cluster: Key) -> Iterator[Place]:
    """It goes from the hosts' claims, since a team can write anything on its Nodes and machines."""
    for host in caches.hosts_of_team(cluster.namespace):
        if (place := place_of(caches, host)) and place.machine.cluster_name == cluster.name:
            yield place


def place_of(caches: Caches, host: Host) -> Place | None:
    machine, pool = caches.machine_named_by(host), caches.pool_named_by(host)
    if not (machine and tenancy.has_claimed(machine, host)):
        return None
    networks = caches.networks_of_pool(pool.key) if pool else ()
    return Place(machine, host, pool, tuple(each for each in networks if each.address_of(host)))


def by_node(inventory: Inventory, places: Collection[Place]) -> dict[str, Place]:
    """A Node that has another's provider id is not the machine's, whatever its name. An adopted one keeps its own."""
    nodes = inventory.of_kind("Node")
    named = {node.provider_id: node.name for node in nodes if node.provider_id}
    others = {node.name for node in nodes if node.provider_id}
    found = {}
    for place in places:
        name = named.get(place.machine.spec.provider_id or "")
        known = place.machine.status.node
        if name or (known and (known not in others or place.machine.spec.adopt is not None)):
            found[name or known] = place
    return found
