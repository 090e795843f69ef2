"""Making a NodeMaintenance in two writes.

A create has no precondition, so one from a leader that was frozen can arrive when all is over, and would drain a node
that is back in service. So it is made paused, and begins only if a read after that shows that it is still wanted.
"""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from hostward.api.maintenances import NodeMaintenance
from hostward.api.names import PAUSED
from hostward.kube.client import Client

_UNCONFIRMED = "until its owner confirms it"


def unconfirmed(maintenance: NodeMaintenance) -> NodeMaintenance:
    notes = maintenance.metadata.annotations | {PAUSED: _UNCONFIRMED}
    return replace(maintenance, metadata=replace(maintenance.metadata, annotations=notes))


async def confirm(client: Client, stored: NodeMaintenance, is_wanted: Callable[[], Awaitable[bool]]) -> None:
    """`is_wanted` must read live. A pause that a person has made stays."""
    if stored.metadata.annotations.get(PAUSED) == _UNCONFIRMED and await is_wanted():
        await client.patch(stored, {"metadata": {"annotations": {PAUSED: None}}})
