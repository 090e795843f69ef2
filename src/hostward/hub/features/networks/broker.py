"""The network broker, which binds pools to a network and leases addresses to their hosts. It runs on every replica."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from hostward.api.names import is_paused
from hostward.api.network_bindings import MAX_POOLS, Attachment, Bindings, Relay
from hostward.api.network_definitions import AddressLease, NetworkDefinition
from hostward.api.network_reasons import NetworkReason
from hostward.base.clock import now
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.networks import definition_decide
from hostward.hub.features.networks.allocation import duplicates, is_active
from hostward.hub.features.networks.authorization import Authorizer, Caller
from hostward.hub.features.networks.binding_tables import NetworkState, read_state, save_bindings
from hostward.hub.features.networks.leases import LeaseStore, contended, member_of
from hostward.hub.runtime import signing
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import Cause
from hostward.kube.client import retry_on_conflict
from hostward.wire import broker as messages
from hostward.wire.broker import Code, ErrorResponseNetdef, Pool, Refusal, Refused, Standing

_MAX_CACHE_AGE = 5
"""The seconds for which the cache of leases may have had no watch, and still be used to list members."""


class Broker:
    """The state that all requests to the broker share within one replica."""

    def __init__(self, context: Context, keys: signing.Keys, may_migrate: Callable[[], bool]) -> None:
        self._may_migrate = may_migrate
        self.context = context
        self.keys = keys
        self.leases = LeaseStore(context)
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By network. They only avoid conflicts within this replica: the store's compare-and-swap decides."""

    def refuse_during_hub_upgrade(self) -> None:
        """Refuse a change while a replica of Hostward 0.1.0 runs, which would not see it in the binding table."""
        if not self._may_migrate():
            raise Refusal(503, "The hub's replicas are being upgraded. Try again later.")

    def why_closed(self, definition: NetworkDefinition) -> Cause | None:
        """Say why the network leases no new address, or give None if it does."""
        neighbours = self.leases.neighbours(definition)
        lenders = {each.name for each in (definition, *neighbours) if self.leases.of(each.name)}
        return definition_decide.why_closed(definition, neighbours, lenders)


class BrokerSession:
    """Serves one caller's requests about one network."""

    def __init__(self, broker: Broker, caller: Caller, network: str) -> None:
        self._broker = broker
        self._client = broker.context.client
        self._keys = broker.keys
        self._leases = broker.leases
        self._authorizer = Authorizer(caller, broker.keys.hub, network)
        self._network = network

    async def challenge(self, request: messages.GetChallengeRequest) -> messages.GetChallengeResponse:
        """Issue a challenge, which the pool's hub signs to bind the pool or to change its members."""
        state = await self._read()
        poolname = request.poolname
        may_attach = await self._authorizer.user_for(state.definition, poolname)
        if not (may_attach or await self._authorizer.owns(state, poolname)):
            raise await self._authorizer.refusal(state, f"You may not attach the pool {poolname}.")
        return messages.GetChallengeResponse(self._keys.challenge(self._network, poolname, time.time()))

    async def pools(self) -> messages.GetPoolListResponse:
        """List the pools that the caller has bound."""
        state = await self._read()
        own = [
            messages.PoolBinding(poolname, binding)
            for poolname, binding in state.bindings.bound.items()
            if await self._authorizer.owns(state, poolname)
        ]
        if not (own or await self._authorizer.may_see(state)):
            raise self._authorizer.not_found()
        return messages.GetPoolListResponse(tuple(own))

    async def bind(self, request: messages.PoolRequest) -> ErrorResponseNetdef:
        """Bind a pool or change its binding, and spend the request's challenge in the same write."""
        state = await self._read()
        poolname = request.poolname
        if not (user := await self._authorizer.user_for(state.definition, poolname)):
            raise await self._authorizer.refusal(state, f"You may not attach the pool {poolname}.")

        def with_pool(definition: NetworkDefinition, bindings: Bindings) -> Bindings:
            bindings = self._spend_challenge(definition, bindings, request.signature, poolname, "bind")
            if why := self._broker.why_closed(definition):
                raise Refusal(409, why.message)
            if request.binding_name not in (names := definition.spec.bindings_by_name):
                raise Refusal(409, f"There is no binding {request.binding_name}. There is: {', '.join(names)}.")
            if bindings.relay and bindings.relay.team != Pool.of(poolname).team:
                raise Refusal(409, "This network's DHCP is relayed to another team's server.")
            if len(bindings.pools.keys() | {poolname}) > MAX_POOLS:
                raise Refusal(409, f"The network is at its limit of {MAX_POOLS} pools.")
            attachment = Attachment(user=user, binding=request.binding_name, key=self._listed_key(definition, poolname))
            bindings = replace(bindings, pools=bindings.pools | {poolname: attachment})
            return definition_decide.with_lease_time(bindings, definition, now())

        await self._update(with_pool)
        return _success(f"The pool {poolname} is bound.")

    async def unbind(self, poolname: str) -> ErrorResponseNetdef:
        """Unbind a pool. Its leases are changed first, so that no crash leaves a lease that no binding leads to.

        Only the pool's hub knows which hosts still use their addresses. So those are detached and kept, unless the
        caller is an administrator.
        """
        state = await self._read()
        by_administrator = await self._authorizer.is_administrator()
        if not (by_administrator or await self._authorizer.owns(state, poolname)):
            if not await self._authorizer.may_see(state):
                raise self._authorizer.not_found()
            return _success(f"You have not bound the pool {poolname}.")

        async def end_leases() -> None:
            own = [each for each in await self._leases.read_live(self._network) if each.spec.holder.pool == poolname]
            bound = [lease for lease in own if is_active(lease) and lease.spec.standing == Standing.BOUND.value]
            if by_administrator:
                await self._leases.release(state, bound)
            else:
                await self._leases.detach(bound)

        def without_pool(_: NetworkDefinition, bindings: Bindings) -> Bindings:
            pools = dict(bindings.pools)
            if poolname in pools:
                pools[poolname] = replace(pools[poolname], binding="")
            teams = {Pool.of(name).team for name, attachment in pools.items() if attachment.binding}
            keeps_relay = bindings.relay is not None and bindings.relay.team in teams
            return replace(bindings, pools=pools, relay=bindings.relay if keeps_relay else None)

        _refuse_if_paused(state.definition)
        self._broker.refuse_during_hub_upgrade()
        async with self._broker.locks[self._network]:
            await retry_on_conflict(end_leases)
        await self._update(without_pool)
        return _success(f"The pool {poolname} is unbound.")

    async def members(self, poolname: str) -> messages.MemberList:
        """List the pool's hosts that have an address, with the network's settings."""
        state = await self._read_owned(poolname)
        if self._broker.context.caches.leases.unwatched_seconds > _MAX_CACHE_AGE:
            raise Refusal(503, "The hub has lost sight of its store, so it cannot say.")
        active = self._leases.active_of_pool(self._network, poolname)
        duplicate_names = {lease.name for lease in duplicates(active)}
        leases = sorted((lease for lease in active if lease.name not in duplicate_names), key=lambda lease: lease.name)
        spec = state.definition.spec
        return messages.MemberList(
            prefix_length=int(spec.cidr.partition("/")[2]),
            gateway=spec.gateway or "",
            dns=spec.dns,
            nic=_nic_choice(state.definition, state.bindings.pools[poolname].binding),
            members=tuple(map(member_of, leases)),
        )

    async def change_members(self, poolname: str, request: messages.MembersRequest) -> messages.MembersResponse:
        """Release the addresses of the hosts that are gone, and lease addresses to the request's members."""

        def with_challenge_spent(definition: NetworkDefinition, bindings: Bindings) -> Bindings:
            return self._spend_challenge(definition, bindings, request.signature, poolname, "members", request.digest())

        await self._read_owned(poolname)
        state = await self._update(with_challenge_spent)
        hosts = [member.host for member in request.members]
        gone = set(request.gone)
        if len({*hosts, *gone}) < len(hosts) + len(gone):
            raise Refusal(409, "The request names a host twice.")
        closed = await self._closed_to(state, poolname)
        async with self._broker.locks[self._network]:
            active = self._leases.active_of_pool(self._network, poolname)
            await self._leases.release(state, [lease for lease in active if lease.spec.holder.host in gone])
            result = await self._leases.allocate(state.definition, Pool.of(poolname), request.members, closed)
            lost = await self._lost_races(poolname, result.created)
            await for_each_concurrently(self._leases.delete, lost)
        lost_names = {lease.name for lease in lost}
        return messages.MembersResponse(
            members=tuple(member_of(lease) for lease in result.leases if lease.name not in lost_names),
            refused=(*result.refused, *(contended(lease.spec.holder.host) for lease in lost)),
        )

    async def relay(self, team: str) -> messages.DhcpServerIpRequest:
        """Give the server of this team to which DHCP is relayed, if there is one."""
        relay = (await self._read_for_team(team)).bindings.relay
        return messages.DhcpServerIpRequest(relay.server if relay and relay.team == team else "")

    async def set_relay(self, team: str, request: messages.DhcpServerIpRequest) -> ErrorResponseNetdef:
        """Relay DHCP to a server of this team. An empty address ends the team's relay."""
        state = await self._read_for_team(team)
        server = request.dhcp_server_ip
        if server and not await self._authorizer.user_for(state.definition, team):
            raise Refusal(403, "You are no longer among this network's users.")

        def with_relay(definition: NetworkDefinition, bindings: Bindings) -> Bindings:
            if not server:
                return replace(bindings, relay=None) if bindings.relay and bindings.relay.team == team else bindings
            lease_pools = {lease.spec.holder.pool for lease in self._leases.of(self._network) if is_active(lease)}
            has_other_teams = {Pool.of(name).team for name in {*bindings.bound, *lease_pools}} != {team}
            plan = self._leases.plan_of(definition)
            if why := definition_decide.why_no_relay(definition, server, plan, has_other_teams):
                raise Refusal(409, why)
            return replace(bindings, relay=Relay(team=team, server=server))

        await self._update(with_relay)
        return _success(f"DHCP is relayed to {server}." if server else "DHCP is not relayed.")

    async def _read(self) -> NetworkState:
        if state := await read_state(self._client, self._network):
            return state
        raise self._authorizer.not_found()

    async def _update(self, edit: Callable[[NetworkDefinition, Bindings], Bindings]) -> NetworkState:
        """Change the network's bindings by compare-and-swap. `edit` may be called more than once."""

        async def attempt() -> NetworkState:
            state = await self._read()
            _refuse_if_paused(state.definition)
            self._broker.refuse_during_hub_upgrade()
            return await save_bindings(self._client, state, edit(state.definition, state.bindings))

        async with self._broker.locks[self._network]:
            return await retry_on_conflict(attempt)

    def _spend_challenge(
        self,
        definition: NetworkDefinition,
        bindings: Bindings,
        signature: str,
        pool: str,
        use: signing.Use,
        digest: str = "",
    ) -> Bindings:
        """Verify a signature, and give the bindings with its challenge marked as spent."""
        key = self._listed_key(definition, pool)
        if not key and use == "members" and pool in bindings.pools:
            key = bindings.pools[pool].key  # a hub that is no longer listed may still release its addresses
        if not key:
            raise signing.failed(f"The hub {Pool.of(pool).hub} is not among this network's signers.")
        serial = self._keys.verify(signature, key, self._network, pool, use, digest, time.time())
        return replace(bindings, spent=signing.spend(bindings.spent, pool, serial, time.time()))

    def _listed_key(self, definition: NetworkDefinition, pool: str) -> str:
        """Give the public key that the definition trusts to sign for this pool, or ""."""
        hub, team, _ = Pool.of(pool)
        if hub == self._keys.hub and team in definition.spec.teams:
            return self._keys.public_key
        return next((signer.public_key for signer in definition.spec.signers if signer.hub == hub), "")

    async def _closed_to(self, state: NetworkState, poolname: str) -> Refused | None:
        """Say why this pool's hosts get no new address, or give None if they do."""
        definition = state.definition
        why = self._broker.why_closed(definition)
        if poolname not in state.bindings.bound:
            why = Cause(NetworkReason.NOT_BOUND, "The pool is not bound.")
        elif not (self._listed_key(definition, poolname) and await self._authorizer.user_for(definition, poolname)):
            why = Cause(NetworkReason.NOT_ALLOWED, "The pool's team is no longer among this network's users.")
        elif definition.spec.dhcp and not self._leases.server_addresses(definition):
            why = Cause(
                NetworkReason.WAITING_FOR_DHCP_HOST,
                "The DHCP host has not reported its own address, which must not be lent.",
            )
        return Refused("", *why) if why else None

    async def _lost_races(self, poolname: str, created: list[AddressLease]) -> list[AddressLease]:
        """Pick the new leases that another replica's lease, a reservation or an unbinding came before.

        No caller has been told of them yet, so they can be deleted.
        """
        if not created:
            return []
        state = await read_state(self._client, self._network)
        if state is None or poolname not in state.bindings.bound:
            return created
        plan = self._leases.plan_of(state.definition)
        return [
            lease
            for lease in created
            if self._leases.has_duplicate(lease) or plan.objection(lease.spec.address, lease.spec.mac)
        ]

    async def _read_owned(self, poolname: str) -> NetworkState:
        """Read the network, and refuse a caller who has not bound this pool."""
        state = await self._read()
        if await self._authorizer.owns(state, poolname):
            return state
        raise await self._authorizer.refusal(state, f"You have not bound the pool {poolname}.", 404)

    async def _read_for_team(self, team: str) -> NetworkState:
        """Read the network, and refuse a caller who has bound no pool of this team."""
        state = await self._read()
        for poolname in state.bindings.bound:
            if Pool.of(poolname).team == team and await self._authorizer.owns(state, poolname):
                return state
        raise await self._authorizer.refusal(state, f"You have bound no pool of {team}.")


def _nic_choice(definition: NetworkDefinition, binding_name: str) -> messages.NicChoice:
    if not binding_name:
        return messages.NicChoice()
    binding = definition.spec.bindings_by_name.get(binding_name)
    if binding is None:  # it was removed from the definition: match no NIC, so that no host's MAC changes
        return messages.NicChoice(mac_prefix="-")
    return messages.NicChoice(binding.interface or "", binding.mac_prefix or "")


def _refuse_if_paused(definition: NetworkDefinition) -> None:
    if is_paused(definition):
        raise Refusal(409, f"The network {definition.name} is paused.")


def _success(message: str) -> ErrorResponseNetdef:
    return ErrorResponseNetdef(Code.NO_ERROR, message)
