"""ClusterUpgrade: a rolling upgrade in place."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, field

from hostward.api.meta import Condition, Key, Model, Time
from hostward.api.names import attempt_of, command_line
from hostward.api.operations import OperationState
from hostward.api.reasons import Health, Severity
from hostward.api.releases import Version
from hostward.api.schema import READY_COLUMNS, Column, Duration, Name, OwnResource, Rule, Status, Writer, own_kind
from hostward.api.selectors import Selector
from hostward.api.upgrade_reasons import UpgradeReason

MOST_AT_ONCE = 100
SHOWN_NODES = 50
NAMED_NODES = 100
RETRY_NODES = "hostward.dev/retry-nodes"
"""Annotation on an upgrade: the nodes, with commas between, that a raised hostward.dev/attempt is for. Left out: all
that have failed."""

_SHARE = Rule(
    "type(self) == int ? self >= 1 && self <= 100000 : self.matches('^([1-9][0-9]?|100)%$')",
    "write a number of nodes from 1 up, or a share such as 10%",
)
Amount = Annotated[int | Annotated[str, Meta(max_length=4)], Meta(extra={"rules": (_SHARE,)})]
Day = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_ClockTime = Annotated[str, Meta(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$", max_length=5)]
# The rule fails, in evaluation, for a zone that the API server does not know.
_KNOWN_ZONE = Rule(
    "self != 'Local' && timestamp('2030-01-01T00:00:00Z').getHours(self) >= 0", "name a zone, such as Europe/London"
)
_Zone = Annotated[
    str, Meta(pattern=r"^[A-Za-z][-+_A-Za-z0-9]*(/[-+_A-Za-z0-9]+)*$", max_length=64, extra={"rules": (_KNOWN_ZONE,)})
]


def amount_of(amount: int | str, total: int) -> int:
    """Turn a number or a share of `total` into a number. A share is rounded down, and is never less than one node."""
    return amount if isinstance(amount, int) else max(1, total * int(amount.rstrip("%")) // 100)


def _fixed(name: str) -> Rule:
    same = f"has(self.{name}) == has(oldSelf.{name}) && (!has(self.{name}) || self.{name} == oldSelf.{name})"
    return Rule(same, f"{name} cannot be changed: make another upgrade")


class UpgradeType(StrEnum):
    """What an upgrade runs on each host."""

    KUBERNETES = "kubernetes"
    SCRIPT = "script"


class Script(Model):
    """For the type script: what to run on each node's host, as root."""

    secret_name: Name
    """The Secret with the script, under the key `value`. It is read when each node's task is sent."""
    reboot: bool = False
    """Whether to reboot the host once the script has succeeded."""


class Kubeadm(Model):
    """For the type kubernetes: further flags of `kubeadm upgrade`."""

    patches: Annotated[str, Meta(pattern=r"^/[^\x00-\x1f]*$", max_length=1024)] | None = None
    """A folder for --patches, used on the hosts that have it. Without it, kubeadm drops what patches had changed."""
    ignore_preflight_errors: Annotated[
        tuple[Annotated[str, Meta(pattern=r"^[-_.A-Za-z0-9]+$", max_length=128)], ...], Meta(max_length=32)
    ] = ()
    """For --ignore-preflight-errors."""


class Window(Model):
    """When a node's upgrade may begin. A node that has begun is finished. Left out: at any time."""

    RULES = (Rule("self.start != self.end", "start and end must differ"),)
    start: _ClockTime
    """When it opens, as 22:00."""
    end: _ClockTime
    """When it closes. A time before `start` is on the next day."""
    time_zone: _Zone
    """The zone of those times, as Europe/London."""
    days: Annotated[tuple[Day, ...], Meta(max_length=7)] = ()
    """The days on which it opens. Left out: every day."""


class Wave(Model):
    """Some workers that go before the others."""

    size: Amount
    """How many, or which share of the workers."""
    soak: Duration = "0s"
    """How long they must all have been Ready before the next wave begins."""
    node_selector: Selector = field(default_factory=Selector)
    """Which workers may be in it."""


class UpgradeDrain(Model):
    """How each node is drained. The fields are those of a NodeMaintenance."""

    RULES = (Rule("!has(self.timeout) || duration(self.timeout) > duration('0s')", "timeout must be more than 0s"),)
    notice_period: Duration | None = None
    """Left out: 30s, or none if no pod runs there."""
    max_notice_period: Duration | None = None
    """Left out: 15m."""
    timeout: Duration | None = None
    """Its drainTimeout. Left out: 10m."""
    evict_unmanaged_pods: bool = False
    """Consent to evict pods that no controller will make again."""
    delete_empty_dir_data: bool = False
    """Consent to evict pods with an emptyDir volume, whose data is then lost."""


class ClusterUpgradeSpec(Model):
    """What to do to which nodes, and how carefully."""

    RULES = (
        *map(_fixed, ("cluster", "type", "targetVersion", "nodeSelector", "script")),
        Rule("self.type == 'script' || has(self.targetVersion)", "targetVersion is required for the type kubernetes"),
        Rule("(self.type == 'script') == has(self.script)", "script is required for the type script, and only for it"),
        Rule("self.type == 'kubernetes' || !has(self.kubeadm)", "kubeadm is only for the type kubernetes"),
        Rule(
            "duration(self.nodeTimeout) >= duration('1s') && duration(self.nodeTimeout) <= duration('24h')",
            "nodeTimeout must be from 1s to 24h",
        ),
        Rule("self.abort || !oldSelf.abort", "abort cannot be taken back: make another upgrade"),
    )
    cluster: Name
    """The HostwardCluster."""
    type: UpgradeType = UpgradeType.KUBERNETES
    """kubernetes runs kubeadm, from a KubernetesRelease. script runs your own."""
    target_version: Version | None = None
    """The kubelet version to wait for. Nodes that have it are passed over. A script needs none."""
    script: Script | None = None
    kubeadm: Kubeadm | None = None
    node_selector: Selector = field(default_factory=Selector)
    """Which Nodes. Left out: all."""
    skip_nodes: Annotated[tuple[Name, ...], Meta(max_length=500)] = ()
    """Nodes to leave as they are. One that has failed no longer counts once it is here."""
    node_timeout: Duration = "30m"
    """How long a node has from the end of its drain to being Ready again."""
    max_unavailable: Amount = 1
    """How many of the nodes may be out of service or not Ready, as a number or a share. At most 100 run at once."""
    max_failed: Annotated[int, Meta(ge=0)] = 0
    """How many workers may fail. One more halts it."""
    waves: Annotated[tuple[Wave, ...], Meta(max_length=10)] = ()
    """Canaries. The workers that are left make a last wave."""
    window: Window | None = None
    drain: UpgradeDrain = field(default_factory=UpgradeDrain)
    allow_downtime: bool = False
    """Consent for a cluster of one node: it is warned and upgraded, and its pods are not evicted."""
    allow_drift: bool = False
    """Consent to upgrade machines whose version Cluster API owns."""
    allow_offline: bool = False
    """Begin though some nodes are offline or not Ready. They are waited for, and spend no budget until they begin."""
    discard_edits: bool = False
    """Consent to lose edits to the static pods that are in neither kubeadm's configuration nor its patches."""
    skip_unmanaged: bool = False
    """Leave out the nodes that are not on a host with Hostward's agent."""
    paused: bool = False
    """No node begins. A drain is given up, and a host that is being upgraded is finished."""
    abort: bool = False
    """As paused, and then it ends for good."""


class UpgradePhase(StrEnum):
    """How far a whole upgrade has come."""

    PENDING = "Pending"
    RUNNING = "Running"
    HALTED = "Halted"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class NodeState(StrEnum):
    """The state of a node's NodeOperation, as an upgrade shows it. Upgrading is the operation's Running."""

    PENDING = "Pending"
    PREPARING = "Preparing"
    PREPARED = "Prepared"
    CHECKING = "Checking"
    DRAINING = "Draining"
    UPGRADING = "Upgrading"
    VERIFYING = "Verifying"
    ROLLING_BACK = "RollingBack"
    RECOVERING = "Recovering"
    RETURNING = "Returning"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    SKIPPED = "Skipped"

    @staticmethod
    def of(state: OperationState) -> "NodeState":
        return _NODE_STATES[state]

    @property
    def in_operation(self) -> OperationState:
        return OperationState.RUNNING if self is NodeState.UPGRADING else OperationState(self)


_NODE_STATES = {state.in_operation: state for state in NodeState}


class NodeReport(Model):
    """The state of one node."""

    node: str
    """Its name."""
    state: NodeState
    """How far its upgrade has come."""
    machine: str = ""
    """Its HostwardMachine."""
    failed: bool = False
    """Whether it counts as failed. It may still be out of service."""
    reason: str = ""
    """The cause, in one word for programs."""
    message: str = ""
    """The cause, for a person."""
    since: Time | None = None
    """When it came into this state."""
    started_at: Time | None = None
    """When its drain began."""
    ended_at: Time | None = None
    """When it was back in service."""
    task: str = ""
    """The HostTask with the exit codes and the output."""


class NodeNames(Model):
    """The names behind the counts of nodes that are neither active nor failed. Left out if 0.1.0 ended the upgrade."""

    waiting: tuple[str, ...] = ()
    """The first 100 that have not begun."""
    succeeded: tuple[str, ...] = ()
    """The first 100 that are done, or had the version already."""
    skipped: tuple[str, ...] = ()
    """The first 100 that are left out."""

    def states(self) -> dict[str, NodeState]:
        """Give the state of each named node."""
        lists = {NodeState.PENDING: self.waiting, NodeState.SUCCEEDED: self.succeeded, NodeState.SKIPPED: self.skipped}
        return {name: state for state, names in lists.items() for name in names}


class Finding(Model):
    """Something that a check has found."""

    reason: str
    """What, in one word for programs."""
    message: str
    """What, and what to do about it."""
    stops: bool
    """Whether it keeps the upgrade from going on. If not, it is a warning."""


class ClusterUpgradeStatus(Status):
    """What the hub has observed. Each node's progress is in its NodeOperation."""

    phase: UpgradePhase | None = None
    """The phase. Halted waits for a person, or for a silent node to come back."""
    total: int = 0
    """How many nodes it is about."""
    waiting: int = 0
    """How many have not begun."""
    active: int = 0
    """How many have begun, and are not back in service."""
    succeeded: int = 0
    """How many are done, or had the version already."""
    failed: int = 0
    """How many have failed, or are overdue."""
    skipped: int = 0
    """How many are left out."""
    skips_found: tuple[str, ...] = ()
    """The names in `skipNodes` that it has seen as nodes. Any other name there stops the upgrade."""
    nodes: tuple[NodeReport, ...] = ()
    """The first 50 that are active or have failed."""
    node_names: NodeNames = field(default_factory=NodeNames)
    queued_behind: str = ""
    """With the reason Queued: the upgrade that runs in the cluster now."""
    findings: tuple[Finding, ...] = ()
    """What the checks found, while they keep it from beginning."""
    started_at: Time | None = None
    """When the checks had passed."""
    ended_at: Time | None = None
    """When it ended."""
    attempt: int = 0
    """The value of hostward.dev/attempt that this status is about."""


class ClusterUpgrade(OwnResource):
    """Upgrades Kubernetes, or runs a script, on one node after another. Deleting it aborts it."""

    KIND = own_kind("ClusterUpgrade", namespaced=True)
    NOUN = "upgrade"
    WRITER = Writer.TEAM
    REASONS = UpgradeReason
    COLUMNS = (
        Column("Cluster", ".spec.cluster"),
        Column("Target", ".spec.targetVersion"),
        Column("Phase", ".status.phase"),
        Column("Done", ".status.succeeded", "integer"),
        Column("Failed", ".status.failed", "integer"),
        Column("Nodes", ".status.total", "integer"),
        *READY_COLUMNS[1:],
    )
    spec: ClusterUpgradeSpec
    status: ClusterUpgradeStatus = field(default_factory=ClusterUpgradeStatus)

    @property
    def cluster_key(self) -> Key:
        return Key(self.namespace, self.spec.cluster)

    @property
    def is_observed(self) -> bool:
        """Whether the status is about the present spec and attempt."""
        return (self.status.observed_generation, self.status.attempt) == (self.metadata.generation, attempt_of(self))

    @property
    def waiting_words(self) -> str:
        """What to call the nodes that have not begun. Once the upgrade has ended, they wait for nothing."""
        return "not upgraded" if self.status.phase in (UpgradePhase.SUCCEEDED, UpgradePhase.FAILED) else "waiting"

    @property
    def is_stopping(self) -> bool:
        """Whether the upgrade is aborted or is being deleted."""
        return self.spec.abort or self.deleting

    def command(self, verb: str, *words: str) -> str:
        """Give a `hostward upgrade` command about this upgrade, for a message."""
        return command_line(self.namespace, "upgrade", verb, self.name, *words)

    def health_when_not_ready(self, failing: Condition) -> Health:
        if self.status.phase is UpgradePhase.HALTED:
            return Health(Severity.NEEDS_YOU, "halted", failing.reason, failing.message)
        return super().health_when_not_ready(failing)
