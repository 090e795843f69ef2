"""AgentUpgrade and AgentMove: what an administrator asks of the agents themselves."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field

from hostward.api.hub_address import Port
from hostward.api.meta import Model
from hostward.api.reasons import NextCommand, Reason, healthy, needs_you, under_way
from hostward.api.schema import READY_COLUMNS, Column, Duration, OwnResource, Rule, Status, immutable, own_kind
from hostward.api.selectors import Selector
from hostward.api.tasks import Build
from hostward.base.net import host_port

MOVE_NAME = "hub"
"""The name of the one AgentMove."""
MOVED = "Moved"
"""The condition, on a Host or a cluster, that says how far its agent has followed the AgentMove."""


class AgentUpgradePhase(StrEnum):
    """Where an AgentUpgrade is in its life."""

    RUNNING = "Running"
    WAITING = "Waiting"
    HALTED = "Halted"
    SUCCEEDED = "Succeeded"
    SUPERSEDED = "Superseded"


class AgentUpgradeSpec(Model):
    """Which hosts get the hub's agent, and how fast."""

    RULES = (
        immutable("build"),
        Rule(
            "!has(self.connectTimeout) || (duration(self.connectTimeout) >= duration('15s')"
            " && duration(self.connectTimeout) <= duration('1h'))",
            "connectTimeout must be between 15s and 1h",
        ),
    )
    selector: Selector = field(default_factory=Selector)
    build: Build = ""
    """The build to install, which must be the hub's. Left out: the hub writes its own here."""
    max_parallel: Annotated[int, Meta(ge=1, le=1000)] = 20
    """How many hosts may upgrade at once. It begins with one, and each success allows one more."""
    max_failed: Annotated[int, Meta(ge=0)] = 0
    """How many hosts may fail before no further one begins."""
    connect_timeout: Duration = "3m"
    """How long a new agent has to connect, before its host goes back to the old one."""


class AgentUpgradeStatus(Status):
    """What the hub has observed. Each host's progress is in its HostTask."""

    phase: AgentUpgradePhase | None = None
    """Where it is in its life. Waiting: only offline hosts are left. Superseded: the hub has another build now."""
    total: int = 0
    """How many hosts it selects."""
    current: int = 0
    """How many run the build."""
    active: int = 0
    """How many are upgrading."""
    waiting: int = 0
    """How many are online, and have not begun."""
    offline: int = 0
    """How many are offline, and are upgraded when they are back."""
    failed: int = 0
    """How many have failed, and kept their old agent."""
    skipped: int = 0
    """How many cannot be upgraded by the hub."""
    attempt: int = 0
    """The value of hostward.dev/attempt that this status speaks of."""


_LIST_BEHIND = NextCommand("To see each host", "agents list --behind", for_administrator=True)


class AgentUpgradeReason(Reason):
    """Why an AgentUpgrade has finished or not."""

    UPGRADED = healthy(
        "Upgraded", "No host is left to upgrade. Some may have been skipped, or have failed within `maxFailed`."
    )
    UPGRADING = under_way("Upgrading", "Hosts are being upgraded.", _LIST_BEHIND, state="upgrading")
    HOSTS_BUSY = under_way(
        "HostsBusy", "The hosts that are left are running other tasks.", _LIST_BEHIND, state="upgrading"
    )
    HOSTS_SILENT = needs_you(
        "HostsSilent", "Hosts went offline during their upgrade, and still count against `maxParallel`.", _LIST_BEHIND
    )
    HOSTS_OFFLINE = under_way(
        "HostsOffline", "The hosts that are left are offline. Each is upgraded when it is back.", _LIST_BEHIND
    )
    PREPARING_BUNDLE = under_way(
        "PreparingBundle",
        "The hub is building the agent's bundle for a host's architecture.",
        _LIST_BEHIND,
        state="upgrading",
    )
    NO_BUNDLE = needs_you(
        "NoBundle", "The hub has failed to build the agent's bundle, and tries again each minute.", _LIST_BEHIND
    )
    TOO_MANY_FAILED = needs_you(
        "TooManyFailed",
        "More hosts have failed than `maxFailed` allows, so the upgrade has halted.",
        _LIST_BEHIND,
        state="halted",
    )
    SUPERSEDED = healthy(
        "Superseded", "The hub has another build of the agent now.", state="ended", conditions=("Ready=False",)
    )


class AgentUpgrade(OwnResource):
    """Gives hosts the hub's build of the agent, a few at a time. Deleting it lets those that have begun finish."""

    KIND = own_kind("AgentUpgrade", namespaced=False)
    NOUN = "agent-upgrade"
    REASONS = AgentUpgradeReason
    COLUMNS = (
        Column("Build", ".spec.build"),
        Column("Phase", ".status.phase"),
        Column("Done", ".status.current", "integer"),
        Column("Failed", ".status.failed", "integer"),
        Column("Hosts", ".status.total", "integer"),
        *READY_COLUMNS[1:],
    )
    spec: AgentUpgradeSpec = field(default_factory=AgentUpgradeSpec)
    status: AgentUpgradeStatus = field(default_factory=AgentUpgradeStatus)

    @property
    def has_ended(self) -> bool:
        return self.status.phase in (AgentUpgradePhase.SUCCEEDED, AgentUpgradePhase.SUPERSEDED)


class AgentMoveSpec(Model):
    """The hub's new address."""

    host: Annotated[str, Meta(pattern=r"^[a-z0-9:]([-a-z0-9.:]*[a-z0-9:])?$", max_length=253)]
    """A DNS name or an IP address."""
    link_port: Port = 7443
    """The port for agents."""
    web_port: Port = 7444
    """The HTTPS port, from which hosts download the agent."""

    def __str__(self) -> str:
        return f"{host_port(self.host, self.link_port)} (HTTPS {self.web_port})"


class AgentMoveStatus(Status):
    """What the hub has observed. Each agent's progress is the condition Moved of its Host or cluster."""

    total: int = 0
    """How many agents there are, of hosts and of clusters."""
    moved: int = 0
    """How many have connected at the new address."""
    told: int = 0
    """How many have stored it, and use the old one until it works."""
    untold: int = 0
    """How many do not have it."""


class MoveReason(Reason):
    """How far all agents have followed an AgentMove. One agent's condition Moved has the same reasons."""

    MOVED = healthy("Moved", "Every agent has connected at the new address. The old address may go.")
    TOLD = healthy("Told", "Every agent has at least stored the new address. The old address may go.")
    NOT_TOLD = under_way(
        "NotTold",
        "Some agents do not have the new address. They may be offline, paused, not approved or too old.",
        NextCommand("To see who has not been told", "agents list", for_administrator=True),
        state="moving",
    )


class AgentMove(OwnResource):
    """Tells every agent the hub's new address. Each keeps the old one until this hub admits it at the new one."""

    KIND = own_kind("AgentMove", namespaced=False)
    NOUN = "agent-move"
    REASONS = MoveReason
    RULES = (Rule(f"self.metadata.name == '{MOVE_NAME}'", f"a hub has one address, so the name must be {MOVE_NAME}"),)
    COLUMNS = (
        Column("To", ".spec.host"),
        Column("Moved", ".status.moved", "integer"),
        Column("Told", ".status.told", "integer"),
        Column("Agents", ".status.total", "integer"),
        *READY_COLUMNS,
    )
    spec: AgentMoveSpec
    status: AgentMoveStatus = field(default_factory=AgentMoveStatus)
