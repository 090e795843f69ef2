"""One pass of making a broker agree with what a team wants of one network. It starts from what the broker says."""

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
from hostward.hub.features.networks.broker import Desk
from hostward.hub.features.networks.remote import RemoteDesk
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.signing import Keys
from hostward.kube.errors import Conflict, NotFound
from hostward.wire import broker as messages
from hostward.wire.broker import MEMBERS_LIMIT, Member, MemberList, Pool, Refusal, Refused, Standing

_MOST_A_PASS = 1000
"""Hosts of one pool, so that a pass ends in good time."""


class Target(NamedTuple):
    """One team on one network. It outlives the Network while a host keeps an address from it."""

    team: str
    broker: str
    definition: str

    @property
    def key(self) -> Key:
        return Key(self.team, f"{self.broker}/{self.definition}")

    @staticmethod
    def of(address: LeasedAddress) -> "Target":
        return Target(address.team, address.broker, address.definition)


@dataclass
class Outcome:
    bound: dict[str, str] = field(default_factory=dict)
    """By pool, its binding."""
    addresses: dict[str, int] = field(default_factory=dict)
    refused: list[Refused] = field(default_factory=list)
    failures: list[Refusal] = field(default_factory=list)
    no_relay: Refusal | None = None
    unfinished: bool = False
    """There is more to do at once."""


class Attaching:
    def __init__(self, context: Context, keys: Keys, desk: Desk | RemoteDesk, target: Target) -> None:
        self._client = context.client
        self._caches = context.caches
        self._keys = keys
        self._desk = desk
        self._target = target
        self._team = f"{keys.hub}.{target.team}"
        self._outcome = Outcome()

    async def run(self, wanted: Mapping[str, str], dhcp_server: str) -> Outcome:
        """`wanted`: the binding for each pool. One pool's refusal holds up no other. Raises if nothing can be known."""
        outcome = self._outcome
        try:
            listed = (await self._desk.pools()).poollist
        except Refusal as refusal:
            if refusal.status != 404:
                raise
            listed, outcome.failures = (), [refusal] if wanted else []
        pools = {Pool.of(each.pool_name): each.binding_name for each in listed}
        outcome.bound = {pool.name: binding for pool, binding in pools.items() if pool.team == self._team}
        marked = {each.pool for host in self._marked() for each in self._addresses(host)}
        for name in sorted({*wanted, *outcome.bound, *marked}, key=lambda name: (name in wanted, name)):
            try:
                await self._settle(name, wanted.get(name))
            except Refusal as refusal:
                outcome.failures.append(refusal)
                if not refusal.status:
                    return outcome
        try:
            if outcome.bound and (await self._desk.relay(self._team)).dhcp_server_ip != dhcp_server:
                await self._desk.set_relay(self._team, messages.DhcpServerIpRequest(dhcp_server))
        except Refusal as refusal:
            outcome.no_relay = refusal
        return outcome

    async def let_go(self, hosts: Sequence[Host]) -> None:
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

    async def _settle(self, name: str, binding: str | None) -> None:
        outcome, poolname = self._outcome, f"{self._team}.{name}"
        if binding and outcome.bound.get(name) != binding and self._caches.pools.get(name, self._target.team):
            try:
                signature = self._keys.sign(await self._challenge(poolname), poolname, "bind")
                await self._desk.bind(messages.PoolRequest(poolname, binding, signature))
                outcome.bound[name] = binding
            except Refusal as refusal:
                outcome.failures.append(refusal)
        stays = bool(binding) and name in outcome.bound
        try:
            listing = await self._desk.members(poolname)
        except Refusal as refusal:
            if refusal.status != 404:
                raise
            if not binding:  # else the hosts' marks are what gets them the same addresses again
                await self._mark(name, None, {})
            return
        known = {member.host: member for member in listing.members}
        await self._send(name, known, listing.nic if stays else None)
        await self._mark(name, listing, known)
        outcome.addresses[name] = sum(member.standing is Standing.BOUND for member in known.values())
        if name in outcome.bound and not stays and not outcome.unfinished:
            await self._desk.unbind(poolname)
            del outcome.bound[name]

    async def _send(self, name: str, known: dict[str, Member], nic: messages.NicChoice | None) -> None:
        """`known` is kept as the broker has it."""
        hosts, key, poolname = self._caches.hosts, Key(self._target.team, name), f"{self._team}.{name}"
        own = sorted((*self._caches.hosts_of_pool(key), *hosts.by_index("last pool", str(key))), key=lambda h: h.name)

        def had(host: Host) -> str:
            return next((each.address for each in self._addresses(host)), "")

        def is_known(name: str) -> bool:
            """One that is ahead of a restored store may be using an address that the store does not show."""
            host = hosts.get(name)
            return host is not None and not (hold_of(host) or tenancy.is_left_over(host))

        changes = members.changes_for(own, known, nic, had, is_known)
        self._outcome.refused += changes.refused
        changes.members.sort(key=lambda member: not member.address)
        done, seen = 0, {name: hosts.get(name) for name in changes.gone}
        for start in range(0, max(len(changes.members), len(changes.gone)), MEMBERS_LIMIT):
            if done >= _MOST_A_PASS:
                self._outcome.unfinished = True
                return
            part = slice(start, start + MEMBERS_LIMIT)
            gone = await self._as_seen(changes.gone[part], seen)
            request = messages.MembersRequest(tuple(changes.members[part]), gone, "")
            answer = await self._change_members(poolname, request)
            asked = {member.host for member in request.members}
            known.update({member.host: member for member in answer.members if member.host in asked})
            for host in request.gone:
                del known[host]
            self._outcome.refused += [each for each in answer.refused if each.host in asked]
            done += len(answer.members) + len(request.gone)

    async def _as_seen(self, names: Sequence[str], seen: Mapping[str, Host | None]) -> tuple[str, ...]:
        """Those whose claim is still as the cache had it. One that trails the leases' shows a new member as gone."""
        changed = set()

        async def look(name: str) -> None:
            live, known = await self._client.get(Host, name), seen[name]
            if not (live and known and (live.metadata.uid, live.spec) == (known.metadata.uid, known.spec)):
                changed.add(name)
                await self._caches.hosts.catch_up(live.metadata.resource_version if live else "0")

        await for_each_concurrently(look, names)
        self._outcome.unfinished |= bool(changed)
        return tuple(name for name in names if name not in changed)

    async def _change_members(self, poolname: str, request: messages.MembersRequest) -> messages.MembersResponse:
        signature = self._keys.sign(await self._challenge(poolname), poolname, "members", request.digest())
        return await self._desk.change_members(poolname, replace(request, signature=signature))

    async def _challenge(self, poolname: str) -> str:
        return (await self._desk.challenge(messages.GetChallengeRequest(poolname))).challenge

    async def _mark(self, pool: str, listing: MemberList | None, known: Mapping[str, Member]) -> None:
        """Make each Host show what the broker has for it in this pool."""
        marked = (host for host in self._marked() if any(each.pool == pool for each in self._addresses(host)))
        hosts = {host.name: host for host in (*marked, *filter(None, map(self._caches.hosts.get, known)))}
        due, versions = [], []
        for host in hosts.values():
            others = [a for a in host.status.addresses if (Target.of(a), a.pool) != (self._target, pool)]
            own = [self._mark_for(host, pool, listing, known[host.name])] if listing and host.name in known else []
            if {*others, *own} != set(host.status.addresses) and not is_paused(host):
                due.append((host, sorted((*others, *own), key=Target.of)))

        async def write(change: tuple[Host, list[LeasedAddress]]) -> None:
            with contextlib.suppress(Conflict, NotFound):
                host = await self._client.patch(change[0], {"status": {"addresses": change[1] or None}}, status=True)
                versions.append(host.metadata.resource_version)

        await for_each_concurrently(write, due[:_MOST_A_PASS])
        await self._caches.hosts.catch_up(*versions)
        self._outcome.unfinished |= len(versions) < len(due)

    def _mark_for(self, host: Host, pool: str, listing: MemberList, member: Member) -> LeasedAddress:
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

    def _marked(self) -> list[Host]:
        return list(self._caches.hosts.by_index("network", str(self._target.key)))

    def _addresses(self, host: Host) -> list[LeasedAddress]:
        return [each for each in host.status.addresses if Target.of(each) == self._target]
