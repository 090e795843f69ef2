"""The caches that every replica keeps, and the look-ups that more than one feature makes in them."""

import itertools
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec.structs import replace

from hostward.api import crds
from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.api_servers import ApiServer, ApiServerSet, servers_of
from hostward.api.capabilities import ClusterCapability
from hostward.api.checks import ClusterCheck
from hostward.api.cluster_api import Cluster, Machine
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.host_access import rosters_of
from hostward.api.hosts import Host
from hostward.api.init_locks import ClusterInitLock, InitState, init_state_of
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
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser, HostUserID
from hostward.hub.runtime import tenancy
from hostward.kube.cache import Index
from hostward.kube.client import Client
from hostward.kube.events import Recorder
from hostward.kube.informer import Informer

T = TypeVar("T", bound=Resource)


class Caches:
    """An informer for each kind. The kinds that many features read also have an attribute of their own."""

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

        for index in _INDEXES:
            self.of(index.kind).register_index(index)

    def of(self, kind: type[T]) -> Informer[T]:
        """Give the cache of any kind. A new kind has one with no line here."""
        return self._by_kind[kind]

    def host_with_key(self, public_key: str) -> Host | None:
        """Find the Host that has a public key. Should two have it, a revoked one wins, and then the older."""
        found = self.hosts.lookup(_HOSTS_BY_KEY, public_key)
        return min(found, key=lambda h: (not h.spec.revoked, h.metadata.creation_timestamp, h.name), default=None)

    def hosts_of_machine(self, machine: HostwardMachine) -> list[Key]:
        return [host.key for host in self.hosts.lookup(_HOSTS_BY_MACHINE, machine.key)]

    def machines_of_node(self, node: Node) -> list[HostwardMachine]:
        """Find the machines with one of a Node's provider ids, in any cluster. The caller checks whose they are."""
        return [machine for id_ in node.ids for machine in self.machines.lookup(_MACHINES_BY_PROVIDER_ID, id_)]

    def machines_in(self, cluster: Key) -> Collection[HostwardMachine]:
        return self.machines.lookup(_MACHINES_BY_CLUSTER, cluster)

    def init_state_of(self, cluster: HostwardCluster) -> InitState:
        """Give how far a cluster is with `kubeadm init`."""
        return init_state_of(cluster, self.of(ClusterInitLock).get(cluster.name, cluster.namespace))

    def api_servers_of(self, cluster: HostwardCluster) -> tuple[ApiServer, ...]:
        """Give the API servers of a cluster whose nodes use the API proxy. Any other cluster has none."""
        return servers_of(cluster, self.of(ApiServerSet).get(cluster.name, cluster.namespace))

    def cluster_of_host(self, host: Host) -> list[Key]:
        """Give the cluster of the machine that a host's claim names, if there is one."""
        machine = self.machine_named_by(host)
        return cluster_of(machine) if machine else []

    def wake_hosts_of(self, machines: Iterable[HostwardMachine], wake: Callable[[str], None]) -> None:
        """Call `wake` with the name of each machine's host, so that its settings are worked out again."""
        for machine in machines:
            for host in self.hosts_of_machine(machine):
                wake(host.name)

    def host_held_by(self, machine: HostwardMachine) -> Host | None:
        """Find the host whose own spec says that this machine has claimed it."""
        held = self.hosts.lookup(_HOSTS_BY_MACHINE, machine.key)
        return next((host for host in held if tenancy.has_claimed(machine, host)), None)

    def hosts_of_team(self, namespace: str) -> Collection[Host]:
        return self.hosts.lookup(_HOSTS_BY_TEAM, namespace)

    def hosts_of_pool(self, pool: Key) -> Collection[Host]:
        """Find the hosts that name a pool. An idle one may belong to an earlier pool of that name."""
        return self.hosts.lookup(_HOSTS_BY_POOL, pool)

    def pool_named_by(self, host: Host) -> HostPool | None:
        holder = host.spec.pool
        return self.pools.get(holder.name, holder.namespace) if holder else None

    def networks_of_pool(self, pool: Key) -> Collection[Network]:
        return self.networks.lookup(_NETWORKS_BY_POOL, pool)

    def served_by(self, host: str) -> Collection[NetworkDefinition]:
        """Find the networks whose DHCP host is the named host."""
        return self.definitions.lookup(_DEFINITIONS_BY_DHCP_HOST, host)

    def hosts_matching(self, selector: Selector, team: str = "") -> list[Host]:
        """Find the hosts that match a selector, among one team's hosts or among all.

        Only the hosts that have the rarest of the wanted labels are looked at.
        """
        wanted = {key: {value} for key, value in selector.match_labels.items()}
        wanted |= {each.key: set(each.values) for each in selector.match_expressions if each.operator == "In"}
        choices = [[self.hosts.lookup(HOSTS_BY_LABEL, f"{key}={value}") for value in wanted[key]] for key in wanted]
        choices.append([self.hosts_of_team(team) if team else self.hosts.all()])
        smallest = min(choices, key=lambda groups: sum(map(len, groups)))
        candidates: Iterable[Host] = itertools.chain.from_iterable(smallest)
        if team:
            candidates = (host for host in candidates if host.spec.pool and host.spec.pool.namespace == team)
        return [host for host in candidates if selector.matches(host.labels)]

    def hosts_with_roster(self, name: str) -> Collection[Host]:
        return self.hosts.lookup(_HOSTS_BY_ROSTER, name)

    def grants_of_team(self, namespace: str) -> Collection[HostGrant]:
        return self.grants.lookup(GRANTS_BY_TEAM, namespace)

    def tasks_of_host(self, name: str) -> Collection[HostTask]:
        return self.tasks.lookup(_TASKS_BY_HOST, name)

    def upgrade_task_on(self, host: Host) -> HostTask | None:
        """Find the task by which an upgrade is changing the host's node now."""
        tasks = self.tasks_of_host(host.name)
        return next((task for task in tasks if task.is_upgrading_node and tenancy.is_task_of_machine(task, host)), None)

    def capabilities_of(self, cluster: Key) -> Collection[ClusterCapability]:
        return self.capabilities.lookup(_CAPABILITIES_BY_CLUSTER, cluster)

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


def metadata_only(resource: Resource) -> object:
    """Give the part of an object to watch, for a controller to which its status means nothing."""
    return replace(resource.metadata, resource_version="")


def but_for_saved_annotations(cluster: HostwardCluster) -> object:
    """An aspect that leaves out the status's copy of the annotations, so that saving it wakes no machine."""
    return replace(cluster.metadata, resource_version=""), cluster.spec, replace(cluster.status, saved_annotations={})


def host_of(task: HostTask) -> list[Key]:
    return [Key("", task.spec.host)]


HOSTS_BY_LABEL = Index(Host, lambda host: map("=".join, host.labels.items()))
GRANTS_BY_TEAM = Index(HostGrant, lambda grant: [] if grant.metadata.unreadable else [grant.spec.namespace])
_HOSTS_BY_KEY = Index(Host, lambda host: [host.spec.public_key])
_HOSTS_BY_MACHINE = Index(Host, machine_of)
_HOSTS_BY_TEAM = Index(Host, lambda host: [host.spec.pool.namespace] if host.spec.pool else [])
_HOSTS_BY_POOL = Index(Host, pool_of)
_HOSTS_BY_ROSTER = Index(Host, lambda host: rosters_of(host.status.access))
_MACHINES_BY_PROVIDER_ID = Index(HostwardMachine, lambda each: [each.spec.provider_id] if each.spec.provider_id else [])
_MACHINES_BY_CLUSTER = Index(HostwardMachine, cluster_of)
_NETWORKS_BY_POOL = Index(Network, pools_on)
_DEFINITIONS_BY_DHCP_HOST = Index(NetworkDefinition, lambda each: [each.spec.dhcp.host] if each.spec.dhcp else [])
_CAPABILITIES_BY_CLUSTER = Index(ClusterCapability, lambda capability: [capability.cluster_key])
_TASKS_BY_HOST = Index(HostTask, lambda task: [task.spec.host])
_INDEXES: tuple[Index[Any, Any], ...] = (
    *(_HOSTS_BY_KEY, _HOSTS_BY_MACHINE, _HOSTS_BY_TEAM, _HOSTS_BY_POOL, HOSTS_BY_LABEL, _HOSTS_BY_ROSTER),
    *(_MACHINES_BY_PROVIDER_ID, _MACHINES_BY_CLUSTER, GRANTS_BY_TEAM, _NETWORKS_BY_POOL),
    *(_DEFINITIONS_BY_DHCP_HOST, _CAPABILITIES_BY_CLUSTER, _TASKS_BY_HOST),
)


@dataclass(frozen=True)
class Context:
    """The store's client and caches, as a feature is given them."""

    client: Client
    caches: Caches
    events: Recorder
    tunnel_for: Callable[[Key], str]
    """The URL of the proxy that leads to a cluster's API through its hosts."""
