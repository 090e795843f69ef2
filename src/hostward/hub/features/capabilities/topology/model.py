"""The graph and an impact, as programs get them."""

from enum import StrEnum

import msgspec
from msgspec import field

from hostward.api.meta import Time
from hostward.wire.topology import Health


class Relation(StrEnum):
    """Each reads from the edge's start to its end."""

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
    """Its id is KIND/NAMESPACE/NAME or KIND/NAME. One that stands for `count` folded ones has a * in it."""

    id: str
    kind: str
    name: str
    namespace: str = ""
    health: Health = Health.HEALTHY
    status: str = ""
    count: int = 1
    details: dict[str, str] = {}


class Edge(_Part, frozen=True, order=True, gc=False):
    start: str = field(name="from")
    end: str = field(name="to")
    label: Relation


class Freshness(_Part, frozen=True):
    """`live`: it follows the cluster now. Otherwise it is as it was at `asOf`. Neither holds for `unread` kinds."""

    cluster: str
    team: str
    live: bool
    as_of: Time
    age_seconds: int
    unread: tuple[str, ...]
    warnings: tuple[str, ...]


class Graph(_Part, frozen=True):
    nodes: list[Vertex]
    edges: list[Edge]


class Topology(Freshness, frozen=True):
    nodes: list[Vertex]
    edges: list[Edge]


class WorkloadLoss(_Part, frozen=True):
    """`pods` run on the nodes that go. Of its `ready` pods, `left` run elsewhere."""

    kind: str
    namespace: str
    name: str
    pods: int
    ready: int
    left: int


class ServiceLoss(_Part, frozen=True):
    """All its ready `endpoints` are on the nodes that go."""

    namespace: str
    name: str
    endpoints: int
    ingresses: tuple[str, ...]


class BudgetBlock(_Part, frozen=True):
    """A drain must evict `pods` of it, and it allows `allowed` now."""

    namespace: str
    name: str
    pods: int
    allowed: int
    message: str


class Losses(_Part, frozen=True):
    workloads: tuple[WorkloadLoss, ...]
    services: tuple[ServiceLoss, ...]
    budgets: tuple[BudgetBlock, ...]


class ClusterImpact(Freshness, frozen=True):
    hosts: tuple[str, ...]
    nodes: tuple[str, ...]
    workloads: tuple[WorkloadLoss, ...]
    services: tuple[ServiceLoss, ...]
    budgets: tuple[BudgetBlock, ...]


class Unseen(_Part, frozen=True):
    """These hosts are in a cluster whose topology does not show them."""

    cluster: str
    team: str
    hosts: tuple[str, ...]
    message: str


class Impact(_Part, frozen=True):
    """`idle`: hosts that match, and are in no cluster. `unmatched`: names of no host and no node."""

    clusters: tuple[ClusterImpact, ...]
    unknown: tuple[Unseen, ...]
    idle: tuple[str, ...]
    unmatched: tuple[str, ...]
