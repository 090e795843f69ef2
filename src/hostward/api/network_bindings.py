"""NetworkBindingTable: the broker's record of which pools are bound to one network, and which challenges are spent.

All of that is in one object, so a challenge is spent by the same compare-and-swap that makes its binding.

Hostward 0.1.0 kept the record in an annotation of the NetworkDefinition. The hub copies that annotation to a table,
and then gives the definition its id. The annotation counts only until then, so an old manifest cannot bring it back.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, field

from hostward.api.meta import Model, Time
from hostward.api.names import BINDINGS, id_of, intended_id
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.schema import Column, OwnResource, Writer, own_kind
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json

MAX_POOLS = 250
_ANNOTATION_FORMAT = 1


class Attachment(Model):
    """One pool's entry in the table."""

    user: str
    """Who bound the pool, as `Team:NAME` or `User:NAME`."""
    binding: str = ""
    """The binding's name. Left out: the pool is unbound, and addresses are still kept for its hosts."""
    key: str = ""
    """The signer's key when the pool was bound. With it, a hub that is no longer listed can still release addresses."""


class Relay(Model):
    """The team's DHCP server to which the network's requests are relayed."""

    team: str
    """The team, as `hub.namespace`."""
    server: str
    """The server's address."""


class Bindings(Model):
    """What the broker has recorded about one network."""

    pools: dict[str, Attachment] = field(default_factory=dict)
    """The pools, each by its name as `hub.team.pool`."""
    relay: Relay | None = None
    spent: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """By pool, the serial numbers of its latest challenges that were used and have not expired."""
    lease_seconds: int = 0
    """The DHCP lease time that was last seen in the definition."""
    longer_until: Time | None = None
    """When the last DHCP lease expires that was offered before the lease time was lowered, or DHCP was turned off."""

    @property
    def bound(self) -> dict[str, str]:
        """The name of the binding of each pool that is bound."""
        return {pool: attachment.binding for pool, attachment in sorted(self.pools.items()) if attachment.binding}


class NetworkBindingTableSpec(Model):
    """The record, and the definition that it belongs to."""

    definition_id: Annotated[str, Meta(min_length=1, max_length=253)] = field(name="definitionID")
    """The NetworkDefinition's annotation `hostward.dev/id`. A later definition of the same name ignores this table."""
    bindings: Bindings = field(default_factory=Bindings)


class NetworkBindingTable(OwnResource):
    """The pools that are bound to the NetworkDefinition of the same name. Only the hub writes these."""

    KIND = own_kind("NetworkBindingTable", namespaced=False)
    WRITER = Writer.HUB
    FOLLOWS_A_MOVE = True
    COLUMNS = (Column("Relay", ".spec.bindings.relay.server"),)
    spec: NetworkBindingTableSpec

    def belongs_to(self, definition: NetworkDefinition) -> bool:
        """Say whether this is the definition's table, and not one left by an earlier definition of that name."""
        return self.spec.definition_id == intended_id(definition)


class UnreadableBindings(HostwardError):
    """The record of a network's bindings cannot be read."""


class _Annotation(Bindings):
    """The record as Hostward 0.1.0 stored it."""

    format: int = _ANNOTATION_FORMAT


def bindings_of(definition: NetworkDefinition, table: NetworkBindingTable | None) -> Bindings:
    """Give a network's bindings. `table` is the table that has the definition's name, if there is one."""
    if table and table.metadata.unreadable:
        raise UnreadableBindings(f"The NetworkBindingTable {table.name} is damaged. {table.why_unreadable}")
    if table and table.belongs_to(definition):
        return table.spec.bindings
    if needs_migration(definition):
        return _parse_annotation(definition)
    return Bindings()


def needs_migration(definition: NetworkDefinition) -> bool:
    """Say whether the definition is as Hostward 0.1.0 left it, with its bindings in an annotation."""
    return BINDINGS in definition.metadata.annotations and not id_of(definition)


def _parse_annotation(definition: NetworkDefinition) -> Bindings:
    where = f"The annotation {BINDINGS} of the network {definition.name}"
    try:
        stored = decode_json(definition.metadata.annotations[BINDINGS], type=_Annotation)
    except msgspec.MsgspecError:
        raise UnreadableBindings(f"{where} is damaged. Remove it, and the pools' hubs will bind them again.") from None
    if stored.format > _ANNOTATION_FORMAT:
        raise UnreadableBindings(f"{where} was written by a newer Hostward. Upgrade this one.")
    return Bindings(**{name: getattr(stored, name) for name in Bindings.__struct_fields__})
