"""Network attaches a team's pools to a network. NetworkBroker names another hub that lends networks."""

from typing import Annotated

from msgspec import Meta, field

from hostward.api.hosts import Host, LeasedAddress
from hostward.api.ipv4 import Address
from hostward.api.meta import Key, Model
from hostward.api.names import NETWORK_PAUSED, is_paused
from hostward.api.network_reasons import NetworkReason
from hostward.api.schema import (
    READY_COLUMNS,
    Column,
    Label,
    Name,
    OwnResource,
    Rule,
    Status,
    Writer,
    keyed_by,
    own_kind,
)

DEFAULT_BINDING = "default"
TOKEN_KEY = "token"


class AttachedPool(Model):
    """One pool on the network."""

    pool_name: Name
    """A HostPool of the same team."""
    binding_name: Label | None = None
    """One of the definition's bindings, which picks each host's NIC. Left out: default."""

    @property
    def binding(self) -> str:
        return self.binding_name or DEFAULT_BINDING


class NetworkSpec(Model):
    """Which pools are on which network."""

    RULES = (
        Rule("self.definition == oldSelf.definition", "definition cannot be changed"),
        Rule(
            "has(self.broker) == has(oldSelf.broker) && (!has(self.broker) || self.broker == oldSelf.broker)",
            "broker cannot be changed",
        ),
    )
    definition: Label
    """The NetworkDefinition, at the hub that lends it."""
    broker: Label | None = None
    """The NetworkBroker that names that hub. Left out: this hub."""
    pools: Annotated[tuple[AttachedPool, ...], keyed_by("poolName", most=64)] = ()
    """The pools whose hosts get addresses."""
    dhcp_server_ip: Address | None = None
    """The team's own DHCP server. The network's DHCP host then relays to it, and answers nothing itself."""


class PoolState(Model):
    """The state of one pool on the network."""

    pool_name: str
    """The pool."""
    binding_name: str
    """The binding that the broker has for it."""
    addresses: int = 0
    """How many of its hosts have an address."""


class NetworkStatus(Status):
    """What the hub has observed."""

    bound: tuple[PoolState, ...] = ()
    """The pools that the broker had bound when it last answered."""


class Network(OwnResource):
    """Attaches a team's pools to a network that this hub, or another, lends out."""

    KIND = own_kind("Network", namespaced=True)
    WRITER = Writer.TEAM
    FOLLOWS_A_MOVE = True
    REASONS = NetworkReason
    COLUMNS = (Column("Definition", ".spec.definition"), Column("Broker", ".spec.broker"), *READY_COLUMNS)
    spec: NetworkSpec
    status: NetworkStatus = field(default_factory=NetworkStatus)

    @property
    def paused(self) -> bool:
        return is_paused(self) or NETWORK_PAUSED in self.metadata.annotations

    def has_bound(self, pool: str) -> bool:
        """Say whether the broker has bound the pool with the binding that the spec asks for."""
        wanted = {(each.pool_name, each.binding) for each in self.spec.pools if each.pool_name == pool}
        return any((each.pool_name, each.binding_name) in wanted for each in self.status.bound)

    def address_of(self, host: Host) -> LeasedAddress | None:
        """Give the address that the host has from this network, for the pool that it is in now."""
        if host.spec.pool is None:
            return None
        wanted = (self.spec.broker or "", self.spec.definition, self.namespace, host.spec.pool.name)
        for address in host.status.addresses:
            if not address.detached and (address.broker, address.definition, address.team, address.pool) == wanted:
                return address
        return None

    def names_pool(self, pool: Key) -> bool:
        """Whether the spec puts this pool on the network."""
        return self.namespace == pool.namespace and any(each.pool_name == pool.name for each in self.spec.pools)


class NetworkBrokerSpec(Model):
    """Where the other hub is, how to trust it, and who may borrow from it."""

    url: Annotated[str, Meta(pattern=r"^https://[-.:A-Za-z0-9\[\]]+/?$", max_length=300)]
    """The other hub's HTTPS port, such as https://hub.example.com:7444."""
    certificate: Annotated[str, Meta(min_length=1, max_length=16384)]
    """The other hub's CA certificate, in PEM. No other is trusted."""
    credentials_secret: Name
    """A Secret in hostward-system, whose key `token` holds a token of the other hub's store."""
    namespaces: Annotated[tuple[Label, ...], Meta(max_length=1024)] = ()
    """The teams that may attach pools through it."""


class NetworkBroker(OwnResource):
    """Another hub that lends networks to this one's teams."""

    KIND = own_kind("NetworkBroker", namespaced=False)
    FOLLOWS_A_MOVE = True
    COLUMNS = (Column("URL", ".spec.url"), Column("Teams", ".spec.namespaces"))
    spec: NetworkBrokerSpec
