"""The broker: what each request about a network does. It runs on every replica."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from hostward.api.names import is_paused
from hostward.api.network_bindings import MOST_POOLS, Attachment, Bindings, Relay, bindings_of
from hostward.api.network_definitions import AddressLease, NetworkDefinition
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.networks import lending
from hostward.hub.features.networks.allocation import doubles, is_held
from hostward.hub.features.networks.leases import Leases, contended, member_of
from hostward.hub.features.networks.rights import Caller, Rights
from hostward.hub.runtime import signing
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import Cause
from hostward.kube.client import retry_on_conflict
from hostward.wire import broker as messages
from hostward.wire.broker import Code, ErrorResponseNetdef, Pool, Refusal, Refused, Standing


class Broker:
    def __init__(self, context: Context, keys: signing.Keys) -> None:
        self.context = context
        self.keys = keys
        self.leases = Leases(context)
        self.turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By network. They only save lost races: other replicas do not see them."""

    def why_closed(self, definition: NetworkDefinition) -> Cause | None:
        neighbours = self.leases.neighbours(definition)
        lenders = {each.name for each in (definition, *neighbours) if self.leases.of(each.name)}
        return lending.why_closed(definition, neighbours, lenders)


class Desk:
    """One caller's requests about one network."""

    def __init__(self, broker: Broker, caller: Caller, network: str) -> None:
        self._broker = broker
        self._client = broker.context.client
        self._keys = broker.keys
        self._leases = broker.leases
        self._rights = Rights(caller, broker.keys.hub, network)
        self._network = network

    async def challenge(self, request: messages.GetChallengeRequest) -> messages.GetChallengeResponse:
        definition = await self._read()
        if not (
            await self._rights.user_for(definition, request.poolname)
            or await self._rights.has(definition, request.poolname)
        ):
            raise await self._rights.not_yours(definition, f"You may not attach the pool {request.poolname}.")
        return messages.GetChallengeResponse(self._keys.challenge(self._network, request.poolname, time.time()))

    async def pools(self) -> messages.GetPoolListResponse:
        definition = await self._read()
        own = [each for each in bindings_of(definition).bound.items() if await self._rights.has(definition, each[0])]
        if not (own or await self._rights.is_known(definition)):
            raise self._rights.unknown()
        return messages.GetPoolListResponse(tuple(messages.PoolBinding(*each) for each in own))

    async def bind(self, request: messages.PoolRequest) -> ErrorResponseNetdef:
        poolname, definition = request.poolname, await self._read()
        if not (user := await self._rights.user_for(definition, poolname)):
            raise await self._rights.not_yours(definition, f"You may not attach the pool {poolname}.")

        def bound(definition: NetworkDefinition, record: Bindings) -> Bindings:
            record = self._spend(definition, record, request.signature, poolname, "bind")
            if why := self._broker.why_closed(definition):
                raise Refusal(409, why.message)
            if request.binding_name not in (names := definition.spec.bindings_by_name):
                raise Refusal(409, f"There is no binding {request.binding_name}. There is: {', '.join(names)}.")
            if record.relay and record.relay.team != Pool.of(poolname).team:
                raise Refusal(409, "This network's DHCP is relayed to another team's server.")
            if len(record.pools.keys() | {poolname}) > MOST_POOLS:
                raise Refusal(409, f"The network is at its limit of {MOST_POOLS} pools.")
            attachment = Attachment(user=user, binding=request.binding_name, key=self._listed_key(definition, poolname))
            return replace(record, pools=record.pools | {poolname: attachment})

        await self._change(bound)
        return _done(f"The pool {poolname} is bound.")

    async def unbind(self, poolname: str) -> ErrorResponseNetdef:
        """The addresses go first, so that no crash leaves one that no record leads to.

        Only the pool's hub knows which hosts still use theirs. So they are kept, unless an administrator asks.
        """
        definition, by_administrator = await self._read(), await self._rights.is_administrator()
        if not (by_administrator or await self._rights.has(definition, poolname)):
            if not await self._rights.is_known(definition):
                raise self._rights.unknown()
            return _done(f"You have not bound the pool {poolname}.")

        async def release() -> None:
            own = [each for each in await self._leases.read_live(self._network) if each.spec.holder.pool == poolname]
            going = [lease for lease in own if is_held(lease) and lease.spec.standing == Standing.BOUND.value]
            await (self._leases.release(definition, going) if by_administrator else self._leases.detach(going))

        def unbound(_: NetworkDefinition, record: Bindings) -> Bindings:
            pools = {name: replace(old, binding="") if name == poolname else old for name, old in record.pools.items()}
            teams = {Pool.of(name).team for name, each in pools.items() if each.binding}
            return replace(
                record, pools=pools, relay=record.relay if record.relay and record.relay.team in teams else None
            )

        _refuse_if_paused(definition)
        async with self._broker.turns[self._network]:
            await retry_on_conflict(release)
        await self._change(unbound)
        return _done(f"The pool {poolname} is unbound.")

    async def members(self, poolname: str) -> messages.MemberList:
        definition = await self._attached(poolname)
        if self._broker.context.caches.leases.unwatched_seconds > 5:
            raise Refusal(503, "The hub has lost sight of its store, so it cannot say.")
        spec, held = definition.spec, self._leases.held_by(self._network, poolname)
        going = {each.name for each in doubles(held)}
        leases = sorted((each for each in held if each.name not in going), key=lambda each: each.name)
        binding = spec.bindings_by_name.get(name := bindings_of(definition).pools[poolname].binding)
        # A binding that has been taken out of the definition matches no NIC, and so changes no host's MAC.
        nic = messages.NicChoice(binding.interface or "", binding.mac_prefix or "") if binding else _NO_NIC
        return messages.MemberList(
            prefix_length=int(spec.cidr.partition("/")[2]),
            gateway=spec.gateway or "",
            dns=spec.dns,
            nic=nic if name else messages.NicChoice(),
            members=tuple(map(member_of, leases)),
        )

    async def change_members(self, poolname: str, request: messages.MembersRequest) -> messages.MembersResponse:
        await self._attached(poolname)
        hosts, gone = [member.host for member in request.members], set(request.gone)
        definition = await self._change(
            lambda found, record: self._spend(found, record, request.signature, poolname, "members", request.digest())
        )
        if len({*hosts, *gone}) < len(hosts) + len(gone):
            raise Refusal(409, "The request names a host twice.")
        closed = await self._closed_to(definition, poolname)
        async with self._broker.turns[self._network]:
            held = self._leases.held_by(self._network, poolname)
            await self._leases.release(definition, [lease for lease in held if lease.spec.holder.host in gone])
            granted, made, refused = await self._leases.grant(definition, Pool.of(poolname), request.members, closed)
            wrong = await self._overtaken(poolname, made)
            await for_each_concurrently(self._leases.drop, wrong)
        names = {lease.name for lease in wrong}
        return messages.MembersResponse(
            members=tuple(member_of(lease) for lease in granted if lease.name not in names),
            refused=(*refused, *(contended(lease.spec.holder.host) for lease in wrong)),
        )

    async def relay(self, team: str) -> messages.DhcpServerIpRequest:
        relay = bindings_of(await self._of_team(team)).relay
        return messages.DhcpServerIpRequest(relay.server if relay and relay.team == team else "")

    async def set_relay(self, team: str, request: messages.DhcpServerIpRequest) -> ErrorResponseNetdef:
        definition, server = await self._of_team(team), request.dhcp_server_ip
        if server and not await self._rights.user_for(definition, team):
            raise Refusal(403, "You are no longer among this network's users.")

        def relayed(definition: NetworkDefinition, record: Bindings) -> Bindings:
            if not server:
                return replace(record, relay=None) if record.relay and record.relay.team == team else record
            pools = {
                *record.bound,
                *(each.spec.holder.pool for each in self._leases.of(self._network) if is_held(each)),
            }
            others = {Pool.of(name).team for name in pools} != {team}
            if why := lending.why_no_relay(definition, server, self._leases.plan_of(definition), others):
                raise Refusal(409, why)
            return replace(record, relay=Relay(team=team, server=server))

        await self._change(relayed)
        return _done(f"DHCP is relayed to {server}." if server else "DHCP is not relayed.")

    async def _read(self) -> NetworkDefinition:
        if definition := await self._client.get(NetworkDefinition, self._network):
            return definition
        raise self._rights.unknown()

    async def _change(self, edit: Callable[[NetworkDefinition, Bindings], Bindings]) -> NetworkDefinition:
        async def attempt() -> NetworkDefinition:
            _refuse_if_paused(definition := await self._read())
            record = edit(definition, before := bindings_of(definition))
            return definition if record == before else await self._client.patch(definition, record.as_patch())

        async with self._broker.turns[self._network]:
            return await retry_on_conflict(attempt)

    def _spend(
        self,
        definition: NetworkDefinition,
        record: Bindings,
        signature: str,
        pool: str,
        use: signing.Use,
        digest: str = "",
    ) -> Bindings:
        earlier = record.pools[pool].key if use == "members" and pool in record.pools else ""
        if not (key := self._listed_key(definition, pool) or earlier):
            raise signing.failed(f"The hub {Pool.of(pool).hub} is not among this network's signers.")
        serial = self._keys.verify(signature, key, self._network, pool, use, digest, time.time())
        return replace(record, spent=signing.spend(record.spent, pool, serial, time.time()))

    def _listed_key(self, definition: NetworkDefinition, pool: str) -> str:
        hub, team, _ = Pool.of(pool)
        if hub == self._keys.hub and team in definition.spec.teams:
            return self._keys.public_key
        return next((signer.public_key for signer in definition.spec.signers if signer.hub == hub), "")

    async def _closed_to(self, definition: NetworkDefinition, poolname: str) -> Refused | None:
        why = self._broker.why_closed(definition)
        if poolname not in bindings_of(definition).bound:
            why = Cause("NotBound", "The pool is not bound.")
        elif not (self._listed_key(definition, poolname) and await self._rights.user_for(definition, poolname)):
            why = Cause("NotAllowed", "The pool's team is no longer among this network's users.")
        elif definition.spec.dhcp and not self._leases.server_addresses(definition):
            why = Cause("WaitingForDhcpHost", "The DHCP host has not reported its own address, which must not be lent.")
        return Refused("", *why) if why else None

    async def _overtaken(self, poolname: str, made: list[AddressLease]) -> list[AddressLease]:
        """New leases that another replica's, a reservation or an unbinding came before. No one knows of them yet."""
        definition = await self._client.get(NetworkDefinition, self._network) if made else None
        if definition is None or poolname not in bindings_of(definition).bound:
            return made
        plan = self._leases.plan_of(definition)
        return [
            each for each in made if self._leases.has_double(each) or plan.objection(each.spec.address, each.spec.mac)
        ]

    async def _attached(self, poolname: str) -> NetworkDefinition:
        if await self._rights.has(definition := await self._read(), poolname):
            return definition
        raise await self._rights.not_yours(definition, f"You have not bound the pool {poolname}.", 404)

    async def _of_team(self, team: str) -> NetworkDefinition:
        definition = await self._read()
        for poolname in bindings_of(definition).bound:
            if Pool.of(poolname).team == team and await self._rights.has(definition, poolname):
                return definition
        raise await self._rights.not_yours(definition, f"You have bound no pool of {team}.")


_NO_NIC = messages.NicChoice(mac_prefix="-")


def _refuse_if_paused(definition: NetworkDefinition) -> None:
    if is_paused(definition):
        raise Refusal(409, f"The network {definition.name} is paused.")


def _done(message: str) -> ErrorResponseNetdef:
    return ErrorResponseNetdef(Code.NO_ERROR, message)
