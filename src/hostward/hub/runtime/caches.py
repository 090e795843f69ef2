"""The caches that every replica keeps, and the look-ups that more than one feature makes in them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec.structs import replace

from hostward.api import crds
from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.capabilities import ClusterCapability
from hostward.api.checks import ClusterCheck
from hostward.api.cluster_api import Cluster, Machine
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.host_access import rosters_of
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key, Resource
from hostward.api.network_definitions import AddressLease, NetworkDefinition
from hostward.api.networks import Network, NetworkBroker
from hostward.api.pools import HostGrant, HostPool
from hostward.api.releases import KubernetesRelease
from hostward.api.rosters import AccessRoster
from hostward.api.selectors import Selector
from hostward.api.tasks import HostTask
from hostward.api.templates import HostwardMachineTemplate
from hostward.api.tokens import JoinToken
from hostward.api.upgrade_marks import LOCK
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser, HostUserID
from hostward.hub.runtime import tenancy
from hostward.kube.client import Client
from hostward.kube.events import Recorder
from hostward.kube.informer import Informer

T = TypeVar("T", bound=Resource)


class Caches:
    def __init__(self, client: Client) -> None:
        self.tokens = Informer(client, JoinToken)
        self.hosts = Informer(client, Host)
        self.grants = Informer(client, HostGrant)
        self.releases = Informer(client, KubernetesRelease)
        self.pools = Informer(client, HostPool)
        self.clusters = Informer(client, HostwardCluster)
        self.machines = Informer(client, HostwardMachine)
        self.machine_templates = Informer(client, HostwardMachineTemplate)
        self.maintenances = Informer(client, NodeMaintenance)
        self.upgrades = Informer(client, ClusterUpgrade)
        self.checks = Informer(client, ClusterCheck)
        self.tasks = Informer(client, HostTask)
        self.users = Informer(client, HostUser)
        self.user_ids = Informer(client, HostUserID)
        self.rosters = Informer(client, AccessRoster)
        self.networks = Informer(client, Network)
        self.definitions = Informer(client, NetworkDefinition)
        self.brokers = Informer(client, NetworkBroker)
        self.leases = Informer(client, AddressLease)
        self.capabilities = Informer(client, ClusterCapability)
        self.agent_upgrades = Informer(client, AgentUpgrade)
        self.agent_moves = Informer(client, AgentMove)
        self.capi_clusters = Informer(client, Cluster, optional=True)
        self.capi_machines = Informer(client, Machine, optional=True)
        self.informers: list[Informer[Any]] = list(vars(self).values())
        self._by_kind = {informer.cls: informer for informer in self.informers}
        named = set(self._by_kind)
        for kind in crds.KINDS:
            if kind.CACHED and kind not in named:
                self._by_kind[kind] = Informer(client, kind)
                self.informers.append(self._by_kind[kind])

        self.hosts.add_index("key", lambda host: [host.spec.public_key])
        self.hosts.add_index("machine", lambda host: [str(key) for key in machine_of(host)])
        self.hosts.add_index("team", lambda host: [host.spec.pool.namespace] if host.spec.pool else [])
        self.hosts.add_index("pool", lambda host: map(str, pool_of(host)))
        self.hosts.add_index("label", lambda host: map("=".join, host.labels.items()))
        self.hosts.add_index("roster", lambda host: rosters_of(host.status.access))
        self.machines.add_index("provider id", lambda machine: filter(None, [machine.spec.provider_id]))
        self.machines.add_index("cluster", lambda machine: map(str, cluster_of(machine)))
        self.grants.add_index("team", lambda grant: [] if grant.metadata.unreadable else [grant.spec.namespace])
        self.networks.add_index("pool", lambda network: map(str, pools_on(network)))
        self.definitions.add_index("dhcp host", lambda each: [each.spec.dhcp.host] if each.spec.dhcp else [])
        self.capabilities.add_index("cluster", lambda each: [str(each.cluster_key)])
        self.tasks.add_index("host", lambda task: [task.spec.host])

    def of(self, kind: type[T]) -> Informer[T]:
        """Give the cache of any kind. A new kind has one with no line here."""
        return self._by_kind[kind]

    def host_with_key(self, public_key: str) -> Host | None:
        """Should two Hosts have one key, a revoked one wins, and then the older."""
        found = self.hosts.by_index("key", public_key)
        return min(found, key=lambda h: (not h.spec.revoked, h.metadata.creation_timestamp, h.name), default=None)

    def hosts_of_machine(self, machine: HostwardMachine) -> list[Key]:
        return [host.key for host in self.hosts.by_index("machine", str(machine.key))]

    def machines_of_node(self, node: Node) -> list[HostwardMachine]:
        """In any cluster: the caller must check whose they are."""
        return [machine for id_ in node.ids for machine in self.machines.by_index("provider id", id_)]

    def machines_in(self, cluster: Key) -> Collection[HostwardMachine]:
        return self.machines.by_index("cluster", str(cluster))

    def host_held_by(self, machine: HostwardMachine) -> Host | None:
        held = self.hosts.by_index("machine", str(machine.key))
        return next((host for host in held if tenancy.has_claimed(machine, host)), None)

    def hosts_of_team(self, namespace: str) -> Collection[Host]:
        return self.hosts.by_index("team", namespace)

    def hosts_of_pool(self, pool: Key) -> Collection[Host]:
        """By name alone: an idle one may be of an earlier pool of that name."""
        return self.hosts.by_index("pool", str(pool))

    def pool_named_by(self, host: Host) -> HostPool | None:
        holder = host.spec.pool
        return self.pools.get(holder.name, holder.namespace) if holder else None

    def networks_of_pool(self, pool: Key) -> Collection[Network]:
        return self.networks.by_index("pool", str(pool))

    def served_by(self, host: str) -> Collection[NetworkDefinition]:
        """The networks whose DHCP host it is."""
        return self.definitions.by_index("dhcp host", host)

    def hosts_matching(self, selector: Selector, team: str = "") -> list[Host]:
        """Among a team's hosts, or all. Only those that have the rarest of the wanted labels are looked at."""
        wanted: list[tuple[str, tuple[str, ...]]] = [(key, (value,)) for key, value in selector.match_labels.items()]
        wanted += [(each.key, each.values) for each in selector.match_expressions if each.operator == "In"]
        choices = [[self.hosts.by_index("label", f"{key}={value}") for value in {*values}] for key, values in wanted]
        choices.append([self.hosts_of_team(team) if team else self.hosts.all()])
        fewest = min(choices, key=lambda buckets: sum(map(len, buckets)))
        held = (h for bucket in fewest for h in bucket if not team or (h.spec.pool and h.spec.pool.namespace == team))
        return [host for host in held if selector.matches(host.labels)]

    def hosts_with_roster(self, name: str) -> Collection[Host]:
        return self.hosts.by_index("roster", name)

    def grants_of_team(self, namespace: str) -> Collection[HostGrant]:
        return self.grants.by_index("team", namespace)

    def tasks_of_host(self, name: str) -> Collection[HostTask]:
        return self.tasks.by_index("host", name)

    def upgrade_task_on(self, host: Host) -> HostTask | None:
        """The task by which an upgrade is changing the host's node now."""
        tasks = self.tasks_of_host(host.name)
        return next((task for task in tasks if task.is_upgrading_node and tenancy.may_deliver(task, host)), None)

    def capabilities_of(self, cluster: Key) -> Collection[ClusterCapability]:
        return self.capabilities.by_index("cluster", str(cluster))

    def machine_named_by(self, host: Host) -> HostwardMachine | None:
        holder = host.spec.machine
        return self.machines.get(holder.name, holder.namespace) if holder else None


def machine_of(host: Host) -> list[Key]:
    return [host.spec.machine.key] if host.spec.machine else []


def cluster_of(machine: HostwardMachine) -> list[Key]:
    return [Key(machine.namespace, machine.cluster_name)]


def pool_of(host: Host) -> list[Key]:
    return [host.spec.pool.key] if host.spec.pool else []


def pools_on(network: Network) -> list[Key]:
    return [] if network.deleting else [Key(network.namespace, each.pool_name) for each in network.spec.pools]


def but_for_status(resource: Resource) -> object:
    """An aspect, for a kind whose status changes often and tells the watcher nothing."""
    return replace(resource.metadata, resource_version="")


def but_for_upgrades(cluster: HostwardCluster) -> object:
    """An aspect. The lock changes twice for each node that is upgraded, and that must not wake every machine."""
    notes = {name: value for name, value in cluster.metadata.annotations.items() if name != LOCK}
    metadata = replace(cluster.metadata, annotations=notes, resource_version="")
    return metadata, cluster.spec, replace(cluster.status, saved_annotations={}, slots=())


def host_of(task: HostTask) -> list[Key]:
    return [Key("", task.spec.host)]


@dataclass(frozen=True)
class Context:
    """What a feature is given. The client of a controller writes only while its replica leads."""

    client: Client
    caches: Caches
    events: Recorder
    tunnel_for: Callable[[Key], str]
    """The URL of the proxy that leads to a cluster's API through its hosts."""
