"""ClusterCheck: a request to test that pods start on a cluster's nodes, and that the cluster's traffic passes."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field

from hostward.api.core import Node
from hostward.api.meta import Model, Time, ready_message
from hostward.api.reasons import Reason, healthy, needs_you, under_way
from hostward.api.schema import READY_COLUMNS, Column, Duration, Name, OwnResource, Rule, Status, Writer, own_kind

CHECKED = "Checked"
"""The condition by which a machine says what the check after its install showed."""
CHECK_DUE = "hostward.dev/check-due"
"""Annotation on a machine: its install has ended, and the check of its node has not. Set and removed by the hub."""
CHECK_LABEL = "hostward.dev/check"
"""Label on each object that a check makes in a workload cluster. Its value identifies the check."""
CHECK_FINALIZER = "hostward.dev/check"
"""On a check, for as long as something that it made may be in the workload cluster."""
SHOWN_RESULTS = 250


class NodeTest(StrEnum):
    """The tests that a check makes on each node."""

    POD_START = "PodStart"
    POD_TO_POD = "PodToPod"
    SERVICE = "Service"
    DNS = "DNS"
    KUBELET = "Kubelet"
    NETWORK_POLICY = "NetworkPolicy"


class Outcome(StrEnum):
    """How one test ended on one node, from the most severe to the least."""

    FAILED = "Failed"
    NOT_CHECKED = "NotChecked"
    PASSED = "Passed"


class ClusterCheckSpec(Model):
    """Which nodes to test, and how."""

    RULES = (
        Rule("self == oldSelf", "a check cannot be changed; delete it and make another"),
        Rule("duration(self.patience) <= duration('10m')", "patience must be at most 10m"),
    )
    cluster: Name
    """The HostwardCluster."""
    nodes: Annotated[tuple[Name, ...], Meta(max_length=1000)] = ()
    """The Nodes to test. Left out: all of them."""
    patience: Duration = "15s"
    """How long a test may keep failing before it counts as failed."""
    passed_before: Annotated[tuple[NodeTest, ...], Meta(max_length=6)] = ()
    """Set it to look for a regression: only these tests are run, and a network policy does not excuse a failure."""
    until_passed: bool = False
    """Whether to run the tests again after a failure, at growing intervals, until none fails."""
    delete_after: Duration | None = None
    """How long after its end the hub deletes the check. Left out: it stays."""


class CheckPhase(StrEnum):
    """How far a check is, or how it has ended."""

    PENDING = "Pending"
    RUNNING = "Running"
    PASSED = "Passed"
    NOT_CHECKED = "NotChecked"
    FAILED = "Failed"


class CheckReason(Reason):
    """How a check has ended, or why it has not."""

    PASSED = healthy("Passed", "Every test passed on every node.")
    NOT_CHECKED = healthy(
        "NotChecked", "No test failed, but some could not be made. Each result has a reason of its own."
    )
    FAILED = needs_you("Failed", "A test failed.", state="failed")
    RUNNING = under_way("Running", "The check has no result yet.", state="checking")
    CLUSTER_MISSING = needs_you("ClusterMissing", "The check's cluster does not exist.")
    CLUSTER_NOT_READY = needs_you("ClusterNotReady", "The check's cluster cannot be reached.")
    CLUSTER_PAUSED = under_way("ClusterPaused", "The check's cluster is paused.")


class ResultReason(StrEnum):
    """Why one test on one node failed, or could not be made."""

    AGENT_TOO_OLD = "AgentTooOld"
    ALLOWED_BY_POLICY = "AllowedByPolicy"
    DNS_DOWN = "DNSDown"
    DNS_DRAINED = "DNSDrained"
    DNS_UNREACHABLE = "DNSUnreachable"
    DNS_WRONG_ANSWER = "DNSWrongAnswer"
    DENIED_BY_POLICY = "DeniedByPolicy"
    ENFORCER_FAILING = "EnforcerFailing"
    FORBIDDEN = "Forbidden"
    KUBELET_REFUSES = "KubeletRefuses"
    KUBELET_UNREACHABLE = "KubeletUnreachable"
    LARGE_PACKETS_LOST = "LargePacketsLost"
    NO_AGENT = "NoAgent"
    NO_DNS = "NoDNS"
    NO_GATEWAY = "NoGateway"
    NO_IMAGE = "NoImage"
    NO_KUBELET = "NoKubelet"
    NO_PEER = "NoPeer"
    NO_POD = "NoPod"
    NO_POD_NETWORK = "NoPodNetwork"
    NO_SERVICE_PROXY = "NoServiceProxy"
    NODE_FULL = "NodeFull"
    NODE_LEAVING = "NodeLeaving"
    NODE_MISSING = "NodeMissing"
    NODE_NOT_READY = "NodeNotReady"
    NOT_LINUX = "NotLinux"
    POD_NOT_STARTED = "PodNotStarted"
    POD_REFUSED = "PodRefused"
    POD_REMOVED = "PodRemoved"
    POD_UNREACHABLE = "PodUnreachable"
    POLICY_NOT_ENFORCED = "PolicyNotEnforced"
    POLICY_REFUSED = "PolicyRefused"
    PROBE_FAILED = "ProbeFailed"
    SERVICE_UNREACHABLE = "ServiceUnreachable"


class Result(Model):
    """What one test showed on one node."""

    node: str
    """The Node."""
    test: NodeTest
    """The test."""
    outcome: Outcome
    """NotChecked: the test could not be made."""
    reason: str = ""
    """Unless it passed: the cause, in one word for programs."""
    message: str = ""
    """What was seen, for a person."""


class Tally(Model):
    """On how many nodes one test had each outcome."""

    test: NodeTest
    """The test."""
    passed: int = 0
    """The nodes on which it passed."""
    failed: int = 0
    """The nodes on which it failed."""
    not_checked: int = 0
    """The nodes on which it could not be made."""


class ClusterCheckStatus(Status):
    """What the tests showed."""

    phase: CheckPhase | None = None
    """NotChecked: no test failed, and some could not be made. A check stays Failed while it is run again."""
    runs: int = 0
    """How many runs have ended."""
    ended_at: Time | None = None
    """When the latest of them ended."""
    tests: tuple[Tally, ...] = ()
    """The counts of that run, over all nodes."""
    results: tuple[Result, ...] = ()
    """Up to 250 of its results. Failures come first, and passes last."""


class ClusterCheck(OwnResource):
    """Tests that pods start on a cluster's nodes, and that pod, Service, DNS and kubelet traffic passes."""

    KIND = own_kind("ClusterCheck", namespaced=True)
    WRITER = Writer.TEAM
    REASONS = CheckReason
    COLUMNS = (Column("Cluster", ".spec.cluster"), Column("Phase", ".status.phase"), *READY_COLUMNS)
    spec: ClusterCheckSpec
    status: ClusterCheckStatus = field(default_factory=ClusterCheckStatus)

    @property
    def has_failed(self) -> bool:
        return self.status.phase is CheckPhase.FAILED

    @property
    def has_ended(self) -> bool:
        """Whether it has a result. With `untilPassed`, a later run may replace a failure."""
        return self.status.phase in (CheckPhase.PASSED, CheckPhase.NOT_CHECKED, CheckPhase.FAILED)

    @property
    def passed_tests(self) -> tuple[NodeTest, ...]:
        """The tests that passed on every node."""
        return tuple(each.test for each in self.status.tests if each.passed and not (each.failed or each.not_checked))


def waits_for_pod_network(node: Node) -> bool:
    """Whether the node's kubelet gives a missing CNI configuration as a reason for not being Ready."""
    return "NetworkPluginNotReady" in ready_message(node.status.conditions)


def install_check_name(machine: str) -> str:
    """Name the check that follows a machine's install."""
    return f"install-{machine}"[:253].rstrip("-.")
