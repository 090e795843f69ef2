"""The Kubernetes objects that policies depend on, cut down to the fields that matter.

No field has a limit or a pattern, so whatever an API server has accepted can be read.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import field


class _Model(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """The base of the objects, whose fields are in camel case on the wire."""


class Requirement(_Model, frozen=True):
    """One of a label selector's `matchExpressions`."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case "DoesNotExist":
                return self.key not in labels
        return False


class Selector(_Model, frozen=True):
    """A label selector."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if not self.match_labels.items() <= labels.items():
            return False
        return all(each.matches(labels) for each in self.match_expressions)


class _Annotations(_Model, frozen=True):
    static_pod_uid: str = field(name="kubernetes.io/config.mirror", default="")
    """On a mirror pod: the UID by which the kubelet knows the static pod."""


class Metadata(_Model, frozen=True):
    """An object's `metadata`."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: _Annotations = _Annotations()


class ContainerPort(_Model, frozen=True):
    """A port that a container declares."""

    container_port: int = 0
    name: str = ""
    protocol: str = "TCP"


class Container(_Model, frozen=True):
    """A container, or an init container, of a pod."""

    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""


class PodSpec(_Model, frozen=True):
    """A pod's `spec`."""

    host_network: bool = False
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()


class PodStatus(_Model, frozen=True):
    """A pod's `status`."""

    phase: str = ""
    pod_ip: str = field(name="podIP", default="")


class Pod(_Model, frozen=True):
    """A Kubernetes Pod."""

    metadata: Metadata
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def address(self) -> str:
        """The pod's address on the pod network, or "". A pod that has ended still shows an address, which may be
        reused.
        """
        has_ended = self.status.phase in ("Succeeded", "Failed")
        return "" if self.spec.host_network or has_ended else self.status.pod_ip

    def ports_named(self, name: str, protocol: str) -> list[int]:
        sidecars = (each for each in self.spec.init_containers if each.restart_policy == "Always")
        ports = (port for container in (*self.spec.containers, *sidecars) for port in container.ports)
        return [port.container_port for port in ports if (port.name, port.protocol) == (name, protocol)]


class Namespace(_Model, frozen=True):
    """A Kubernetes Namespace."""

    metadata: Metadata


class IPBlock(_Model, frozen=True):
    """A peer that is given as a range of addresses."""

    cidr: str
    excepted: tuple[str, ...] = field(name="except", default=())


class Peer(_Model, frozen=True):
    """One entry of a rule's `from` or `to`."""

    pod_selector: Selector | None = None
    namespace_selector: Selector | None = None
    ip_block: IPBlock | None = None


class Port(_Model, frozen=True):
    """One entry of a rule's `ports`."""

    protocol: str = "TCP"
    port: int | str | None = None
    end_port: int | None = None


class Rule(_Model, frozen=True):
    """One ingress or egress rule."""

    ports: tuple[Port, ...] = ()
    sources: tuple[Peer, ...] = field(name="from", default=())
    destinations: tuple[Peer, ...] = field(name="to", default=())


class PolicySpec(_Model, frozen=True):
    """A NetworkPolicy's `spec`."""

    pod_selector: Selector = Selector()
    policy_types: tuple[str, ...] = ()
    """The API server fills it in."""
    ingress: tuple[Rule, ...] = ()
    egress: tuple[Rule, ...] = ()


class Policy(_Model, frozen=True):
    """A Kubernetes NetworkPolicy."""

    metadata: Metadata
    spec: PolicySpec = PolicySpec()


class Cluster(NamedTuple):
    """A cluster at one moment."""

    pods: Sequence[Pod] = ()
    namespaces: Sequence[Namespace] = ()
    policies: Sequence[Policy] = ()


class Attachment(NamedTuple):
    """A pod's link to this node's bridge, as the container runtime has recorded it."""

    interface: str
    """The host's end of the pod's veth pair. Each sandbox gets a new name, even if it gets an old address."""
    address: str
    namespace: str
    name: str
    uid: str = ""
    """Empty if the runtime records none."""
