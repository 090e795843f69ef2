"""Chooses the address that each member of a pool gets. This module does no I/O."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from hostward.api.address_plan import AddressPlan
from hostward.api.network_definitions import MAX_LEASES, AddressLease
from hostward.api.network_reasons import NetworkReason
from hostward.wire.broker import Member, Pool, Refused, Standing

FindLeases = Callable[[str], Collection[AddressLease]]


@dataclass(frozen=True)
class LeaseLookup:
    """The allocator's view of one network's existing leases."""

    of_host: FindLeases
    """Finds leases by the name of a host of the pool's hub."""
    of_mac: FindLeases
    is_taken: Callable[[str], bool]
    """Says whether an address is leased, on this network or on another of the same site."""


@dataclass(frozen=True)
class Allocation:
    """The decision to give a member an address."""

    member: Member
    address: str
    lease: AddressLease | None = None
    """The existing lease to update. Without one, a lease is to be created."""


@dataclass
class Allocator:
    """Allocates addresses for one request. It remembers its decisions, so that no address or MAC is used twice."""

    plan: AddressPlan
    lookup: LeaseLookup
    pool: Pool
    closed: Refused | None = None
    """Why no host may get an address that it does not have already."""
    leased: int = 0
    """How many leases the network has."""
    _macs: dict[str, str] = field(default_factory=dict)
    _allocated: set[str] = field(default_factory=set)
    _free: Iterator[str] | None = None

    def place_all(self, members: Iterable[Member]) -> list[Allocation | Refused]:
        """Decide for each member. Members that can have their old address go first, or another could take it."""
        return [self.place(member) for member in sorted(members, key=lambda m: not self._is_free_for(m, m.address))]

    def place(self, member: Member) -> Allocation | Refused:
        """Choose an address for one member, or refuse it."""
        if owner := self._other_owner_of_mac(member):
            return Refused(member.host, NetworkReason.MAC_CONFLICT, f"Its MAC {member.mac} is also that of {owner}.")
        outcome = self._choose(member)
        if isinstance(outcome, Allocation):
            if outcome.lease is None and self.leased >= MAX_LEASES:
                return Refused(
                    member.host, NetworkReason.EXHAUSTED, f"The network is at its limit of {MAX_LEASES:,} addresses."
                )
            self.leased += outcome.lease is None
            self._macs[member.mac] = member.host
            self._allocated.add(outcome.address)
        return outcome

    def _other_owner_of_mac(self, member: Member) -> str:
        if self._macs.get(member.mac, member.host) != member.host:
            return self._macs[member.mac]
        for lease in filter(is_active, self.lookup.of_mac(member.mac)):
            holder = lease.spec.holder
            pool = Pool.of(lease.spec.holder.pool)
            if (pool.hub, holder.host) != (self.pool.hub, member.host):
                return holder.host if pool.team == self.pool.team else "another team's host"
        return ""

    def _choose(self, member: Member) -> Allocation | Refused:
        own = sorted(self.lookup.of_host(member.host), key=creation_order)
        active = next(filter(is_active, own), None)
        if active and active.spec.holder.pool == str(self.pool):
            return Allocation(member, active.spec.address, active)
        if self.closed:
            return Refused(member.host, self.closed.reason, self.closed.message)
        if active:  # its own hub says that the host has passed to this pool, which it does only when it is clean
            if member.standing is Standing.BOUND:
                return Allocation(member, active.spec.address, active)
            return Refused(member.host, NetworkReason.STILL_HELD, "It still has its address from another pool.")
        pinned = self.plan.pinned.get(member.mac)
        for lease in (*own, *self.lookup.of_mac(member.mac)):  # a host or NIC may take back what it released
            if (
                not is_active(lease)
                and pinned in (None, lease.spec.address)
                and self._may_have(member, lease.spec.address)
            ):
                return Allocation(member, lease.spec.address, lease)
        preferred = pinned or member.address
        if self._is_free_for(member, preferred):
            return Allocation(member, preferred)
        if pinned:
            return Refused(
                member.host, NetworkReason.RESERVED_IN_USE, f"The address {pinned}, reserved for its MAC, is in use."
            )
        self._free = self._free or self.plan.free(
            lambda address: address in self._allocated or self.lookup.is_taken(address)
        )
        if address := next(self._free, None):
            return Allocation(member, address)
        return Refused(member.host, NetworkReason.EXHAUSTED, f"The range {self.plan} is exhausted.")

    def _is_free_for(self, member: Member, address: str) -> bool:
        return bool(address) and self._may_have(member, address) and not self.lookup.is_taken(address)

    def _may_have(self, member: Member, address: str) -> bool:
        return address not in self._allocated and not self.plan.objection(address, member.mac)


def is_active(lease: AddressLease) -> bool:
    """Say whether a lease has not been released."""
    return lease.spec.free_at is None


def creation_order(lease: AddressLease) -> tuple[object, ...]:
    """Give a key that sorts leases from the oldest to the newest."""
    return lease.metadata.creation_timestamp, lease.name


def host_key(lease: AddressLease) -> tuple[str, str]:
    """Identify a lease's host by its hub and its name there."""
    holder = lease.spec.holder
    return Pool.of(holder.pool).hub, holder.host


def duplicates(leases: Iterable[AddressLease]) -> list[AddressLease]:
    """Pick each active lease whose host or MAC has an older one.

    Two replicas can each create a lease, and one can die before it has checked for the other's.
    """
    seen: set[object] = set()
    younger = []
    for lease in sorted(filter(is_active, leases), key=creation_order):
        identities = {host_key(lease), lease.spec.mac.lower()}
        if seen & identities:
            younger.append(lease)
        else:
            seen |= identities
    return younger
