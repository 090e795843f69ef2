"""The topology graph and the impact of losing hosts, as the routes and `-o json` give them."""

from enum import StrEnum

import msgspec
from msgspec import field

from hostward.api.meta import Time
from hostward.wire.topology import Health


class Relation(StrEnum):
    """The label of an edge. It reads from the edge's start to its end."""

    CONTAINS = "contains"
    OWNS = "owns"
    RUNS_ON = "runs on"
    MOUNTS = "mounts"
    ROUTES_TO = "routes to"
    PROTECTS = "protects"
    MADE_BY = "made by"
    HOLDS = "holds"
    IN = "in"
    ATTACHED_TO = "attached to"


class _Part(msgspec.Struct, frozen=True, rename="camel"):
    pass


class Vertex(_Part, frozen=True, gc=False):
    """One object in the graph.

    Its id is KIND/NAMESPACE/NAME or KIND/NAME, with a * if it stands for `count` objects.
    """

    id: str
    kind: str
    name: str
    namespace: str = ""
    health: Health = Health.HEALTHY
    status: str = ""
    count: int = 1
    details: dict[str, str] = {}


class Edge(_Part, frozen=True, order=True, gc=False):
    """A relation between two vertices, by their ids."""

    start: str = field(name="from")
    end: str = field(name="to")
    label: Relation


class Freshness(_Part, frozen=True):
    """How current the data is.

    If `live`, it follows the cluster now, and otherwise it is as it was at `asOf`. Neither is true of `unread` kinds.
    """

    cluster: str
    team: str
    live: bool
    as_of: Time
    age_seconds: int
    unread: tuple[str, ...]
    warnings: tuple[str, ...]


class Graph(_Part, frozen=True):
    """Vertices, and the edges between them."""

    nodes: list[Vertex]
    edges: list[Edge]


class Topology(Freshness, frozen=True):
    """A cluster's graph, and how current it is."""

    nodes: list[Vertex]
    edges: list[Edge]


class WorkloadLoss(_Part, frozen=True):
    """A workload that loses `pods` with the nodes. Of its `ready` pods, `left` run elsewhere."""

    kind: str
    namespace: str
    name: str
    pods: int
    ready: int
    left: int


class ServiceLoss(_Part, frozen=True):
    """A Service all of whose ready `endpoints` are on the nodes that go."""

    namespace: str
    name: str
    endpoints: int
    ingresses: tuple[str, ...]


class BudgetBlock(_Part, frozen=True):
    """A PodDisruptionBudget that would block a drain, which must evict `pods` while the budget allows `allowed`."""

    namespace: str
    name: str
    pods: int
    allowed: int
    message: str


class Losses(_Part, frozen=True):
    """What the loss of some nodes does to a cluster's workloads, Services and budgets."""

    workloads: tuple[WorkloadLoss, ...]
    services: tuple[ServiceLoss, ...]
    budgets: tuple[BudgetBlock, ...]


class ClusterImpact(Freshness, frozen=True):
    """The losses of one cluster, with the hosts and nodes that cause them."""

    hosts: tuple[str, ...]
    nodes: tuple[str, ...]
    workloads: tuple[WorkloadLoss, ...]
    services: tuple[ServiceLoss, ...]
    budgets: tuple[BudgetBlock, ...]


class Unseen(_Part, frozen=True):
    """Hosts that are in a cluster whose topology does not show them."""

    cluster: str
    team: str
    hosts: tuple[str, ...]
    message: str


class Impact(_Part, frozen=True):
    """What breaks if some hosts go. `idle` are hosts in no cluster, and `unmatched` are names of no host or node."""

    clusters: tuple[ClusterImpact, ...]
    unknown: tuple[Unseen, ...]
    idle: tuple[str, ...]
    unmatched: tuple[str, ...]
