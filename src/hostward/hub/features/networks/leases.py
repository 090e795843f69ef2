"""Reading and writing a network's AddressLeases. An address is won by creating the object that is named after it."""

import contextlib
from collections.abc import Collection, Iterable
from ipaddress import IPv4Address

from hostward.api.address_plan import AddressPlan
from hostward.api.ipv4 import is_ipv4
from hostward.api.meta import ObjectMeta
from hostward.api.network_definitions import (
    AddressLease,
    AddressLeaseSpec,
    LeaseHolder,
    NetworkDefinition,
    lease_name,
)
from hostward.base.clock import now
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.networks.allocation import Allocator, Book, Grant, host_key, is_held
from hostward.hub.features.networks.lending import end_of_rest
from hostward.hub.runtime.caches import Context
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import AlreadyExists, Conflict, NotFound
from hostward.wire.broker import Member, Pool, Refused, Standing

_ROUNDS = 5


class Leases:
    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._caches = context.caches
        self._cache = cache = context.caches.leases
        cache.add_index("network", lambda lease: [lease.spec.definition])
        cache.add_index("pool", lambda lease: [f"{lease.spec.definition}/{lease.spec.holder.pool}"])
        cache.add_index("host", lambda lease: [f"{lease.spec.definition}/{host_key(lease)}"])
        cache.add_index("mac", lambda lease: [f"{lease.spec.definition}/{lease.spec.mac.lower()}"])
        context.caches.definitions.add_index("site", lambda each: [each.spec.site or ""])

    def of(self, network: str) -> Collection[AddressLease]:
        return self._cache.by_index("network", network)

    def held_by(self, network: str, pool: str) -> list[AddressLease]:
        return list(filter(is_held, self._cache.by_index("pool", f"{network}/{pool}")))

    async def read_live(self, network: str) -> list[AddressLease]:
        return [lease for lease in await self._client.list(AddressLease) if lease.spec.definition == network]

    def neighbours(self, definition: NetworkDefinition) -> list[NetworkDefinition]:
        site = self._caches.definitions.by_index("site", definition.spec.site or "")
        return [other for other in site if other.name != definition.name]

    def plan_of(self, definition: NetworkDefinition) -> AddressPlan:
        """An address that the DHCP host has from the broker is not kept back: it may be in a pool too."""
        host = self._caches.hosts.get(definition.spec.dhcp.host) if definition.spec.dhcp else None
        lent = {each.address for each in host.status.addresses if each.definition == definition.name} if host else set()
        return AddressPlan(definition.spec, self.server_addresses(definition) - lent)

    def server_addresses(self, definition: NetworkDefinition) -> set[str]:
        """Those that its DHCP host reports in it."""
        dhcp, network = definition.spec.dhcp, AddressPlan(definition.spec).network
        host = self._caches.hosts.get(dhcp.host) if dhcp else None
        found = (each.partition("/")[0] for nic in (host.status.facts.nics if host else ()) for each in nic.addresses)
        return {each for each in found if is_ipv4(each) and IPv4Address(each) in network}

    async def grant(
        self, definition: NetworkDefinition, pool: Pool, members: Collection[Member], closed: Refused | None
    ) -> tuple[list[AddressLease], list[AddressLease], list[Refused]]:
        """Gives the leases of those that have one now, those of them that are new, and the refusals.

        It returns once the cache shows its writes, and so all that any replica made before them.
        """
        granted: list[AddressLease] = []
        made: list[AddressLease] = []
        refused: list[Refused] = []
        lost: set[str] = set()
        winners: list[AddressLease] = []

        async def write(outcome: Grant | Refused) -> None:
            if isinstance(outcome, Refused):
                return refused.append(outcome)
            try:
                granted.append(lease := await self._write(definition, pool, outcome))
                made.extend([] if outcome.lease else [lease])
            except (AlreadyExists, Conflict, NotFound):
                lost.add(outcome.address)
                members_left.append(outcome.member)
                # The winner may be another replica's lease for this very host, which must not get a second.
                if winner := await self._client.get(AddressLease, lease_name(definition.name, outcome.address)):
                    winners.append(winner)
            return None

        for _ in range(_ROUNDS):
            book, leased = self._book(definition, pool, lost), len(self.of(definition.name))
            allocator = Allocator(self.plan_of(definition), book, pool, closed, leased)
            members_left: list[Member] = []
            await for_each_concurrently(write, allocator.place_all(members))
            await self._cache.catch_up(*(lease.metadata.resource_version for lease in (*granted, *winners)))
            if not (members := members_left):
                break
        return granted, made, [*refused, *(contended(member.host) for member in members)]

    def has_double(self, lease: AddressLease) -> bool:
        network = lease.spec.definition
        same = (*self._find("host", network, host_key(lease)), *self._find("mac", network, lease.spec.mac))
        return any(other.name != lease.name and is_held(other) for other in same)

    async def release(self, definition: NetworkDefinition, leases: Iterable[AddressLease]) -> None:
        """Where there is DHCP, a host may use its address until its last lease runs out, so the address rests."""
        free_at, versions = end_of_rest(definition, moment := now()), []

        async def release(lease: AddressLease) -> None:
            with contextlib.suppress(NotFound):
                lease = await self._client.patch(lease, {"spec": {"freeAt": free_at}})
                versions.append(lease.metadata.resource_version)
                if free_at == moment:
                    await self.drop(lease)

        await for_each_concurrently(release, leases)
        await self._cache.catch_up(*versions)

    async def detach(self, leases: Iterable[AddressLease]) -> None:
        versions = []

        async def detach(lease: AddressLease) -> None:
            with contextlib.suppress(NotFound):
                lease = await self._client.patch(lease, {"spec": {"standing": Standing.DETACHED.value}})
                versions.append(lease.metadata.resource_version)

        await for_each_concurrently(detach, leases)
        await self._cache.catch_up(*versions)

    async def drop(self, lease: AddressLease) -> None:
        """Unless it has been taken up again since it was read."""
        with contextlib.suppress(Conflict):
            await self._client.delete(lease, checked=True)

    def _find(self, index: str, network: str, value: str) -> Collection[AddressLease]:
        return self._cache.by_index(index, f"{network}/{value}")

    def _book(self, definition: NetworkDefinition, pool: Pool, lost: set[str]) -> Book:
        network, own = definition.name, AddressPlan(definition.spec).network
        near = (each for each in self.neighbours(definition) if AddressPlan(each.spec).network.overlaps(own))
        names = [network, *(each.name for each in near)]
        return Book(
            of_host=lambda host: self._find("host", network, f"{pool.hub}/{host}"),
            of_mac=lambda mac: self._find("mac", network, mac),
            is_taken=lambda address: address in lost or any(self._cache.get(lease_name(n, address)) for n in names),
        )

    async def _write(self, definition: NetworkDefinition, pool: Pool, grant: Grant) -> AddressLease:
        member = grant.member
        spec = AddressLeaseSpec(
            definition=definition.name,
            address=grant.address,
            mac=member.mac,
            holder=LeaseHolder(pool=str(pool), host=member.host),
            standing=member.standing.value,
        )
        if grant.lease is None:
            metadata = ObjectMeta(name=lease_name(definition.name, grant.address))
            return await self._client.create(AddressLease(metadata=metadata, spec=spec))
        changes = merge_patch(to_json(grant.lease.spec), to_json(spec))
        return await self._client.patch(grant.lease, {"spec": changes}) if changes else grant.lease


def member_of(lease: AddressLease) -> Member:
    spec = lease.spec
    return Member(spec.holder.host, spec.mac.lower(), Standing(spec.standing), spec.address)


def contended(host: str) -> Refused:
    return Refused(host, "Contended", "Another request got there first. It is tried again.")
