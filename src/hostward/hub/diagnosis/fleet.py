"""The resources that one person may see, and what a feature declares so that its kinds can be diagnosed.

A `Fleet` reads the same whether its resources were just listed by the CLI or are in the hub's caches.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key, Resource
from hostward.api.reasons import Health, NextCommand
from hostward.api.schema import OwnResource
from hostward.api.tasks import HostTask
from hostward.hub.diagnosis.health import health_of, is_unhealthy
from hostward.hub.runtime import tenancy

T = TypeVar("T", bound=OwnResource)

CORE_KINDS: tuple[type[OwnResource], ...] = (Host, HostwardMachine, HostwardCluster)


class Step(msgspec.Struct, frozen=True):
    """A whole command that a person can paste, and what it achieves."""

    purpose: str
    command: str


class NodeRef(NamedTuple):
    """Names a node of a team's cluster."""

    team: str
    cluster: str
    node: str


@dataclass(frozen=True)
class DiagnosisPolicy(Generic[T]):
    """What `status`, `why` and the dashboard need to know of a kind, beyond its `Reason` enum."""

    find_cause: Callable[[T, str, "Fleet"], OwnResource | None] | None = None
    """Given a resource and its reason, gives the other resource that blocks it."""
    task_behind: Callable[[T, str], Key | None] | None = None
    """Given a resource and its reason, names the HostTask whose output explains that reason."""
    command_applies: Callable[[T, NextCommand, "Fleet"], bool] | None = None
    """Says whether one of the reason's commands suits this resource. By default they all do."""
    extra_steps: Callable[[T, Health], Iterable[Step]] | None = None
    """Gives commands that are suggested before those of the reason."""
    default_commands: tuple[NextCommand, ...] = ()
    """Suggested for a reason that the kind's enum lacks, such as one that a newer hub stored."""
    placeholders: Callable[[T], Mapping[str, str]] | None = None
    """Gives the values for a command's placeholders that are not the spec's fields of the same names."""
    short_cause: Callable[[T, Health], str] | None = None
    """Gives the phrase that `status` shows. If it gives none, the first sentence of the message is shown."""
    group_command: Callable[[Sequence[T], str, "Fleet"], str] | None = None
    """Given the resources on a line of `status` and their state, gives a command that is better than `why`."""
    node_of: Callable[[T], NodeRef] | None = None
    """For a kind that works on one node, names the node. `status` then reports the trouble on that node's host."""
    listed: bool = True
    """Whether `status` lists the kind and `why` takes its name. If not, it appears only as another's cause."""
    covers_dependents: bool = False
    """Whether resources that are blocked by this one get no line of their own in `status`."""
    always_has_a_line: bool = False
    """Whether the resource gets a line in `status` even if its cause covers its dependents."""
    reports_own_state: bool = False
    """Whether its line in `status` shows its own state and message, and not those of its cause."""


@dataclass(frozen=True)
class HostAlert:
    """A problem on some hosts that no resource's status shows, and that a feature found by comparing resources."""

    state: str
    """The word in the first column of `hostward status`."""
    hosts: tuple[str, ...]
    cause: str
    """What each of the hosts does, as words that follow its name."""
    about: tuple[type[OwnResource], Key]
    """The resource that `why` also shows the alert for. It may no longer exist."""
    step: Step
    """What `why` suggests."""
    command: str
    """What `status` suggests."""


class AlertSource(NamedTuple):
    """Finds one feature's alerts in the hub's caches."""

    kind: type[OwnResource]
    """The kind that a person must be allowed to list in order to see the alerts."""
    find: Callable[["Fleet", str], list[HostAlert]]
    """Given the fleet and a team, or "" for all teams, gives the alerts."""


class Lister(Protocol):
    """Reads the resources of one kind. Only `all` may take time in proportion to the healthy ones."""

    def __len__(self) -> int: ...

    def get(self, key: Key) -> Any: ...

    def all(self) -> Collection[Any]: ...

    def unhealthy(self) -> Collection[Any]: ...

    def count_labelled(self, label: str) -> int: ...


class StaticLister:
    """A `Lister` over resources that were read once."""

    def __init__(self, resources: Iterable[OwnResource] = ()) -> None:
        self._by_key = {each.key: each for each in resources}

    def __len__(self) -> int:
        return len(self._by_key)

    def get(self, key: Key) -> Any:
        return self._by_key.get(key)

    def all(self) -> Collection[Any]:
        return self._by_key.values()

    def unhealthy(self) -> Collection[Any]:
        return self._unhealthy

    def count_labelled(self, label: str) -> int:
        return self._label_counts[label]

    @cached_property
    def _unhealthy(self) -> list[OwnResource]:
        return list(filter(is_unhealthy, self.all()))

    @cached_property
    def _label_counts(self) -> Counter[str]:
        return Counter("=".join(pair) for each in self.all() for pair in each.metadata.labels.items())


DiagnosisPolicies = Mapping[type[OwnResource], DiagnosisPolicy[Any]]


def listed_kinds(policies: DiagnosisPolicies) -> dict[str, type[OwnResource]]:
    """Give the kinds that `status` lists and `why` takes, by their nouns."""
    return {kind.noun(): kind for kind, policy in policies.items() if policy.listed}


class Fleet:
    """The resources that one person may see. A kind that the person may not see is empty.

    Make a new one for each command or page, because it caches what it has worked out.
    """

    def __init__(
        self,
        policies: DiagnosisPolicies,
        listers: Mapping[type[OwnResource], Lister],
        *,
        administers: bool,
        default_team: str = "",
        find_alerts: Callable[["Fleet"], list[HostAlert]] | None = None,
    ) -> None:
        self.policies = policies
        self.listers: Mapping[type[OwnResource], Lister] = defaultdict(StaticLister, listers)
        self.administers = administers
        """Whether the person may read Hosts in the store, and so can be told to change them."""
        self.default_team = default_team
        """The team that the person's commands mean when they have no -n, if that is known."""
        self._find_alerts = find_alerts
        self.known_causes: dict[tuple[type, Key], OwnResource | None] = {}
        """The causes found so far. Every node of a cluster may lead to that cluster, which is examined only once."""

    def policy_of(self, resource: T) -> DiagnosisPolicy[T]:
        return self.policies[type(resource)]

    def get(self, cls: type[T], name: str | None, namespace: str = "") -> T | None:
        found: T | None = self.listers[cls].get(Key(namespace, name)) if name else None
        return found

    def all(self, cls: type[T]) -> Collection[T]:
        return self.listers[cls].all()

    def unhealthy(self, cls: type[T]) -> Collection[T]:
        return self.listers[cls].unhealthy()

    def host_of(self, machine: HostwardMachine | None) -> Host | None:
        """Give the host that a machine has claimed."""
        host = self.get(Host, machine.status.host) if machine else None
        return host if tenancy.has_claimed(machine, host) else None

    def machine_on(self, host: Host) -> HostwardMachine | None:
        """Give the machine that has claimed a host."""
        claimant = host.spec.machine
        machine = self.get(HostwardMachine, claimant.name, claimant.namespace) if claimant else None
        return machine if tenancy.has_claimed(machine, host) else None

    def machine_of_node(self, node: NodeRef) -> HostwardMachine | None:
        """Give a node's machine. A node nearly always has its host's name, which saves a pass over all machines."""
        host = self.get(Host, node.node)
        likely = self.machine_on(host) if host else None
        if likely and _node_of(likely) == node:
            return likely
        return self._machines_by_node.get(node)

    def work_on(self, machine: HostwardMachine) -> OwnResource | None:
        """Give the unfinished work on a machine's node, such as a maintenance. Of several, give the most severe."""
        return self._work_by_node.get(_node_of(machine))

    def unhealthy_machines(self, cluster: Key) -> list[HostwardMachine]:
        """Give a cluster's machines that are unhealthy or whose hosts are, with control planes first."""
        return self._unhealthy_machines_by_cluster.get(cluster, [])

    @cached_property
    def alerts(self) -> list[HostAlert]:
        """The alerts that the person may see."""
        return self._find_alerts(self) if self._find_alerts else []

    @cached_property
    def node_work(self) -> list[tuple[NodeRef, OwnResource]]:
        """Each unhealthy resource that works on one node, with that node."""
        found: list[tuple[NodeRef, OwnResource]] = []
        for kind, policy in self.policies.items():
            if policy.node_of:
                found += [(policy.node_of(each), each) for each in self.unhealthy(kind)]
        return found

    @cached_property
    def _machines_by_node(self) -> dict[NodeRef, HostwardMachine]:
        return {_node_of(each): each for each in self.all(HostwardMachine)}

    @cached_property
    def _work_by_node(self) -> dict[NodeRef, OwnResource]:
        most_severe_last = sorted(self.node_work, key=lambda pair: -health_of(pair[1]).severity.rank)
        return dict(most_severe_last)

    @cached_property
    def _unhealthy_machines_by_cluster(self) -> dict[Key, list[HostwardMachine]]:
        on_unhealthy_hosts = filter(None, map(self.machine_on, self.unhealthy(Host)))
        machines = {each.key: each for each in (*self.unhealthy(HostwardMachine), *on_unhealthy_hosts)}
        found = defaultdict(list)
        for each in sorted(machines.values(), key=lambda each: (not each.is_control_plane, each.name)):
            found[Key(each.namespace, each.cluster_name)].append(each)
        return found


def age_order(resource: Resource) -> tuple[datetime | None, bool, int]:
    """Give a key that sorts the oldest first. Times are in whole seconds, so in a tie an ended task is the older."""
    is_open = isinstance(resource, HostTask) and not resource.ended
    return resource.metadata.creation_timestamp, is_open, int(resource.metadata.resource_version or 0)


def _node_of(machine: HostwardMachine) -> NodeRef:
    return NodeRef(machine.namespace, machine.cluster_name, machine.status.node)
