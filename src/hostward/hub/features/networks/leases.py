"""Reads and writes a network's AddressLeases. An address is won by creating the object that is named after it."""

import contextlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from ipaddress import IPv4Address

from hostward.api.address_plan import AddressPlan
from hostward.api.hosts import Host
from hostward.api.ipv4 import is_ipv4
from hostward.api.meta import ObjectMeta
from hostward.api.network_definitions import (
    AddressLease,
    AddressLeaseSpec,
    LeaseHolder,
    NetworkDefinition,
    lease_name,
)
from hostward.api.network_reasons import NetworkReason
from hostward.base.clock import now
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.networks.allocation import Allocation, Allocator, LeaseLookup, host_key, is_active
from hostward.hub.features.networks.binding_tables import NetworkState
from hostward.hub.features.networks.definition_decide import reusable_at
from hostward.hub.runtime.caches import Context
from hostward.kube.cache import Index
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import AlreadyExists, Conflict, NotFound
from hostward.wire.broker import Member, Pool, Refused, Standing

_ALLOCATION_ROUNDS = 5

LEASES_BY_NETWORK = Index(AddressLease, lambda lease: [lease.spec.definition])
LEASES_BY_POOL = Index(AddressLease, lambda lease: [(lease.spec.definition, lease.spec.holder.pool)])
LEASES_BY_HOST = Index(AddressLease, lambda lease: [(lease.spec.definition, host_key(lease))])
LEASES_BY_MAC = Index(AddressLease, lambda lease: [(lease.spec.definition, lease.spec.mac.lower())])
DEFINITIONS_BY_SITE = Index(NetworkDefinition, lambda definition: [definition.spec.site or ""])
INDEXES = (LEASES_BY_NETWORK, LEASES_BY_POOL, LEASES_BY_HOST, LEASES_BY_MAC, DEFINITIONS_BY_SITE)


@dataclass
class AllocationResult:
    """What came of one request for addresses."""

    leases: list[AddressLease] = field(default_factory=list)
    """The leases of the members that have an address now."""
    created: list[AddressLease] = field(default_factory=list)
    """Those of the leases that are new."""
    refused: list[Refused] = field(default_factory=list)


class LeaseStore:
    """Looks leases up in the cache, and writes them to the store."""

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._caches = context.caches
        self._cache = context.caches.leases

    def of(self, network: str) -> Collection[AddressLease]:
        """Give all leases of a network, also those that are released."""
        return self._cache.lookup(LEASES_BY_NETWORK, network)

    def active_of_pool(self, network: str, pool: str) -> list[AddressLease]:
        return list(filter(is_active, self._cache.lookup(LEASES_BY_POOL, (network, pool))))

    async def read_live(self, network: str) -> list[AddressLease]:
        """List a network's leases in the store, bypassing the cache."""
        return [lease for lease in await self._client.list(AddressLease) if lease.spec.definition == network]

    def neighbours(self, definition: NetworkDefinition) -> list[NetworkDefinition]:
        """Give the other definitions of the same site."""
        site = self._caches.definitions.lookup(DEFINITIONS_BY_SITE, definition.spec.site or "")
        return [other for other in site if other.name != definition.name]

    def plan_of(self, definition: NetworkDefinition) -> AddressPlan:
        """Give the network's address plan, which excludes the DHCP host's own addresses.

        The DHCP host may be in a pool too, so an address that it has from the broker is not excluded.
        """
        own = self.server_addresses(definition)
        if host := self._dhcp_host(definition):
            own -= {leased.address for leased in host.status.addresses if leased.definition == definition.name}
        return AddressPlan(definition.spec, own)

    def server_addresses(self, definition: NetworkDefinition) -> set[str]:
        """Give the addresses in the network that its DHCP host reports as its own."""
        host = self._dhcp_host(definition)
        if host is None:
            return set()
        network = AddressPlan(definition.spec).network
        reported = (cidr.partition("/")[0] for nic in host.status.facts.nics for cidr in nic.addresses)
        return {address for address in reported if is_ipv4(address) and IPv4Address(address) in network}

    async def allocate(
        self, definition: NetworkDefinition, pool: Pool, members: Collection[Member], closed: Refused | None
    ) -> AllocationResult:
        """Lease an address to each member. A member whose write loses a race is tried again, a few times.

        This returns once the cache shows its writes, and so all that any replica made before them.
        """
        result = AllocationResult()
        lost_addresses: set[str] = set()
        winners: list[AddressLease] = []

        async def write(outcome: Allocation | Refused) -> None:
            if isinstance(outcome, Refused):
                result.refused.append(outcome)
                return
            try:
                lease = await self._write(definition, pool, outcome)
            except (AlreadyExists, Conflict, NotFound):
                lost_addresses.add(outcome.address)
                to_retry.append(outcome.member)
                # The winner may be another replica's lease for this very host, which must not get a second.
                if winner := await self._client.get(AddressLease, lease_name(definition.name, outcome.address)):
                    winners.append(winner)
                return
            result.leases.append(lease)
            if outcome.lease is None:
                result.created.append(lease)

        for _ in range(_ALLOCATION_ROUNDS):
            lookup = self._lookup(definition, pool, lost_addresses)
            allocator = Allocator(self.plan_of(definition), lookup, pool, closed, len(self.of(definition.name)))
            to_retry: list[Member] = []
            await for_each_concurrently(write, allocator.place_all(members))
            await self._cache.catch_up(*(lease.metadata.resource_version for lease in (*result.leases, *winners)))
            members = to_retry
            if not members:
                break
        result.refused.extend(contended(member.host) for member in members)
        return result

    def has_duplicate(self, lease: AddressLease) -> bool:
        """Say whether the lease's host or MAC has another active lease on the network."""
        network = lease.spec.definition
        same_host = self._cache.lookup(LEASES_BY_HOST, (network, host_key(lease)))
        same_mac = self._cache.lookup(LEASES_BY_MAC, (network, lease.spec.mac))
        return any(other.name != lease.name and is_active(other) for other in (*same_host, *same_mac))

    async def release(self, state: NetworkState, leases: Iterable[AddressLease]) -> None:
        """Release leases. With DHCP, each address is kept from other hosts until its last DHCP lease has expired."""
        moment = now()
        free_at = reusable_at(state.definition, state.bindings, moment)
        versions = []

        async def release(lease: AddressLease) -> None:
            with contextlib.suppress(NotFound):
                lease = await self._client.patch(lease, {"spec": {"freeAt": free_at}})
                versions.append(lease.metadata.resource_version)
                if free_at == moment:
                    await self.delete(lease)

        await for_each_concurrently(release, leases)
        await self._cache.catch_up(*versions)

    async def detach(self, leases: Iterable[AddressLease]) -> None:
        """Stop offering these addresses by DHCP, and keep them for their hosts."""
        versions = []

        async def detach(lease: AddressLease) -> None:
            with contextlib.suppress(NotFound):
                lease = await self._client.patch(lease, {"spec": {"standing": Standing.DETACHED.value}})
                versions.append(lease.metadata.resource_version)

        await for_each_concurrently(detach, leases)
        await self._cache.catch_up(*versions)

    async def delete(self, lease: AddressLease) -> None:
        """Delete a lease, unless it has changed since it was read: its host may have got it back."""
        with contextlib.suppress(Conflict):
            await self._client.delete(lease, checked=True)

    def _dhcp_host(self, definition: NetworkDefinition) -> Host | None:
        dhcp = definition.spec.dhcp
        return self._caches.hosts.get(dhcp.host) if dhcp else None

    def _lookup(self, definition: NetworkDefinition, pool: Pool, lost: set[str]) -> LeaseLookup:
        network, own = definition.name, AddressPlan(definition.spec).network
        overlapping = (each for each in self.neighbours(definition) if AddressPlan(each.spec).network.overlaps(own))
        names = [network, *(each.name for each in overlapping)]
        return LeaseLookup(
            of_host=lambda host: self._cache.lookup(LEASES_BY_HOST, (network, (pool.hub, host))),
            of_mac=lambda mac: self._cache.lookup(LEASES_BY_MAC, (network, mac)),
            is_taken=lambda address: address in lost or any(self._cache.get(lease_name(n, address)) for n in names),
        )

    async def _write(self, definition: NetworkDefinition, pool: Pool, allocation: Allocation) -> AddressLease:
        member = allocation.member
        spec = AddressLeaseSpec(
            definition=definition.name,
            address=allocation.address,
            mac=member.mac,
            holder=LeaseHolder(pool=str(pool), host=member.host),
            standing=member.standing.value,
        )
        if allocation.lease is None:
            metadata = ObjectMeta(name=lease_name(definition.name, allocation.address))
            return await self._client.create(AddressLease(metadata=metadata, spec=spec))
        changes = merge_patch(to_json(allocation.lease.spec), to_json(spec))
        return await self._client.patch(allocation.lease, {"spec": changes}) if changes else allocation.lease


def member_of(lease: AddressLease) -> Member:
    """Describe a lease as the broker's protocol does."""
    spec = lease.spec
    return Member(spec.holder.host, spec.mac.lower(), Standing(spec.standing), spec.address)


def contended(host: str) -> Refused:
    """Make the refusal for a host whose lease lost a race."""
    return Refused(host, NetworkReason.CONTENDED, "Another request got there first. It is tried again.")
