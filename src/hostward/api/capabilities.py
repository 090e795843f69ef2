"""ClusterCapability turns an add-on on in a cluster. CapabilityCheckpoint stores what an add-on has collected."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, field
from msgspec.structs import force_setattr

from hostward.api.capability_reasons import ClusterCapabilityReason
from hostward.api.meta import Key, Model, Time
from hostward.api.names import command_line, is_paused
from hostward.api.schema import (
    READY_COLUMNS,
    Column,
    Duration,
    Label,
    Name,
    OwnResource,
    Rule,
    Status,
    Writer,
    immutable,
    own_kind,
)
from hostward.base.json_text import NESTING_LIMIT, is_nested_too_deeply

MAX_ENTRIES = 50
"""The limit for an uninstall's log, and for its transitions."""


class Uninstall(Model):
    """Set this to stop the capability at once, and remove it later. Unset it to cancel that, or to install again."""

    RULES = (
        Rule(
            "!has(self.requestedAt) || self.requestedAt < timestamp('3000-01-01T00:00:00Z')",
            "requestedAt is too far ahead; leave it out",
        ),
    )
    initial_delay: Duration = ""
    """How long after `requestedAt` nothing is removed. Left out: no time."""
    delete_stored_data: bool = False
    """Whether to delete what the hub has stored of it."""
    requested_at: Time | None = None
    """When the hub first saw this. Set by the hub."""


class ClusterCapabilitySpec(Model):
    """Which capability runs in which cluster, and how."""

    RULES = (immutable("cluster"), immutable("capability"))
    cluster: Name
    """The HostwardCluster."""
    capability: Label
    """One of those that `hostward capability info` lists."""
    config: dict[str, Any] = field(default_factory=dict)
    """The capability's own settings."""
    uninstall: Uninstall | None = None

    def __post_init__(self) -> None:
        if is_nested_too_deeply(self.config):
            raise ValueError(f"config has more than {NESTING_LIMIT} levels")


class UninstallState(StrEnum):
    """The state of an uninstall."""

    PENDING = "Pending"
    RUNNING = "Running"
    COMPLETED = "Completed"
    FAILED = "Failed"
    CANCELED = "Canceled"


class Progress(Model):
    """How far an uninstall is. Its three steps are: the agent stops, the delay ends, and the rest is removed."""

    current: int
    """How many steps are done."""
    total: int
    """How many steps there are."""


class LogEntry(Model):
    """One thing that happened."""

    timestamp: Time
    """When it happened."""
    level: Literal["info", "warning", "error"]
    """How severe it is."""
    message: str
    """What happened."""


class Transition(Model):
    """One change of state."""

    timestamp: Time
    """When the state changed."""
    state: UninstallState
    """The new state."""


class UninstallStatus(Model):
    """The latest uninstall. It is kept after it has ended."""

    state: UninstallState
    """The state. An uninstall that has Failed is tried again."""
    requested_at: Time
    """When it was asked for."""
    due_at: Time
    """When its delay ends."""
    progress: Progress
    delete_stored_data: bool = False
    """Whether it deletes the stored data."""
    stopped: bool = False
    """Whether the agent has confirmed that the capability no longer runs, or there is no agent to wait for."""
    committed: bool = False
    """Whether removing has begun, so that it can no longer be cancelled."""
    logs: Annotated[tuple[LogEntry, ...], Meta(max_length=MAX_ENTRIES)] = ()
    """What happened, with the newest last."""
    transitions: Annotated[tuple[Transition, ...], Meta(max_length=MAX_ENTRIES)] = ()
    """The states that it has had."""


class Sync(Model):
    """What the cluster agent last reported about the capability."""

    at: Time
    """When the report came."""
    enabled: bool = False
    """Whether the capability runs."""
    revision: str = ""
    """The revision of the configuration that the agent has."""
    generation: int = 0
    """The generation that this configuration is up to date with, if it is."""
    error: str = ""
    """Why the agent could not take the configuration."""
    agent_too_old: bool = False
    """Whether that is because the agent does not have this capability."""

    def __post_init__(self) -> None:
        """Set the field for a status that release 0.1.0 stored, which has only the agent's message."""
        if self.error == "This agent is too old to know this setting.":
            force_setattr(self, "agent_too_old", True)


class ClusterCapabilityStatus(Status):
    """What the hub has observed. Every condition but Ready is reported by the cluster agent."""

    sync: Sync | None = None
    uninstall: UninstallStatus | None = None


class ClusterCapability(OwnResource):
    """Turns an add-on on in a cluster. Deleting it is an uninstall."""

    KIND = own_kind("ClusterCapability", namespaced=True, plural="clustercapabilities")
    NOUN = "capability"
    WRITER = Writer.TEAM
    FOLLOWS_A_MOVE = True
    REASONS = ClusterCapabilityReason
    RULES = (
        Rule(
            "!has(oldSelf.spec.uninstall) || has(self.spec.uninstall) || !has(oldSelf.status) "
            "|| !has(oldSelf.status.uninstall) || !has(oldSelf.status.uninstall.committed) "
            "|| oldSelf.status.uninstall.state == 'Completed'",
            "the uninstall has begun to remove things, and can no longer be cancelled",
        ),
    )
    COLUMNS = (
        Column("Cluster", ".spec.cluster"),
        Column("Capability", ".spec.capability"),
        Column("Enabled", ".status.sync.enabled", "boolean"),
        *READY_COLUMNS,
    )
    spec: ClusterCapabilitySpec
    status: ClusterCapabilityStatus = field(default_factory=ClusterCapabilityStatus)

    @property
    def cluster_key(self) -> Key:
        return Key(self.namespace, self.spec.cluster)

    @property
    def paused(self) -> bool:
        return is_paused(self)

    @property
    def wanted(self) -> bool:
        """Whether the capability is to run: it is neither being deleted nor being uninstalled."""
        return not (self.deleting or self.spec.uninstall)

    @property
    def uninstalling(self) -> UninstallStatus | None:
        """The record of the uninstall that is asked for now, and not of an earlier one."""
        record, asked = self.status.uninstall, self.spec.uninstall
        return record if record and asked and record.requested_at == asked.requested_at else None

    @property
    def uninstalled(self) -> bool:
        """Whether the uninstall that is asked for now is complete."""
        return self.uninstalling is not None and self.uninstalling.state is UninstallState.COMPLETED

    def command(self, verb: str, *flags: str) -> str:
        """Give a `hostward capability` command about this resource, for a message."""
        return command_for(self.cluster_key, verb, self.spec.capability, *flags)


def command_for(cluster: Key, *words: str) -> str:
    """Give a `hostward capability` command about this cluster, for a message."""
    return command_line(cluster.namespace, "capability", *words, "--cluster", cluster.name)


def in_force(of_cluster: Iterable[ClusterCapability], capability: str) -> ClusterCapability | None:
    """Pick the resource that counts for a capability: the oldest of the cluster's that has not been uninstalled."""
    rivals = (each for each in of_cluster if each.spec.capability == capability)
    return min(rivals, key=lambda each: (each.uninstalled, each.metadata.creation_timestamp, each.name), default=None)


class CapabilityCheckpointSpec(Model):
    """One part of a checkpoint. The first part names the others, and is written last."""

    format: int
    """The version of the data's form."""
    digest: str
    """The SHA-256 of all parts' data."""
    parts: Annotated[int, Meta(ge=1, le=256)]
    """How many parts there are."""
    saved_at: Time
    """When it was written."""
    as_of: Time
    """When its items were last known to be right."""
    data: bytes
    """A piece of the items, as JSON in zlib."""


class CapabilityCheckpoint(OwnResource):
    """What a capability has collected, as the hub saves it. It goes with its cluster."""

    KIND = own_kind("CapabilityCheckpoint", namespaced=True)
    WRITER = Writer.HUB
    IS_READ_BY_PEOPLE = False
    CACHED = False
    COLUMNS = (Column("Parts", ".spec.parts", "integer"), Column("Saved", ".spec.savedAt", "date"))
    spec: CapabilityCheckpointSpec
