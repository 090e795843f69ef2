"""The values from which a check's next step is decided."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from hostward.api.checks import ClusterCheck, NodeTest, Outcome, ResultReason
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.network_policy import EnforcerStatus
from hostward.api.tasks import HostTask
from hostward.hub.features.checks.objects import Place, Pod, Service
from hostward.hub.features.checks.plan import Plan


@dataclass(frozen=True)
class Finding:
    """What one test has shown so far on one node."""

    outcome: Outcome
    reason: ResultReason | None = None
    message: str = ""


def passed(message: str) -> Finding:
    return Finding(Outcome.PASSED, None, message)


def failed(reason: ResultReason, message: str) -> Finding:
    return Finding(Outcome.FAILED, reason, message)


def not_checked(reason: ResultReason, message: str) -> Finding:
    return Finding(Outcome.NOT_CHECKED, reason, message)


@dataclass(frozen=True)
class NodeView:
    """What a run knows of one node."""

    name: str
    node: Node | None
    host: Host | None = None
    """Its host, if one of this cluster's machines holds that and it runs Hostward's agent."""
    leaving: bool = False
    """Whether its machine is being deleted."""
    listed_image: str = ""
    """A pause image that its Node's status lists."""
    tasks: Sequence[HostTask] = ()
    """Those of this run on its host, oldest first."""
    kubelet: Finding | None = None
    """What the latest request to its kubelet showed."""
    enforcer: EnforcerStatus | None = None


@dataclass(frozen=True)
class Addons:
    """What the cluster has, of the things that the tests need."""

    api_service: Service | None = None
    """The Service `kubernetes`. None if the hub may not read Services."""
    has_dns: bool = False
    has_kube_proxy: bool = False


@dataclass(frozen=True)
class Clues:
    """What may explain a failure. It is read only once a test has failed."""

    policy: str = ""
    """The kind and name of a network policy that applies to the check's pods or to the DNS pods."""
    policy_on_own_pods: str = ""
    """The same for one that applies to the check's pods."""
    dns_pods: Sequence[Pod] | None = None
    starting: str = ""
    """A system pod that is still starting, such as a new node's kube-proxy."""
    warnings: Mapping[str, str] = field(default_factory=dict)
    """The kubelet's latest warning about each pod, by the pod's UID."""


@dataclass(frozen=True)
class Refusal:
    """The API server's answer to a request that the check needs."""

    message: str
    lasting: bool
    """Whether asking again is pointless."""


@dataclass(frozen=True)
class Observed:
    """All that the next step of a run is decided from."""

    check: ClusterCheck
    plan: Plan
    nodes: Mapping[str, NodeView]
    """The nodes that the plan names."""
    since: datetime
    """Since when this run has had answers from the cluster with no gap. Every time limit counts from here."""
    settled_since: datetime
    """When a system pod was last seen starting, or else the same."""
    default_network: bool = False
    """Whether the cluster has Hostward's own pod network."""
    enforces_policies: bool = False
    """Whether that network is to enforce network policies."""
    has_pod_network: bool = True
    pods: Mapping[Place, Pod] = field(default_factory=dict)
    service: Service | None = None
    pod_refusal: Refusal | None = None
    service_refusal: Refusal | None = None
    policy_refusal: Refusal | None = None
    addons: Addons = field(default_factory=Addons)
    clues: Clues | None = None

    @property
    def tests(self) -> Sequence[NodeTest]:
        possible = (test for test in NodeTest if test is not NodeTest.NETWORK_POLICY or self.enforces_policies)
        return [test for test in possible if test in (self.check.spec.passed_before or NodeTest)]
