"""Makes a broker agree with what a team wants of one network. Each pass starts from what the broker reports."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from hostward.api.holds import hold_of
from hostward.api.hosts import Host, LeasedAddress
from hostward.api.meta import Key
from hostward.api.names import is_paused
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.networks import members
from hostward.hub.features.networks.broker import BrokerSession
from hostward.hub.features.networks.remote import RemoteBrokerSession
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.signing import Keys
from hostward.kube.cache import Index
from hostward.kube.errors import Conflict, NotFound
from hostward.wire import broker as messages
from hostward.wire.broker import MEMBERS_LIMIT, Member, MemberList, Pool, Refusal, Refused, Standing

_MAX_HOSTS_PER_PASS = 1000
"""The limit is for each pool, so that a pass ends in good time."""


class Target(NamedTuple):
    """One team on one network. A target outlives its Network while a host keeps an address from it."""

    team: str
    broker: str
    definition: str

    @property
    def key(self) -> Key:
        return Key(self.team, f"{self.broker}/{self.definition}")

    @staticmethod
    def of(address: LeasedAddress) -> "Target":
        return Target(address.team, address.broker, address.definition)


def last_pool(host: Host) -> list[Key]:
    """Give the pool that returned this host, while the host is not yet clean."""
    spec = host.spec
    return [spec.last_pool.key] if spec.last_pool and spec.dirty and not spec.pool else []


HOSTS_BY_TARGET = Index(Host, lambda host: map(Target.of, host.status.addresses))
HOSTS_BY_LAST_POOL = Index(Host, last_pool)
INDEXES = (HOSTS_BY_TARGET, HOSTS_BY_LAST_POOL)


@dataclass
class SyncResult:
    """What one pass found and did."""

    bound: dict[str, str] = field(default_factory=dict)
    """The name of the binding of each pool that is bound."""
    addresses: dict[str, int] = field(default_factory=dict)
    """How many hosts of each pool have an address."""
    refused: list[Refused] = field(default_factory=list)
    failures: list[Refusal] = field(default_factory=list)
    relay_refusal: Refusal | None = None
    unfinished: bool = False
    """Whether another pass is needed at once."""


class PoolSync:
    """Runs one pass for one target."""

    def __init__(
        self, context: Context, keys: Keys, session: BrokerSession | RemoteBrokerSession, target: Target
    ) -> None:
        self._client = context.client
        self._caches = context.caches
        self._keys = keys
        self._session = session
        self._target = target
        self._team = f"{keys.hub}.{target.team}"
        self._result = SyncResult()

    async def run(self, wanted: Mapping[str, str], dhcp_server: str) -> SyncResult:
        """Bind, update and unbind the team's pools. `wanted` gives the binding for each pool that is to be bound.

        A refusal for one pool delays no other. Raises Refusal if the broker does not even list the pools.
        """
        result = self._result
        try:
            listed = (await self._session.pools()).poollist
        except Refusal as refusal:
            if refusal.status != 404:
                raise
            listed = ()
            if wanted:
                result.failures.append(refusal)
        pools = {Pool.of(each.pool_name): each.binding_name for each in listed}
        result.bound = {pool.name: binding for pool, binding in pools.items() if pool.team == self._team}
        recorded = {each.pool for host in self._hosts_with_addresses() for each in self._addresses(host)}
        for name in sorted({*wanted, *result.bound, *recorded}, key=lambda name: (name in wanted, name)):
            try:
                await self._sync_pool(name, wanted.get(name))
            except Refusal as refusal:
                result.failures.append(refusal)
                if not refusal.status:
                    return result
        try:
            if result.bound and (await self._session.relay(self._team)).dhcp_server_ip != dhcp_server:
                await self._session.set_relay(self._team, messages.DhcpServerIpRequest(dhcp_server))
        except Refusal as refusal:
            result.relay_refusal = refusal
        return result

    async def release_hosts(self, hosts: Sequence[Host]) -> None:
        """Give up the addresses of hosts that the team no longer has, and change nothing else."""
        for pool in sorted({each.pool for host in hosts for each in self._addresses(host)}):
            gone = [host.name for host in hosts if any(each.pool == pool for each in self._addresses(host))]
            try:
                await self._change_members(f"{self._team}.{pool}", messages.MembersRequest((), tuple(gone), ""))
            except Refusal as refusal:
                if refusal.status != 404:
                    raise
        for host in hosts:
            others = [each for each in host.status.addresses if Target.of(each) != self._target]
            await self._client.patch(host, {"status": {"addresses": others or None}}, status=True)

    async def _sync_pool(self, name: str, binding: str | None) -> None:
        result = self._result
        poolname = f"{self._team}.{name}"
        if binding and result.bound.get(name) != binding and self._caches.pools.get(name, self._target.team):
            try:
                signature = self._keys.sign(await self._challenge(poolname), poolname, "bind")
                await self._session.bind(messages.PoolRequest(poolname, binding, signature))
                result.bound[name] = binding
            except Refusal as refusal:
                result.failures.append(refusal)
        stays = bool(binding) and name in result.bound
        try:
            listing = await self._session.members(poolname)
        except Refusal as refusal:
            if refusal.status != 404:
                raise
            if not binding:  # otherwise the Hosts keep their addresses, so as to ask for the same ones again
                await self._record_addresses(name, None, {})
            return
        known = {member.host: member for member in listing.members}
        await self._sync_members(name, known, listing.nic if stays else None)
        await self._record_addresses(name, listing, known)
        result.addresses[name] = sum(member.standing is Standing.BOUND for member in known.values())
        if name in result.bound and not stays and not result.unfinished:
            await self._session.unbind(poolname)
            del result.bound[name]

    async def _sync_members(self, name: str, known: dict[str, Member], nic: messages.NicChoice | None) -> None:
        """Send the broker the pool's changed and departed hosts, and keep `known` equal to what the broker has."""
        hosts = self._caches.hosts
        key = Key(self._target.team, name)
        poolname = f"{self._team}.{name}"
        own = sorted((*self._caches.hosts_of_pool(key), *hosts.lookup(HOSTS_BY_LAST_POOL, key)), key=lambda h: h.name)

        def previous_address(host: Host) -> str:
            return next((each.address for each in self._addresses(host)), "")

        def is_known(name: str) -> bool:
            """Say whether the store's Host can be trusted.

            After a restore, it may use an address that the store lacks.
            """
            host = hosts.get(name)
            return host is not None and not (hold_of(host) or tenancy.is_left_over(host))

        changes = members.changes_for(own, known, nic, previous_address, is_known)
        self._result.refused += changes.refused
        changes.members.sort(key=lambda member: not member.address)
        done = 0
        cached = {name: hosts.get(name) for name in changes.gone}
        for start in range(0, max(len(changes.members), len(changes.gone)), MEMBERS_LIMIT):
            if done >= _MAX_HOSTS_PER_PASS:
                self._result.unfinished = True
                return
            part = slice(start, start + MEMBERS_LIMIT)
            gone = await self._confirm_gone(changes.gone[part], cached)
            request = messages.MembersRequest(tuple(changes.members[part]), gone, "")
            answer = await self._change_members(poolname, request)
            asked = {member.host for member in request.members}
            known.update({member.host: member for member in answer.members if member.host in asked})
            for host in request.gone:
                del known[host]
            self._result.refused += [each for each in answer.refused if each.host in asked]
            done += len(answer.members) + len(request.gone)

    async def _confirm_gone(self, names: Sequence[str], cached: Mapping[str, Host | None]) -> tuple[str, ...]:
        """Pick the hosts whose spec in the store is as the cache had it.

        A cache of Hosts that trails that of the leases would show a new member as gone.
        """
        changed = set()

        async def check(name: str) -> None:
            live = await self._client.get(Host, name)
            known = cached[name]
            if not (live and known and (live.metadata.uid, live.spec) == (known.metadata.uid, known.spec)):
                changed.add(name)
                await self._caches.hosts.catch_up(live.metadata.resource_version if live else "0")

        await for_each_concurrently(check, names)
        self._result.unfinished |= bool(changed)
        return tuple(name for name in names if name not in changed)

    async def _change_members(self, poolname: str, request: messages.MembersRequest) -> messages.MembersResponse:
        signature = self._keys.sign(await self._challenge(poolname), poolname, "members", request.digest())
        return await self._session.change_members(poolname, replace(request, signature=signature))

    async def _challenge(self, poolname: str) -> str:
        return (await self._session.challenge(messages.GetChallengeRequest(poolname))).challenge

    async def _record_addresses(self, pool: str, listing: MemberList | None, known: Mapping[str, Member]) -> None:
        """Make each Host show what the broker has for it in this pool."""
        recorded = (
            host for host in self._hosts_with_addresses() if any(each.pool == pool for each in self._addresses(host))
        )
        hosts = {host.name: host for host in (*recorded, *filter(None, map(self._caches.hosts.get, known)))}
        updates = []
        versions = []
        for host in hosts.values():
            others = [a for a in host.status.addresses if (Target.of(a), a.pool) != (self._target, pool)]
            own = (
                [self._leased_address(host, pool, listing, known[host.name])] if listing and host.name in known else []
            )
            if {*others, *own} != set(host.status.addresses) and not is_paused(host):
                updates.append((host, sorted((*others, *own), key=Target.of)))

        async def write(change: tuple[Host, list[LeasedAddress]]) -> None:
            with contextlib.suppress(Conflict, NotFound):
                host = await self._client.patch(change[0], {"status": {"addresses": change[1] or None}}, status=True)
                versions.append(host.metadata.resource_version)

        await for_each_concurrently(write, updates[:_MAX_HOSTS_PER_PASS])
        await self._caches.hosts.catch_up(*versions)
        self._result.unfinished |= len(versions) < len(updates)

    def _leased_address(self, host: Host, pool: str, listing: MemberList, member: Member) -> LeasedAddress:
        return LeasedAddress(
            team=self._target.team,
            pool=pool,
            broker=self._target.broker,
            definition=self._target.definition,
            address=member.address,
            prefix_length=listing.prefix_length,
            mac=member.mac,
            gateway=listing.gateway,
            dns=listing.dns,
            interface=next((nic.name for nic in members.nics_of(host) if nic.mac == member.mac), ""),
            detached=member.standing is Standing.DETACHED,
        )

    def _hosts_with_addresses(self) -> list[Host]:
        return list(self._caches.hosts.lookup(HOSTS_BY_TARGET, self._target))

    def _addresses(self, host: Host) -> list[LeasedAddress]:
        return [each for each in host.status.addresses if Target.of(each) == self._target]
