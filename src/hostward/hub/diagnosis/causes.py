"""From a resource to the one that holds it up. In each function the first row that fits decides."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key, Resource
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.network_policy import PolicyReason
from hostward.api.networks import Network
from hostward.api.pools import HostPool
from hostward.api.reasons import Severity
from hostward.api.tasks import HostTask, clean_up_key
from hostward.api.upgrade_marks import lock_of
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser
from hostward.hub.diagnosis.fleet import Fleet
from hostward.hub.diagnosis.health import health_of, is_unhealthy
from hostward.hub.features.maintenance.reboots import reboot_name

T = TypeVar("T", bound=Resource)

_OF_THE_CLUSTER = ("ClusterNotReady", "KubeconfigMissing", "ClusterPaused")
_OF_THE_HOST = ("HostOffline", "HostPaused", "HostQuarantined", "Cleaning", "WaitingForAgent")
_OF_THE_POOL = ("NoMatch", "NoFreeHost", "QuotaReached", "NoGrant", "PoolDisabled", "PoolPaused", "WaitingForCleanUp")
_OF_THE_NODE = ("NodeNotReady", "NodeMissing")
_OF_THE_DRAIN = ("Draining", "DrainFailed")
_OF_A_FAILURE = ("FailureBudget", "ControlPlaneFailed", "NodesOutOfService", "NodesFailed")
_OF_THE_NODES = ("WaitingForNodes", "NodesUnavailable", "ControlPlaneUnhealthy", "CanaryUnhealthy")


def chain_from(resource: Resource, fleet: Fleet) -> list[Resource]:
    """It, what holds it up, what holds that up, and so on. The last is the real reason."""
    chain = [resource]
    while (cause := _cause_of(chain[-1], fleet)) and all(_id(cause) != _id(each) for each in chain):
        chain.append(cause)
    return chain


def task_behind(resource: Resource, fleet: Fleet) -> Key | None:
    """The task whose output says most about how it stands."""
    reason = health_of(resource).reason
    if isinstance(resource, Host) and reason in ("CleanUpFailed", "Cleaning"):
        return clean_up_key(resource)
    if isinstance(resource, HostwardMachine) and reason.startswith("Install") and resource.status.task:
        return Key(resource.namespace, resource.status.task)
    if isinstance(resource, NodeMaintenance) and reason in ("Rebooting", "RebootFailed"):
        return Key(resource.namespace, reboot_name(resource))
    if isinstance(resource, ClusterUpgrade) and reason in _OF_A_FAILURE:
        failed = (node.task for node in resource.status.nodes if node.failed and node.task)
        return Key(resource.namespace, task) if (task := next(failed, "")) else None
    return None


def _cause_of(resource: Resource, fleet: Fleet) -> Resource | None:
    if (id_ := _id(resource)) not in fleet.causes:
        fleet.causes[id_] = _find_cause(resource, fleet)
    return fleet.causes[id_]


def _find_cause(resource: Resource, fleet: Fleet) -> Resource | None:
    standing = health_of(resource)
    if standing.level in (Severity.UNDER_WAY, Severity.HEALTHY) and (graver := _in_need_above(resource, fleet)):
        return graver
    if standing.reason == "Paused" or (
        standing.level is Severity.HEALTHY and type(resource) not in (Host, HostwardMachine)
    ):
        return None
    key, find = task_behind(resource, fleet), _FINDERS.get(type(resource))
    task = _if_unwell(fleet.get(HostTask, key.name, key.namespace)) if key else None
    return task or (find(resource, standing.reason, fleet) if find else None)


def _in_need_above(resource: Resource, fleet: Fleet) -> Resource | None:
    """A host's machine, or a machine's maintenance, that needs a person is not hidden by what is only under way."""
    if isinstance(resource, Host) and (machine := fleet.machine_on(resource)):
        return machine if health_of(machine).level is Severity.NEEDS_YOU or _in_need_above(machine, fleet) else None
    maintenance = fleet.maintenance_of(resource) if isinstance(resource, HostwardMachine) else None
    return maintenance if maintenance and health_of(maintenance).level is Severity.NEEDS_YOU else None


def _of_host(host: Host, reason: str, fleet: Fleet) -> Resource | None:
    standing, machine = health_of(host), fleet.machine_on(host)
    if machine is None or (standing.level.rank < Severity.UNDER_WAY.rank and reason != "InstallFailed"):
        return None
    waits_for_it = health_of(machine).reason in _OF_THE_HOST
    return machine if (is_unhealthy(machine) and not waits_for_it) or fleet.maintenance_of(machine) else None


def _of_machine(machine: HostwardMachine, reason: str, fleet: Fleet) -> Resource | None:
    host, team = fleet.host_of(machine), machine.namespace
    is_away = host is not None and health_of(host).level is Severity.OFFLINE
    if reason in _OF_THE_CLUSTER or reason == "WaitingForControlPlane":
        return _if_unwell(fleet.get(HostwardCluster, machine.cluster_name, team))
    if reason in _OF_THE_HOST:
        return _if_unwell(host)
    if reason == "NetworkNotBound":
        return _network_of(Key(team, machine.spec.pool), fleet)
    if reason in _OF_THE_POOL:
        return _if_unwell(fleet.get(HostPool, machine.spec.pool, team))
    if reason in (*_OF_THE_NODE, *_OF_THE_DRAIN, "NodeReady") and (maintenance := fleet.maintenance_of(machine)):
        return maintenance
    return host if is_away and reason in _OF_THE_NODE else None


def _of_cluster(cluster: HostwardCluster, reason: str, fleet: Fleet) -> Resource | None:
    """Every machine of a cluster that is out of reach says so, which tells nothing."""
    if reason in tuple(PolicyReason):
        return None
    machines = fleet.ailing_machines(cluster.key)
    if reason == "Deleting":
        return _gravest(machines)
    planes = [each for each in machines if each.is_control_plane]
    own = [each for each in planes if health_of(each).reason not in (*_OF_THE_CLUSTER, "WaitingForControlPlane")]
    away = (host for host in map(fleet.host_of, planes) if host and health_of(host).level is Severity.OFFLINE)
    return None if reason in ("KubeconfigMissing", "Protected", "ClusterChanged") else next(away, None) or _gravest(own)


def _of_pool(pool: HostPool, reason: str, fleet: Fleet) -> Resource | None:
    if reason == "NetworkNotBound":
        return _network_of(pool.key, fleet)
    if reason != "WaitingForCleanUp":
        return None
    returning = (host for host in fleet.unwell(Host) if host.spec.dirty and not host.spec.pool)
    return _gravest(host for host in returning if pool.spec.selector.matches(host.labels))


def _of_network(network: Network, reason: str, fleet: Fleet) -> Resource | None:
    if network.spec.broker or reason not in ("Exhausted", "BrokerRefused", "Overlap", "Deleting"):
        return None
    return _if_unwell(fleet.get(NetworkDefinition, network.spec.definition))


def _of_definition(definition: NetworkDefinition, reason: str, fleet: Fleet) -> Resource | None:
    dhcp = definition.spec.dhcp
    return _if_unwell(fleet.get(Host, dhcp.host)) if dhcp and reason.startswith("DhcpHost") else None


def _of_maintenance(maintenance: NodeMaintenance, reason: str, fleet: Fleet) -> Resource | None:
    if reason in _OF_THE_CLUSTER:
        return _if_unwell(fleet.get(HostwardCluster, maintenance.spec.cluster, maintenance.namespace))
    if reason in ("HostOffline", "HostPaused", "Rebooting"):
        return _if_unwell(fleet.host_of(fleet.machine_under(maintenance)))
    return None


def _of_upgrade(upgrade: ClusterUpgrade, reason: str, fleet: Fleet) -> Resource | None:
    team, cluster = upgrade.namespace, fleet.get(HostwardCluster, upgrade.spec.cluster, upgrade.namespace)
    if reason in _OF_THE_CLUSTER:
        return _if_unwell(cluster)
    if reason == "Queued":
        lock = lock_of(cluster) if cluster else None
        return fleet.get(ClusterUpgrade, lock.upgrade, team) if lock else None
    if reason in _OF_THE_NODES:
        ailing = fleet.ailing_machines(Key(team, upgrade.spec.cluster))
        away = (host for host in map(fleet.host_of, ailing) if host and health_of(host).level is Severity.OFFLINE)
        return next(away, None) or _gravest(ailing)
    for node in sorted(upgrade.status.nodes, key=lambda node: not node.failed):
        machine = fleet.get(HostwardMachine, node.machine, team)
        maintenance, host = fleet.maintenance_of(machine) if machine else None, fleet.host_of(machine)
        if maintenance and health_of(maintenance).level is Severity.NEEDS_YOU:
            return maintenance
        if node.failed and reason in _OF_A_FAILURE and host and health_of(host).level is Severity.OFFLINE:
            return host
    return None


def _of_capability(capability: ClusterCapability, reason: str, fleet: Fleet) -> Resource | None:
    cluster = fleet.get(HostwardCluster, capability.spec.cluster, capability.namespace)
    return _if_unwell(cluster) if reason == "AgentOffline" else None


def _of_user(user: HostUser, reason: str, fleet: Fleet) -> Resource | None:
    if reason != "Pending":
        return None
    away = (host for host in fleet.unwell(Host) if health_of(host).level is Severity.OFFLINE)
    return next((h for h in away if user.selects(h.spec.pool.namespace if h.spec.pool else "", h.labels)), None)


def _network_of(pool: Key, fleet: Fleet) -> Network | None:
    ours = (each for each in fleet.unwell(Network) if each.namespace == pool.namespace)
    return _gravest(each for each in ours if any(on.pool_name == pool.name for on in each.spec.pools))


def _if_unwell(resource: T | None) -> T | None:
    return resource if resource and is_unhealthy(resource) else None


def _gravest(resources: Iterable[T]) -> T | None:
    return min(filter(is_unhealthy, resources), key=lambda each: (health_of(each).level.rank, each.key), default=None)


def _id(resource: Resource) -> tuple[type, Key]:
    return type(resource), resource.key


_FINDERS: dict[type[Resource], Callable[[Any, str, Fleet], Resource | None]] = {
    Host: _of_host,
    HostwardMachine: _of_machine,
    HostwardCluster: _of_cluster,
    HostPool: _of_pool,
    Network: _of_network,
    NetworkDefinition: _of_definition,
    NodeMaintenance: _of_maintenance,
    ClusterUpgrade: _of_upgrade,
    ClusterCapability: _of_capability,
    HostUser: _of_user,
}
