"""The resources that one person may see, whether they were just listed or are in the hub's caches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, Protocol, TypeVar

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key, Resource, is_condition_true
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.pools import HostGrant
from hostward.api.reasons import Severity
from hostward.api.tasks import HostTask
from hostward.hub.diagnosis.health import health_of, is_unhealthy
from hostward.hub.diagnosis.revocations import PendingRevocation
from hostward.hub.runtime import tenancy

T = TypeVar("T", bound=Resource)


class Shelf(Protocol):
    """The resources of one kind. Only `all` may cost as much as there are healthy ones."""

    def __len__(self) -> int: ...

    def get(self, key: Key) -> Any: ...

    def all(self) -> Collection[Any]: ...

    def unwell(self) -> Collection[Any]: ...

    def count_labelled(self, label: str) -> int: ...


class Listed:
    def __init__(self, resources: Iterable[Resource] = ()) -> None:
        self._by_key = {each.key: each for each in resources}

    def __len__(self) -> int:
        return len(self._by_key)

    def get(self, key: Key) -> Any:
        return self._by_key.get(key)

    def all(self) -> Collection[Any]:
        return self._by_key.values()

    def unwell(self) -> Collection[Any]:
        return self._unwell

    def count_labelled(self, label: str) -> int:
        return self._labels[label]

    @cached_property
    def _unwell(self) -> list[Resource]:
        return list(filter(is_unhealthy, self.all()))

    @cached_property
    def _labels(self) -> Counter[str]:
        return Counter("=".join(pair) for each in self.all() for pair in each.metadata.labels.items())


class Fleet:
    """For one look: what it works out is not kept current. A kind that the person may not see is empty."""

    def __init__(
        self,
        shelves: Mapping[type[Resource], Shelf],
        *,
        administers: bool,
        home: str = "",
        revocations: Callable[[], list[PendingRevocation]] = list,
    ) -> None:
        self.shelves: Mapping[type[Resource], Shelf] = defaultdict(Listed, shelves)
        self.administers = administers
        """Whether the person may read Hosts in the store, and so can be told to change them."""
        self.home = home
        """The team that the person's commands mean when they have no -n, if that is known."""
        self._find_revocations = revocations
        self.causes: dict[tuple[type, Key], Resource | None] = {}
        """Those found so far. Every node of a cluster may lead to that cluster."""

    def get(self, cls: type[T], name: str | None, namespace: str = "") -> T | None:
        found: T | None = self.shelves[cls].get(Key(namespace, name)) if name else None
        return found

    def all(self, cls: type[T]) -> Collection[T]:
        return self.shelves[cls].all()

    def unwell(self, cls: type[T]) -> Collection[T]:
        return self.shelves[cls].unwell()

    def host_of(self, machine: HostwardMachine | None) -> Host | None:
        host = self.get(Host, machine.status.host) if machine else None
        return host if tenancy.has_claimed(machine, host) else None

    def machine_on(self, host: Host) -> HostwardMachine | None:
        holder = host.spec.machine
        machine = self.get(HostwardMachine, holder.name, holder.namespace) if holder else None
        return machine if tenancy.has_claimed(machine, host) else None

    def machine_under(self, maintenance: NodeMaintenance) -> HostwardMachine | None:
        """A node nearly always has its host's name, which saves a look at every machine."""
        place, host = _place(maintenance), self.get(Host, maintenance.spec.node)
        likely = self.machine_on(host) if host else None
        return likely if likely and _place(likely) == place else self._machines_by_place.get(place)

    def maintenance_of(self, machine: HostwardMachine) -> NodeMaintenance | None:
        return self._open_maintenances.get(_place(machine))

    def ailing_machines(self, cluster: Key) -> list[HostwardMachine]:
        """Those that are unwell or whose host is, control planes first."""
        return self._ailing_by_cluster.get(cluster, [])

    @cached_property
    def revocations(self) -> list[PendingRevocation]:
        """Where hosts still give access that was taken away. Empty if the person may not see users."""
        return self._find_revocations()

    @cached_property
    def _machines_by_place(self) -> dict[tuple[str, str, str], HostwardMachine]:
        return {_place(each): each for each in self.all(HostwardMachine)}

    @cached_property
    def _open_maintenances(self) -> dict[tuple[str, str, str], NodeMaintenance]:
        """Of several for one node, the gravest."""
        by_gravity = sorted(self.unwell(NodeMaintenance), key=lambda each: -health_of(each).level.rank)
        return {_place(each): each for each in by_gravity}

    @cached_property
    def _ailing_by_cluster(self) -> dict[Key, list[HostwardMachine]]:
        on_hosts = filter(None, map(self.machine_on, self.unwell(Host)))
        machines = {each.key: each for each in (*self.unwell(HostwardMachine), *on_hosts)}
        found = defaultdict(list)
        for each in sorted(machines.values(), key=lambda each: (not each.is_control_plane, each.name)):
            found[Key(each.namespace, each.cluster_name)].append(each)
        return found


def teams_of(resource: Any) -> tuple[str, ...]:
    """Those whose it is, or whom it is for."""
    if isinstance(resource, Host):
        return (resource.spec.pool.namespace,) if resource.spec.pool else ()
    if isinstance(resource, HostGrant):
        return (resource.spec.namespace,)
    if isinstance(resource, NetworkDefinition):
        return tuple(resource.spec.teams)
    return (resource.namespace,) if resource.namespace else ()


def is_offline(host: Host) -> bool:
    """Whether its agent is not connected, whatever else is wrong with the host."""
    if host.status.link is None and not is_condition_true(host.status.conditions, "Connected"):
        return True
    return health_of(host).level is Severity.OFFLINE


def age_order(resource: Resource) -> tuple[datetime | None, bool, int]:
    """Oldest first. The store's times are in whole seconds, so of two tasks the one that has ended came first."""
    is_open = isinstance(resource, HostTask) and not resource.ended
    return resource.metadata.creation_timestamp, is_open, int(resource.metadata.resource_version or 0)


def _place(resource: HostwardMachine | NodeMaintenance) -> tuple[str, str, str]:
    if isinstance(resource, NodeMaintenance):
        return resource.namespace, resource.spec.cluster, resource.spec.node
    return resource.namespace, resource.cluster_name, resource.status.node
