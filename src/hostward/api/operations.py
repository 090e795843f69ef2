"""NodeOperation: one disruption of one node, such as its upgrade, its reboot or its removal.

An operation's progress cannot be worked out again, so it is in `spec`, which every backup tool keeps.
"""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from hostward.api.checks import NodeTest
from hostward.api.meta import Key, Model, Resource, Time
from hostward.api.names import id_of
from hostward.api.schema import Column, Name, OwnResource, Writer, immutable, own_kind

RECORDED = "hostward.dev/recorded"
"""Annotation on an upgrade or a reboot: the id of the run for which the hub has stored a record.

It holds no progress. If a restore brings the object back without the record, the hub waits and runs nothing again."""
RUN_LABEL = "hostward.dev/run"
"""Label on a NodeOperation: its `spec.run`, by which the operations of one upgrade can be listed."""


class JobType(StrEnum):
    """What an operation does to its node."""

    UPGRADE = "Upgrade"
    REBOOT = "Reboot"
    REMOVAL = "Removal"


class OperationState(StrEnum):
    """The states of an operation. `hub/operations/state_machine.py` has the transitions."""

    PENDING = "Pending"
    PREPARING = "Preparing"
    PREPARED = "Prepared"
    CHECKING = "Checking"
    DRAINING = "Draining"
    RUNNING = "Running"
    VERIFYING = "Verifying"
    ROLLING_BACK = "RollingBack"
    RECOVERING = "Recovering"
    RETURNING = "Returning"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    SKIPPED = "Skipped"


NOT_STARTED = frozenset((OperationState.PENDING, OperationState.PREPARING, OperationState.PREPARED))
"""The states in which the node has not been disrupted."""
OUT_OF_SERVICE = frozenset(
    (
        OperationState.DRAINING,
        OperationState.RUNNING,
        OperationState.VERIFYING,
        OperationState.ROLLING_BACK,
        OperationState.RECOVERING,
    )
)
"""The states in which the node has a NodeMaintenance."""
ACTIVE = OUT_OF_SERVICE | {OperationState.CHECKING, OperationState.RETURNING}
"""The states between the start of the disruption and the node's return to service."""


class OperationReason(StrEnum):
    """Why an operation failed, went back to waiting, or succeeded with a remark."""

    PREPARE_FAILED = "PrepareFailed"
    DRAIN_FAILED = "DrainFailed"
    TASK_FAILED = "TaskFailed"
    CHECK_FAILED = "CheckFailed"
    TIMED_OUT = "TimedOut"
    CANCELLED = "Cancelled"
    PUT_OFF = "PutOff"
    DECLINED = "Declined"
    NOT_CHECKED = "NotChecked"


class Requester(Model):
    """The object, in the same namespace, that asked for a disruption."""

    kind: str
    """ClusterUpgrade, NodeMaintenance, or HostwardMachine for a machine's deletion."""
    name: str
    """Its name."""
    id: str = ""
    """Its hostward.dev/id, which tells it from an earlier object of that name."""

    @staticmethod
    def of(resource: Resource) -> "Requester":
        return Requester(kind=resource.KIND.name, name=resource.name, id=id_of(resource))


class Progress(Model):
    """How far an operation has come."""

    state: OperationState
    """The current state."""
    since: Time | None = None
    """When the operation entered that state."""
    try_number: Annotated[int, Meta(ge=1, le=10**9)] = 1
    """Counts the tries, and so names their tasks. Left out: 1."""
    failed_in_attempt: int = 0
    """The requester's hostward.dev/attempt when the operation failed. Left out if it has not failed."""
    attempt_unknown: bool = False
    """Whether the operation was cancelled in its requester's absence. If a restore brings the requester back, the
    attempt that it has then becomes `failedInAttempt`, so that only a later retry reopens the operation."""
    reason: str = ""
    """The cause of a failure or a delay, in one word for programs."""
    message: str = ""
    """The same cause, for a person."""
    task: str = ""
    """The HostTask that ended last, with its exit codes and output."""
    started_at: Time | None = None
    """When the disruption began."""
    ended_at: Time | None = None
    """When the operation ended."""
    wave: int | None = None
    """The node's wave in a rollout, counted from 0."""
    control_plane: bool = False
    """Whether the node was a control plane when the disruption began."""
    first_control_plane: bool = False
    """Whether this node does the cluster-wide part of the job, such as `kubeadm upgrade apply`."""
    start_before: Time | None = None
    """The host declines the task after this time, at which the window closes."""
    deadline: Time | None = None
    """When the operation counts as failed, if the node is not back."""
    boot_id: str | None = field(name="bootID", default=None)
    """The Node's boot id when the task was created."""
    heartbeat: str | None = None
    """The renewal time of the Node's Lease when this state began. A later renewal proves that the kubelet is alive."""
    healthy_since: Time | None = None
    """Since when the node has looked healthy while it is being verified."""
    next_state: OperationState | None = None
    """The state that follows Returning."""
    passed_tests: tuple[NodeTest, ...] = ()
    """The tests that the node passed before its drain. Only these can fail the operation."""
    check_notes: str = ""
    """What the check before the drain said of the other tests."""

    @property
    def failed(self) -> bool:
        """Whether the operation counts as failed. Its node may still be out of service."""
        return self.failed_in_attempt > 0


PENDING = Progress(state=OperationState.PENDING)


class NodeOperationSpec(Model):
    """Which job, on which node, and how far it has come."""

    RULES = tuple(map(immutable, ("cluster", "job", "requester", "run")))
    cluster: Name
    """The HostwardCluster."""
    node: str
    """The Node's name in that cluster."""
    job: JobType
    """What is done to the node."""
    requester: Requester
    run: str
    """Identifies the run. All operations of one upgrade have the same value."""
    progress: Progress
    machine: str = ""
    """The node's HostwardMachine."""
    machine_id: str = field(name="machineID", default="")
    """That machine's hostward.dev/id."""


class NodeOperation(OwnResource):
    """One disruption of one node. Only the hub writes these.

    An upgrade's operations are deleted with the upgrade. Any other is deleted with its cluster, or when it ended
    30 days ago and its requester has gone.
    """

    KIND = own_kind("NodeOperation", namespaced=True)
    WRITER = Writer.HUB
    COLUMNS = (
        Column("Cluster", ".spec.cluster"),
        Column("Node", ".spec.node"),
        Column("Job", ".spec.job"),
        Column("Requester", ".spec.requester.name"),
        Column("State", ".spec.progress.state"),
        Column("Reason", ".spec.progress.reason"),
        Column("Ended", ".spec.progress.endedAt", "date"),
        Column("Message", ".spec.progress.message", wide=True),
    )
    spec: NodeOperationSpec

    @property
    def progress(self) -> Progress:
        return self.spec.progress

    @property
    def cluster_key(self) -> Key:
        return Key(self.namespace, self.spec.cluster)

    def with_progress(self, progress: Progress) -> "NodeOperation":
        return replace(self, spec=replace(self.spec, progress=progress))
