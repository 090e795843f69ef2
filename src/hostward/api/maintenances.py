"""NodeMaintenance: a node out of service."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field

from hostward.api.maintenance_reasons import MaintenanceReason
from hostward.api.meta import Condition, Model, Time, find_condition, is_condition_true
from hostward.api.names import attempt_of
from hostward.api.reasons import CommonReason, Health, Severity
from hostward.api.schema import (
    READY_COLUMNS,
    Column,
    Duration,
    Name,
    OwnResource,
    Rule,
    Status,
    Writer,
    condition_column,
    immutable,
    own_kind,
)

DRAINED = "Drained"
"""The condition that says that the node is cordoned, and that every pod that had to leave has left."""
NOTICE_PERIOD = "hostward.dev/notice-period"
"""Annotation on a pod: how long before evictions it wants to be told, such as 10m."""
MACHINE_DELETED = "MachineDeleted"
"""The reason of the maintenance that drains a deleted machine's node."""


class NodeMaintenanceSpec(Model):
    """Which node to take out of service, and how."""

    RULES = (
        *map(immutable, ("cluster", "node", "reboot")),
        Rule("!self.reboot || self.willReturn", "a node that is rebooted will return: leave willReturn out"),
        Rule("duration(self.drainTimeout) > duration('0s')", "drainTimeout must be more than 0s"),
    )
    cluster: Name
    """The HostwardCluster."""
    node: Name
    """The Node's name in it."""
    reason: Annotated[str, Meta(max_length=256)] = "Maintenance"
    """Why. Workloads are told this."""
    notice_period: Duration | None = None
    """How long workloads have from the notice to the first eviction. Left out: 30s, or none if no pod runs there."""
    max_notice_period: Duration = "15m"
    """The longest notice that a pod gets by its annotation hostward.dev/notice-period."""
    drain_timeout: Duration = "10m"
    """How long evictions may take. After that the notice is withdrawn and the node is uncordoned."""
    will_return: bool = True
    """Whether the node is expected back. Workloads are told this."""
    reboot: bool = False
    """Whether to reboot the host once it is drained, and to put the node back in service when it is Ready again."""
    evict_unmanaged_pods: bool = False
    """Consent to evict pods that no controller will make again."""
    delete_empty_dir_data: bool = False
    """Consent to evict pods with an emptyDir volume, whose data is then lost."""
    keep_pods: bool = False
    """Warn and cordon, and evict nothing: for a node whose pods have nowhere to go. It then counts as drained."""


class MaintenancePhase(StrEnum):
    """How far a maintenance has come."""

    PENDING = "Pending"
    NOTIFYING = "Notifying"
    DRAINING = "Draining"
    DRAINED = "Drained"
    REBOOTING = "Rebooting"
    WITHDRAWING = "Withdrawing"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class Blocker(Model):
    """A pod that has not left."""

    pod: str
    """Its namespace and name."""
    reason: str
    """DisruptionBudget, Unmanaged, EmptyDir, Refused or Terminating."""
    budgets: tuple[str, ...] = ()
    """The PodDisruptionBudgets, in its namespace, that keep it."""
    message: str = ""
    """The cause, for a person."""


class NodeMaintenanceStatus(Status):
    """What the hub has observed."""

    phase: MaintenancePhase | None = None
    """The phase. In Succeeded and Failed the node is as it was found."""
    notified_at: Time | None = None
    """When the notice was put on the Node."""
    deadline: Time | None = None
    """When the notice period ends."""
    draining_since: Time | None = None
    """What drainTimeout counts from."""
    newest_pod: Time | None = None
    """When the newest pod that was there at the cordon was made, by the cluster's own clock."""
    pods_left: int = 0
    """How many pods have yet to leave."""
    blockers: tuple[Blocker, ...] = ()
    """The first 20 of them."""
    waits_for: tuple[str, ...] = ()
    """With QuorumAtRisk: the control planes whose operations must end first. Empty if one has to be mended."""
    attempt: int = 0
    """The value of hostward.dev/attempt that this status is about."""

    @property
    def is_drained(self) -> bool:
        return is_condition_true(self.conditions, DRAINED)


class NodeMaintenance(OwnResource):
    """Takes a node out of service: warns its workloads, cordons it and drains it. Deleting it puts the node back."""

    KIND = own_kind("NodeMaintenance", namespaced=True)
    NOUN = "maintenance"
    RESUMES_WITH_OWNER = True
    WRITER = Writer.TEAM
    REASONS = MaintenanceReason
    COLUMNS = (
        Column("Cluster", ".spec.cluster"),
        Column("Node", ".spec.node"),
        Column("Phase", ".status.phase"),
        condition_column("Drained", DRAINED),
        *READY_COLUMNS[1:],
    )
    spec: NodeMaintenanceSpec
    status: NodeMaintenanceStatus = field(default_factory=NodeMaintenanceStatus)

    @property
    def is_observed(self) -> bool:
        """Whether its status is about its present spec and attempt."""
        return (self.status.observed_generation, self.status.attempt) == (self.metadata.generation, attempt_of(self))

    @property
    def waits_for_slot(self) -> bool:
        """Whether it has not begun, because another operation has a control plane down."""
        return self.status.phase is MaintenancePhase.PENDING and bool(self.status.waits_for)

    @property
    def is_drained(self) -> bool:
        """Whether the node is drained as the present spec asks, and the maintenance is not being ended."""
        return self.is_observed and self.status.is_drained and not self.deleting

    @property
    def has_ended(self) -> bool:
        """Whether the node is back in service, or is being put back."""
        return self.has_failed or self.status.phase in (MaintenancePhase.SUCCEEDED, MaintenancePhase.WITHDRAWING)

    @property
    def has_failed(self) -> bool:
        """Whether it has failed. A changed spec, or a raised attempt, starts it again."""
        return self.is_observed and self.status.phase is MaintenancePhase.FAILED

    def health_when_not_ready(self, failing: Condition) -> Health:
        if failing.reason == MaintenanceReason.QUORUM_AT_RISK and self.status.waits_for:  # those operations will end
            return Health(Severity.UNDER_WAY, "waiting", failing.reason, failing.message)
        return super().health_when_not_ready(failing)

    def health_despite_ready(self, ready: Condition) -> Health | None:
        if self.status.phase is MaintenancePhase.DRAINED:
            return Health(Severity.UNDER_WAY, "drained", ready.reason, ready.message)
        return None

    def overdue_health(self, now: datetime) -> Health | None:
        """A maintenance waits for ever for a node that it has rebooted, so a person is told after half an hour."""
        drained = find_condition(self.conditions, DRAINED)
        since = drained.last_transition_time if drained else None
        if self.status.phase is not MaintenancePhase.REBOOTING or not since or now - since <= timedelta(minutes=30):
            return None
        message = f"Its node has not come back from a reboot since {since:%Y-%m-%d %H:%M} UTC. Look at its console."
        return CommonReason.OVERDUE.health(message, summary="its node has not come back from a reboot")
