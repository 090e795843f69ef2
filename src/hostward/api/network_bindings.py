"""The broker's record of one network: which pools are bound, by whom, and which challenges are spent.

It is one annotation on the NetworkDefinition, so that all of it changes by one compare-and-swap and outlives a restore.
"""

import msgspec
from msgspec import field

from hostward.api.meta import Model, Time
from hostward.api.names import BINDINGS
from hostward.api.network_definitions import NetworkDefinition
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json

FORMAT = 1
MOST_POOLS = 250


class Attachment(Model):
    user: str
    """Who bound it, as `Team:NAME` or `User:NAME`."""
    binding: str = ""
    """Empty once it is unbound, while addresses are still kept for its hosts."""
    key: str = ""
    """The signer's key when it was bound. By that, a hub that is no longer listed can still give addresses up."""


class Relay(Model):
    team: str
    """As `hub.namespace`."""
    server: str


class Bindings(Model):
    format: int
    pools: dict[str, Attachment] = field(default_factory=dict)
    relay: Relay | None = None
    spent: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """By pool, the serial numbers of its latest challenges that were used and have not expired."""
    lease_seconds: int = 0
    """The DHCP lease time that was last seen in the spec."""
    longer_until: Time | None = None
    """When the last DHCP lease runs out that was offered before that time was lowered, or DHCP turned off."""

    @property
    def bound(self) -> dict[str, str]:
        return {pool: each.binding for pool, each in sorted(self.pools.items()) if each.binding}

    def as_patch(self) -> dict[str, object]:
        return {"metadata": {"annotations": {BINDINGS: msgspec.json.encode(self, order="sorted").decode()}}}


def bindings_of(definition: NetworkDefinition) -> Bindings:
    where = f"The annotation {BINDINGS} of the network {definition.name}"
    try:
        found = decode_json(definition.metadata.annotations.get(BINDINGS, '{"format":1}'), type=Bindings)
    except msgspec.MsgspecError:
        raise HostwardError(f"{where} is damaged. Remove it, and the pools' hubs will bind them again.") from None
    if found.format > FORMAT:
        raise HostwardError(f"{where} was written by a newer Hostward. Upgrade this one.")
    return found
