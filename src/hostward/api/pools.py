"""HostGrant and HostPool: which hosts a team may take, and those that it holds."""

from typing import Annotated, Literal

from msgspec import Meta, field

from hostward.api.meta import Model, Time
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.schema import READY_COLUMNS, Column, Label, OwnResource, Rule, Status, own_kind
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
    """The hub's own notes, by which a limit holds while several claims are under way."""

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


class HostGrant(OwnResource):
    """Lets a team take hosts. Changing or deleting it takes no host away."""

    KIND = own_kind("HostGrant", namespaced=False)
    COLUMNS = (
        Column("Team", ".spec.namespace"),
        Column("Hosts", ".status.hosts", "integer"),
        Column("Max", ".spec.maxHosts", "integer"),
        *READY_COLUMNS,
    )
    spec: HostGrantSpec
    status: HostGrantStatus = field(default_factory=HostGrantStatus)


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
    """A label, such as a rack's. Hosts are taken, and given to machines, as evenly over its values as stock allows."""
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


class HostPool(OwnResource):
    """The hosts that a team holds."""

    KIND = own_kind("HostPool", namespaced=True)
    SCALES = True
    COLUMNS = (
        Column("Wanted", ".spec.replicas", "integer"),
        Column("Hosts", ".status.replicas", "integer"),
        Column("Idle", ".status.idle", "integer"),
        *READY_COLUMNS,
    )
    spec: HostPoolSpec = field(default_factory=HostPoolSpec)
    status: HostPoolStatus = field(default_factory=HostPoolStatus)
