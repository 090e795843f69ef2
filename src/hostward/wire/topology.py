"""The items of the capability `topology`. These fields are all that leaves a cluster."""

from enum import StrEnum
from typing import Literal, NamedTuple

import msgspec

from hostward.base.json_text import decode_json

NAME = "topology"
SCOPE = "Scope/collection"
"""The item that says what is not collected. Its details give a reason for each such kind, and for Namespaces."""
FORBIDDEN, LEFT_OUT = "forbidden", "left out"


class Health(StrEnum):
    """How well an object is working."""

    HEALTHY = "healthy"
    DEGRADED = "degraded"
    UNHEALTHY = "unhealthy"
    DONE = "done"
    UNKNOWN = "unknown"


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    pass


class Owner(NamedTuple):
    """An object's owner reference."""

    kind: str
    """With its group after a dot, unless it is one of Kubernetes' own."""
    name: str


class Container(_Part, frozen=True):
    """One container of a pod."""

    name: str
    image: str
    health: Health
    status: str
    restarts: int = 0
    init: bool = False


class Endpoint(_Part, frozen=True):
    """One endpoint of a Service. It has a pod, or else an address."""

    pod: str = ""
    address: str = ""
    node: str = ""
    ready: bool = True


class LabelTest(NamedTuple):
    """One requirement of a label selector."""

    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...]


class Item(_Part, frozen=True):
    """The summary of one Kubernetes object."""

    kind: str
    name: str
    namespace: str = ""
    health: Health = Health.HEALTHY
    status: str = ""
    """A few words or counts. Never a message, which could quote a secret."""
    owners: tuple[Owner, ...] = ()
    """The controller first."""
    details: dict[str, str] = {}
    # Of a pod or a node
    labels: dict[str, str] = {}
    # Of a node
    provider_id: str = ""
    # Of a workload
    wanted: int | None = None
    # Of a pod
    node: str = ""
    phase: str = ""
    ready: bool = False
    deleting: bool = False
    containers: tuple[Container, ...] = ()
    claims: tuple[str, ...] = ()
    # Of a Service
    external_name: str = ""
    # Of an Ingress, and of an EndpointSlice
    services: tuple[str, ...] = ()
    endpoints: tuple[Endpoint, ...] = ()
    # Of a disruption budget
    selector: tuple[LabelTest, ...] | None = None
    allowed: int = 0
    frees_unready: bool = False
    """Whether it lets a pod that is not ready be evicted now."""

    @property
    def id(self) -> str:
        return id_of(self.kind, self.namespace, self.name)


def id_of(kind: str, namespace: str, name: str) -> str:
    return f"{kind}/{namespace}/{name}" if namespace else f"{kind}/{name}"


def read_item(data: bytes | msgspec.Raw) -> Item:
    return decode_json(data, type=Item)
