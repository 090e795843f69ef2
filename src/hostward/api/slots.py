"""A slot: one operation's right to take one control plane of a cluster down."""

from enum import StrEnum

from msgspec import field

from hostward.api.meta import Model, Resource, Time
from hostward.api.names import id_of


class SlotState(StrEnum):
    RESERVED = "Reserved"
    ACTIVE = "Active"


class SlotHolder(Model):
    """The operation, which is in the cluster's namespace."""

    kind: str
    """NodeMaintenance, also for an upgrade's turn; or HostwardMachine, for its deletion."""
    name: str
    """Its name."""
    id: str = ""
    """Its hostward.dev/id, which tells it from an earlier one of that name."""

    @staticmethod
    def of(operation: Resource) -> "SlotHolder":
        return SlotHolder(kind=operation.KIND.name, name=operation.name, id=id_of(operation))


class Slot(Model):
    """One operation's right to take one control plane down."""

    node: str
    """The control plane's Node."""
    holder: SlotHolder
    state: SlotState
    """Active: the node may be down at any moment. Reserved: the holder asks once more before it takes the node down."""
    boot_id: str = field(name="bootID", default="")
    """If the holder was ended after it had asked for a reboot: the boot that the node was in."""
    kept_until: Time | None = None
    """The slot then outlasts its holder until this time, or until the node is in another boot."""

    @property
    def is_active(self) -> bool:
        return self.state is SlotState.ACTIVE
