"""HostGrant and HostPool: which hosts a team may take, and those that it holds."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, field

from hostward.api.meta import Condition, Model, Time, find_condition
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.reasons import Health, NextCommand, Reason, healthy, needs_you, under_way
from hostward.api.schema import READY_COLUMNS, Column, Label, OwnResource, Rule, Status, Writer, own_kind
from hostward.api.selectors import LabelKey, Selector
from hostward.base.sizes import SIZE

MOST_HOSTS = 100_000
WITHIN_GRANTS = "WithinGrants"
"""The condition of a pool that is False while it holds hosts that its team could not take now."""

Count = Annotated[int, Meta(ge=0, le=MOST_HOSTS)]
Size = Annotated[str, Meta(pattern=SIZE, max_length=24)]


class Reservation(Model):
    """A host that a hub is about to take. It counts until the Host has changed."""

    host: str
    """Its name."""
    generation: int
    """The Host's generation before the claim."""
    at: Time
    """When it was made."""


class Tally(Model):
    """The hub's record of claims that are under way, by which a limit holds while several are made at once."""

    reserved: tuple[Reservation, ...] = ()
    """Claims that may not show on their Hosts yet."""
    hosts_version: str = ""
    """The resource version of Hosts by which all earlier claims show."""


class HostGrantSpec(Model):
    """Which team may take which hosts."""

    RULES = (Rule(f"self.__namespace__ != '{SYSTEM_NAMESPACE}'", f"no grant may name {SYSTEM_NAMESPACE}"),)
    namespace: Label
    """The team."""
    selector: Selector = field(default_factory=Selector)
    """The hosts that it may take. Left out: every host."""
    max_hosts: Count | None = None
    """How many such hosts it may hold, in all its pools and whatever its other grants say. Left out: no limit."""


class HostGrantStatus(Status):
    """What the hub has observed."""

    hosts: int | None = None
    """How many hosts the team holds that match the selector."""
    tally: Tally | None = None


class GrantReason(Reason):
    """Why a HostGrant is Ready or not."""

    WITHIN_QUOTA = healthy("WithinQuota", "The team holds no more than `maxHosts` under the grant, or it has no limit.")
    OVER_QUOTA = needs_you(
        "OverQuota",
        "The team holds more hosts than `maxHosts`. No host is taken away.",
        NextCommand("To see the team's pools", "pool list --namespace {team}"),
        state="warning",
    )


class HostGrant(OwnResource):
    """Lets a team take hosts. Changing or deleting it takes no host away."""

    KIND = own_kind("HostGrant", namespaced=False)
    NOUN = "grant"
    STATE_IF_UNKNOWN = "warning"
    FOLLOWS_A_MOVE = True
    REASONS = GrantReason
    COLUMNS = (
        Column("Team", ".spec.namespace"),
        Column("Hosts", ".status.hosts", "integer"),
        Column("Max", ".spec.maxHosts", "integer"),
        *READY_COLUMNS,
    )
    spec: HostGrantSpec
    status: HostGrantStatus = field(default_factory=HostGrantStatus)

    @property
    def visible_to_teams(self) -> tuple[str, ...]:
        return (self.spec.namespace,)


class Requirements(Model):
    """The least that a host must report."""

    cpus: Annotated[int, Meta(ge=1)] | None = None
    """Logical CPUs."""
    memory: Size | None = None
    """Usable memory, such as 15Gi. A host reports a little less than is fitted."""
    disk: Size | None = None
    """The size of its largest disk, such as 500G."""
    architecture: Literal["amd64", "arm64"] | None = None
    """Its architecture."""


class HostPoolSpec(Model):
    """Which hosts the pool takes, and how many."""

    replicas: Count | None = None
    """How many hosts it holds, with machines or idle. Left out: one for each of its machines."""
    selector: Selector = field(default_factory=Selector)
    """Narrows the hosts that the team's grants allow. Left out: any of them."""
    requirements: Requirements | None = None
    spread_by: LabelKey | None = None
    """A label, such as a rack's. Hosts are taken, and given to machines, as evenly over its values as possible."""
    wipe_volumes: bool = False
    """Whether each clean-up of its hosts deletes the files that the team made in hostPath and local volumes.
    Otherwise a host with such data is kept for the team."""


class HostPoolStatus(Status):
    """What the hub has observed."""

    replicas: int = 0
    """How many hosts it holds."""
    idle: int = 0
    """How many of those run no machine."""
    tally: Tally | None = None


_SHOW_POOL = NextCommand("To see its hosts", "pool show {name}")
_LIST_GRANTS = NextCommand("To see the grants", "grant list", for_administrator=True)
_ENROL_MORE = NextCommand("To enrol more hosts", "token create", for_administrator=True)
_LIST_MACHINES = NextCommand("To see what runs on its hosts", "machine list")
_OUTSIDE_GRANTS = ("WithinGrants=False",)


class PoolReason(Reason):
    """Why a HostPool has the hosts that it wants or not, and whether grants cover them."""

    FULL = healthy("Full", "The pool holds as many hosts as `replicas` asks for.")
    FOLLOWS_MACHINES = healthy("FollowsMachines", "The pool has no `replicas`, and takes one host for each machine.")
    FILLING = under_way("Filling", "The pool is taking hosts.", _SHOW_POOL, state="filling")
    WAITING_FOR_CLEAN_UP = under_way(
        "WaitingForCleanUp", "Matching hosts are being cleaned, or are quarantined.", _SHOW_POOL, state="filling"
    )
    QUOTA_REACHED = needs_you(
        "QuotaReached",
        "A grant's `maxHosts` stops the pool from growing. The message names the grant.",
        _LIST_GRANTS,
        _SHOW_POOL,
        state="short",
    )
    NO_GRANT = needs_you(
        "NoGrant",
        "No grant lets the team take hosts.",
        NextCommand("To let the team take hosts", "grant create {team} --team {team}", for_administrator=True),
        _SHOW_POOL,
        state="short",
    )
    NO_MATCH = needs_you(
        "NoMatch",
        "No host that the team may take matches. The message says which requirement the hosts miss.",
        _ENROL_MORE,
        _SHOW_POOL,
        state="short",
    )
    NO_FREE_HOST = needs_you(
        "NoFreeHost",
        "Every matching host is in use, offline, paused, not approved, or kept for another team.",
        _ENROL_MORE,
        _SHOW_POOL,
        state="short",
    )
    POOL_DISABLED = needs_you(
        "PoolDisabled",
        "The pool has the annotation `baremetalpool.kanod.io/disabled`, and takes no new host. Its idle hosts still go"
        " to machines.",
        _SHOW_POOL,
        state="short",
    )
    HOSTS_IN_USE = needs_you(
        "HostsInUse", "The pool has too many hosts, and they run machines.", _LIST_MACHINES, _SHOW_POOL
    )
    NETWORK_NOT_BOUND = needs_you(
        "NetworkNotBound", "A Network names the pool, and has not bound it yet. The pool's machines wait.", _SHOW_POOL
    )
    DELETING = needs_you("Deleting", "The pool was deleted, and still holds hosts.", _LIST_MACHINES, _SHOW_POOL)
    GRANTED = healthy("Granted", "Grants cover every host that the pool holds.", conditions=("WithinGrants=True",))
    NOT_GRANTED = needs_you(
        "NotGranted",
        "No grant covers some of the pool's hosts. No host is taken away.",
        _LIST_GRANTS,
        _SHOW_POOL,
        state="warning",
        conditions=_OUTSIDE_GRANTS,
    )
    OVER_QUOTA = needs_you(
        "OverQuota",
        "The team holds more hosts than a grant allows. No host is taken away.",
        _LIST_GRANTS,
        _SHOW_POOL,
        state="warning",
        conditions=_OUTSIDE_GRANTS,
    )


class PoolEvent(StrEnum):
    """The reasons of a pool's Events."""

    TOOK = "Took"
    GAVE_BACK = "GaveBack"


class HostPool(OwnResource):
    """The hosts that a team holds."""

    KIND = own_kind("HostPool", namespaced=True)
    NOUN = "pool"
    STATE_IF_UNKNOWN = "short"
    WRITER = Writer.TEAM
    FOLLOWS_A_MOVE = True
    REASONS = PoolReason
    SCALES = True
    COLUMNS = (
        Column("Wanted", ".spec.replicas", "integer"),
        Column("Hosts", ".status.replicas", "integer"),
        Column("Idle", ".status.idle", "integer"),
        *READY_COLUMNS,
    )
    spec: HostPoolSpec = field(default_factory=HostPoolSpec)
    status: HostPoolStatus = field(default_factory=HostPoolStatus)

    def health_despite_ready(self, ready: Condition) -> Health | None:
        within_grants = find_condition(self.conditions, WITHIN_GRANTS)
        return self.health_when_not_ready(within_grants) if within_grants and within_grants.status == "False" else None
