"""Which address each member of a pool gets. Pure."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from hostward.api.address_plan import AddressPlan
from hostward.api.network_definitions import MOST_LEASES, AddressLease
from hostward.wire.broker import Member, Pool, Refused, Standing

Find = Callable[[str], Collection[AddressLease]]


@dataclass(frozen=True)
class Book:
    """What is known of one network's leases."""

    of_host: Find
    """By the name of a host of the pool's hub."""
    of_mac: Find
    is_taken: Callable[[str], bool]
    """Also by another definition of the same site."""


@dataclass(frozen=True)
class Grant:
    member: Member
    address: str
    lease: AddressLease | None = None
    """The one to change. Without one, it is to be made."""


@dataclass
class Allocator:
    """It remembers what it has granted, so that one request gets no address or MAC twice."""

    plan: AddressPlan
    book: Book
    pool: Pool
    closed: Refused | None = None
    """Why no host may get an address that it does not have already."""
    leased: int = 0
    """How many leases the network has."""
    _macs: dict[str, str] = field(default_factory=dict)
    _given: set[str] = field(default_factory=set)
    _free: Iterator[str] | None = None

    def place_all(self, members: Iterable[Member]) -> list[Grant | Refused]:
        """Those that can have their old address go first, or another could take it."""
        return [self.place(member) for member in sorted(members, key=lambda m: not self._is_free_for(m, m.address))]

    def place(self, member: Member) -> Grant | Refused:
        if rival := self._rival(member):
            return Refused(member.host, "MacConflict", f"Its MAC {member.mac} is also that of {rival}.")
        outcome = self._choose(member)
        if isinstance(outcome, Grant):
            if outcome.lease is None and self.leased >= MOST_LEASES:
                return Refused(member.host, "Exhausted", f"The network is at its limit of {MOST_LEASES:,} addresses.")
            self.leased += outcome.lease is None
            self._macs[member.mac] = member.host
            self._given.add(outcome.address)
        return outcome

    def _rival(self, member: Member) -> str:
        if self._macs.get(member.mac, member.host) != member.host:
            return self._macs[member.mac]
        for lease in filter(is_held, self.book.of_mac(member.mac)):
            holder, pool = lease.spec.holder, Pool.of(lease.spec.holder.pool)
            if (pool.hub, holder.host) != (self.pool.hub, member.host):
                return holder.host if pool.team == self.pool.team else "another team's host"
        return ""

    def _choose(self, member: Member) -> Grant | Refused:
        own = sorted(self.book.of_host(member.host), key=seniority)
        held = next(filter(is_held, own), None)
        if held and held.spec.holder.pool == str(self.pool):
            return Grant(member, held.spec.address, held)
        if self.closed:
            return Refused(member.host, self.closed.reason, self.closed.message)
        if held:  # its own hub says that the host has passed to this pool, which it does only when it is clean
            if member.standing is Standing.BOUND:
                return Grant(member, held.spec.address, held)
            return Refused(member.host, "StillHeld", "It still has its address from another pool.")
        pinned = self.plan.pinned.get(member.mac)
        for lease in (*own, *self.book.of_mac(member.mac)):  # resting: this very host or NIC may have it back
            if (
                not is_held(lease)
                and pinned in (None, lease.spec.address)
                and self._may_have(member, lease.spec.address)
            ):
                return Grant(member, lease.spec.address, lease)
        wish = pinned or member.address
        if self._is_free_for(member, wish):
            return Grant(member, wish)
        if pinned:
            return Refused(member.host, "ReservedInUse", f"The address {pinned}, reserved for its MAC, is in use.")
        self._free = self._free or self.plan.free(lambda address: address in self._given or self.book.is_taken(address))
        if address := next(self._free, None):
            return Grant(member, address)
        return Refused(member.host, "Exhausted", f"The range {self.plan} is exhausted.")

    def _is_free_for(self, member: Member, address: str) -> bool:
        return bool(address) and self._may_have(member, address) and not self.book.is_taken(address)

    def _may_have(self, member: Member, address: str) -> bool:
        return address not in self._given and not self.plan.objection(address, member.mac)


def is_held(lease: AddressLease) -> bool:
    return lease.spec.free_at is None


def seniority(lease: AddressLease) -> tuple[object, ...]:
    return lease.metadata.creation_timestamp, lease.name


def host_key(lease: AddressLease) -> str:
    return f"{lease.spec.holder.pool.partition('.')[0]}/{lease.spec.holder.host}"


def doubles(leases: Iterable[AddressLease]) -> list[AddressLease]:
    """The younger of two that one host or MAC holds. Two replicas can make such, and one die before it has looked."""
    seen, younger = set[str](), []
    for lease in sorted(filter(is_held, leases), key=seniority):
        marks = {host_key(lease), lease.spec.mac.lower()}
        if seen & marks:
            younger.append(lease)
        else:
            seen |= marks
    return younger
