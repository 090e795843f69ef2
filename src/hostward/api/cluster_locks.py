"""ClusterLock: the one object in which all disruptions of a cluster's nodes are admitted, by compare-and-swap."""

from enum import StrEnum

from msgspec import field
from msgspec.structs import replace

from hostward.api.meta import Model, ObjectMeta, Resource, Time
from hostward.api.operations import Requester
from hostward.api.schema import Column, OwnResource, Writer, own_kind


class SlotState(StrEnum):
    """How far a slot's holder may go."""

    ADMITTED = "Admitted"
    RESERVED = "Reserved"
    ACTIVE = "Active"
    JOINING = "Joining"


class Slot(Model):
    """The right to disrupt one node."""

    node: str
    """The Node."""
    holder: Requester
    state: SlotState
    """Admitted: the node is within its rollout's budget, and a control plane has yet to pass the quorum check.
    Reserved: a control plane has passed that check, and is checked again before it goes down. Active: a control plane
    may be down at any moment. Joining: a new control plane is being added to etcd."""
    operation: str = ""
    """The NodeOperation. A plain maintenance and a join have none."""
    maintenance: str = ""
    """The NodeMaintenance that drains the node for an upgrade, and so makes the quorum check for this slot."""
    boot_id: str = field(name="bootID", default="")
    """If the holder was ended after it had asked for a reboot: the boot that the node was in."""
    kept_until: Time | None = None
    """The slot then outlasts its holder until this time, or until the node is in another boot."""

    @property
    def is_active(self) -> bool:
        return self.state is SlotState.ACTIVE

    @property
    def counts_against_quorum(self) -> bool:
        return self.state in (SlotState.RESERVED, SlotState.ACTIVE)


class UpgradeLock(Model):
    """The upgrade that runs in the cluster, or that ran last. Another may begin once this one has ended."""

    name: str
    """The ClusterUpgrade."""
    run: str
    """The id of its run."""
    at_risk: tuple[str, ...] = ()
    """The machines whose nodes the upgrade may have broken. If one of these is deleted, the upgrade halts."""
    attempt: int = 0
    """The upgrade's hostward.dev/attempt when that list was written. A retry forgets the deleted machines."""


class ClusterLockSpec(Model):
    """Who may disrupt which nodes now."""

    slots: tuple[Slot, ...] = ()
    """One for each node of an upgrade that is under way, and one for each other disruption of a control plane."""
    upgrade: UpgradeLock | None = None


class ClusterLock(OwnResource):
    """Who may disrupt the nodes of the HostwardCluster that has the same name. Only the hub writes these."""

    KIND = own_kind("ClusterLock", namespaced=True)
    WRITER = Writer.HUB
    COLUMNS = (Column("Upgrade", ".spec.upgrade.name"), Column("First slot", ".spec.slots[0].node"))
    spec: ClusterLockSpec = field(default_factory=ClusterLockSpec)

    @staticmethod
    def empty(cluster: Resource) -> "ClusterLock":
        """Give the lock of a cluster that has no stored one yet."""
        metadata = ObjectMeta(name=cluster.name, namespace=cluster.namespace, owner_references=(cluster.as_owner(),))
        return ClusterLock(metadata=metadata)

    @property
    def control_plane_slots(self) -> tuple[Slot, ...]:
        """The slots that others may be waiting for. The rest change twice for each worker that is upgraded."""
        return tuple(slot for slot in self.spec.slots if slot.state is not SlotState.ADMITTED)

    def slot_of(self, holder: Resource) -> Slot | None:
        requester = Requester.of(holder)
        return next((slot for slot in self.spec.slots if slot.holder == requester), None)

    def with_slots(self, *slots: Slot) -> "ClusterLock":
        return replace(self, spec=replace(self.spec, slots=slots))

    def with_upgrade(self, upgrade: UpgradeLock) -> "ClusterLock":
        return replace(self, spec=replace(self.spec, upgrade=upgrade))
