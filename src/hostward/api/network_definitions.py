"""NetworkDefinition describes a network whose addresses this hub leases out. AddressLease records one such address."""

from typing import Annotated, Literal

from msgspec import Meta, field

from hostward.api.ipv4 import Address, Cidr, Mac, cel_number, cel_within
from hostward.api.meta import Condition, Model, Time
from hostward.api.network_reasons import NetworkDefinitionReason
from hostward.api.networks import DEFAULT_BINDING
from hostward.api.reasons import Health
from hostward.api.schema import (
    READY_COLUMNS,
    Column,
    Duration,
    Label,
    OwnResource,
    PublicKey,
    Rule,
    Status,
    condition_column,
    keyed_by,
    own_kind,
)
from hostward.base.clock import parse_duration

DHCP_SERVING = "DhcpServing"
"""The condition of a definition that says what its DHCP host last reported."""
DEFAULT_LEASE_TIME = "1h"
MAX_RESERVED = 256
MAX_LEASES = 20_000
INTERFACE = r"^[A-Za-z0-9_][-A-Za-z0-9_.]{0,14}$"


class AddressRange(Model):
    """The addresses that are lent. Left out: all of the network's."""

    RULES = (Rule(f"{cel_number('self.start')} <= {cel_number('self.end')}", "start must not come after end"),)
    start: Address
    """The first address."""
    end: Address
    """The last address."""


class Reserved(Model):
    """An address that is kept for one purpose."""

    address: Address
    """The address."""
    name: Label | None = None
    """What it is for, such as a control plane's virtual address."""
    mac: Mac | None = None
    """The MAC of the one NIC that may have the address. Left out: no host is ever offered it."""

    @property
    def description(self) -> str:
        """The reservation in a few words, for a message."""
        return f"reserved for {self.name}" if self.name else "reserved"


class Binding(Model):
    """A rule that picks a host's NIC.

    Of the NICs that match, one with the default route is taken, or else the first.
    """

    name: Label
    """The name by which a Network refers to this binding."""
    interface: Annotated[str, Meta(pattern=r"^[-A-Za-z0-9_.*?]+$", max_length=32)] | None = None
    """The NIC's name, in which * and ? are wildcards. Left out: any."""
    mac_prefix: Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){0,5}$", max_length=17)] | None = None
    """The prefix of the NIC's MAC. Left out: any."""


class User(Model):
    """Someone who may call the broker about this network."""

    kind: Literal["Team", "User", "Group"]
    """Team: a namespace of this hub, whose pools need no signer. User, Group: as this hub's store knows them."""
    name: Annotated[str, Meta(min_length=1, max_length=253)]
    """The name."""


class Signer(Model):
    """Another hub that is trusted to sign for its own pools. `hostward network identity` prints both values there."""

    hub: Label
    """The hub's name, with which its pools' names begin."""
    public_key: PublicKey
    """The hub's Ed25519 key, in base64."""


class Dhcp(Model):
    """Where dnsmasq runs. Left out: there is no DHCP."""

    RULES = (
        Rule(
            "!has(self.leaseTime) || (duration(self.leaseTime) >= duration('2m') "
            "&& duration(self.leaseTime) <= duration('720h'))",
            "leaseTime must be from 2m to 720h",
        ),
    )
    host: Label
    """An enrolled host that has dnsmasq, and an address of its own on the network."""
    interface: Annotated[str, Meta(pattern=INTERFACE, max_length=15)]
    """That host's NIC on the network."""
    lease_time: Duration = ""
    """The DHCP lease time. A released address is not reused for this long. Left out: 1h."""

    @property
    def lease_seconds(self) -> int:
        return int(parse_duration(self.lease_time or DEFAULT_LEASE_TIME).total_seconds())


def _in_range(address: str) -> str:
    start, end, number = map(cel_number, ("self.range.start", "self.range.end", address))
    return f"(has(self.range) ? {start} <= {number} && {number} <= {end} : {cel_within(address, 'self.cidr')})"


def _no_reservation(test: str, words: str) -> Rule:
    first = f"self.reserved.filter(r, {test})[0].address"
    return Rule(
        f"!has(self.reserved) || !self.reserved.exists(r, {test})",
        f"a reserved address {words}",
        f"'the reserved address %s {words}'.format([{first}])",
    )


class NetworkDefinitionSpec(Model):
    """The network, and who may borrow from it."""

    RULES = (
        Rule("self.cidr == oldSelf.cidr", "cidr cannot be changed"),
        Rule(
            "has(self.site) == has(oldSelf.site) && (!has(self.site) || self.site == oldSelf.site)",
            "site cannot be changed",
        ),
        Rule(f"!has(self.gateway) || {cel_within('self.gateway', 'self.cidr')}", "gateway is outside cidr"),
        Rule(
            f"!has(self.range) || ({cel_within('self.range.start', 'self.cidr')} "
            f"&& {cel_within('self.range.end', 'self.cidr')})",
            "range is outside cidr",
        ),
        _no_reservation("has(self.gateway) && r.address == self.gateway", "is the gateway"),
        _no_reservation(f"!{_in_range('r.address')}", "is outside the range that is lent"),
    )
    cidr: Cidr
    """The network, such as 10.20.0.0/24."""
    site: Label | None = None
    """Where the network is. The ranges of one site's definitions may not overlap; those of two sites may."""
    range: AddressRange | None = None
    gateway: Address | None = None
    """The default route that hosts are told. It is never lent."""
    dns: Annotated[tuple[Address, ...], Meta(max_length=8)] = ()
    """The name servers that hosts are told. They are never lent."""
    reserved: Annotated[tuple[Reserved, ...], keyed_by("address", most=MAX_RESERVED)] = ()
    """Addresses in the range that are kept back."""
    bindings: Annotated[tuple[Binding, ...], keyed_by("name", most=32)] = ()
    """The rules by which a pool's hosts' NICs may be picked. Left out: one, named default, that matches any NIC."""
    users: Annotated[tuple[User, ...], Meta(max_length=128)] = ()
    """Who may attach pools. Removing a user detaches nothing."""
    signers: Annotated[tuple[Signer, ...], keyed_by("hub", most=128)] = ()
    """The other hubs whose pools may be attached."""
    dhcp: Dhcp | None = None

    @property
    def bindings_by_name(self) -> dict[str, Binding]:
        return {each.name: each for each in self.bindings or (Binding(name=DEFAULT_BINDING),)}

    @property
    def teams(self) -> list[str]:
        return [user.name for user in self.users if user.kind == "Team"]


class NetworkDefinitionStatus(Status):
    """What the hub has observed."""

    leased: int | None = None
    """How many addresses are leased, or released and not yet reusable."""
    free: int | None = None
    """How many addresses can still be leased to any host."""
    pools: tuple[str, ...] = ()
    """The pools that are bound, as hub.team.pool."""


class NetworkDefinition(OwnResource):
    """A network that this hub lends out. Hostward does not configure switches: the cables are yours."""

    KIND = own_kind("NetworkDefinition", namespaced=False)
    NOUN = "definition"
    FOLLOWS_A_MOVE = True
    REASONS = NetworkDefinitionReason
    RULES = (
        Rule("size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')", "the name must be a DNS label"),
    )
    COLUMNS = (
        Column("CIDR", ".spec.cidr"),
        Column("Site", ".spec.site"),
        Column("Leased", ".status.leased", "integer"),
        Column("Free", ".status.free", "integer"),
        condition_column("DHCP", DHCP_SERVING, "reason"),
        *READY_COLUMNS,
    )
    spec: NetworkDefinitionSpec
    status: NetworkDefinitionStatus = field(default_factory=NetworkDefinitionStatus)

    @property
    def visible_to_teams(self) -> tuple[str, ...]:
        return tuple(self.spec.teams)

    def health_despite_ready(self, ready: Condition) -> Health | None:
        return self.health_when_not_ready(ready) if ready.reason == NetworkDefinitionReason.EXHAUSTED else None


class LeaseHolder(Model):
    """The host that has the address, or last had it."""

    pool: Annotated[str, Meta(max_length=381)]
    """The pool, as hub.team.pool."""
    host: Label
    """The host, by its name at that hub."""


class AddressLeaseSpec(Model):
    """One address and its holder."""

    RULES = (
        Rule(
            "self.definition == oldSelf.definition && self.address == oldSelf.address",
            "definition and address cannot be changed",
        ),
    )
    definition: Label
    """The NetworkDefinition."""
    address: Address
    """The address."""
    mac: Mac
    """The MAC of the NIC that has the address."""
    holder: LeaseHolder
    standing: Literal["Bound", "Quarantined", "Detached"] = "Bound"
    """Quarantined: kept, even if its pool is unbound, until the host is clean. Detached: its pool is unbound, and it
    is not offered by DHCP, but it is kept until the machine that may still use it has gone."""
    free_at: Time | None = None
    """Set once the address is released.

    It is no longer offered, and may be reused from this time, when its last DHCP lease has expired.
    """


class AddressLease(OwnResource):
    """One address of a network, after which it is named. Only the hub writes these; deleting one frees it at once."""

    KIND = own_kind("AddressLease", namespaced=False)
    FOLLOWS_A_MOVE = True
    RULES = (
        Rule(
            "self.metadata.name == self.spec.definition + '-' + self.spec.address.replace('.', '-')",
            "the name must be that of the definition and the address, such as lan-10-20-0-5",
        ),
    )
    COLUMNS = (
        Column("Address", ".spec.address"),
        Column("MAC", ".spec.mac"),
        Column("Host", ".spec.holder.host"),
        Column("Pool", ".spec.holder.pool"),
        Column("Standing", ".spec.standing"),
        Column("Free at", ".spec.freeAt"),
    )
    spec: AddressLeaseSpec


def lease_name(definition: str, address: str) -> str:
    """Give the name of the AddressLease of an address."""
    return f"{definition}-{address.replace('.', '-')}"
